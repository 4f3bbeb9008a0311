package main

import (
	"maps"
	"strings"
	"testing"

	"probescript/test/fixture"
)

func TestObstacles(t *testing.T) {
	const status = "proc/self/status"
	sound := map[string]string{
		"proc/sys/kernel/osrelease": "6.8.0", status: "CapEff:\t000001ffffffffff\nSeccomp:\t0\n", "proc/filesystems": "nodev\ttracefs\n",
		"sys/kernel/btf/vmlinux": "", "proc/sys/kernel/perf_event_paranoid": "2\n", "proc/sys/kernel/yama/ptrace_scope": "1\n",
		"sys/kernel/security/lockdown": "none [integrity] confidentiality\n", "proc/self/uid_map": "   0   0 4294967295\n",
	}
	for _, c := range []struct{ file, text, want string }{
		{"unrelated", "", "||"},
		{status, "CapEff:\t0\n", "capabilities|capabilities,tracefs,perf_event_paranoid|Yama"},
		{status, "CapEff:\t000000c000000000\n", "|capabilities,tracefs|Yama"},
		{status, "CapEff:\t000001ffffffffff\nSeccomp:\t2\n", "seccomp|seccomp|seccomp"},
		{"proc/sys/kernel/osrelease", "5.10.0-28-amd64", "kernel||"},
		{"boot/config-6.8.0", "CONFIG_UPROBE_EVENTS=y\nCONFIG_PERF_EVENTS=y\n# CONFIG_BPF_SYSCALL is not set\n", "options||"},
		{"boot/config-6.8.0", "CONFIG_PERF_EVENTS=y\n", "options|options|"},
		{"proc/filesystems", "ext4\n", "|tracefs|"},
		{"proc/self/uid_map", "0 1000 1\n", "user namespace|user namespace|"},
		{"sys/kernel/security/lockdown", "none integrity [confidentiality]\n", "lockdown|lockdown|"},
		{"proc/sys/kernel/yama/ptrace_scope", "3\n", "Yama|Yama|Yama"},
	} {
		files := maps.Clone(sound)
		files[c.file] = c.text
		facts := readMachine(fixture.Dir(t, files)).facts()
		var got []string
		for _, backend := range []string{"bpf", "tracefs", "ptrace"} {
			got = append(got, strings.Join(obstacles(facts, backend), ","))
		}
		if strings.Join(got, "|") != c.want {
			t.Errorf("with %q in %s, the obstacles of each back end are %q, want %s", c.text, c.file, got, c.want)
		}
	}
}

func TestKernelProbesAreShown(t *testing.T) {
	const sources = "sys/bus/event_source/devices/"
	for _, c := range []struct {
		files                map[string]string
		kprobes, tracepoints string
	}{
		{map[string]string{sources + "kprobe/type": "8\n"}, "present", "CONFIG_EVENT_TRACING"},
		{map[string]string{sources + "tracepoint/type": "2\n"}, "CONFIG_KPROBES", "present"},
		{map[string]string{sources + "tracepoint/type": "2\n", "boot/config-": "CONFIG_FTRACE=y\n"}, "CONFIG_KPROBES", "CONFIG_FTRACE_SYSCALLS"},
	} {
		m := readMachine(fixture.Dir(t, c.files))
		if k, tp := m.kprobes().Value, m.tracepoints().Value; !strings.Contains(k, c.kprobes) || !strings.Contains(tp, c.tracepoints) {
			t.Errorf("with %v, kprobes are %q and tracepoints %q; want %s and %s", c.files, k, tp, c.kprobes, c.tracepoints)
		}
	}
}
