package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"probescript/runtime"

	"golang.org/x/sys/unix"
)

// fact is something about the machine or the user that bears on tracing.
type fact struct {
	Type  string `json:"type"`
	Name  string `json:"name"`
	Value string `json:"value"`
	// Hinders names the back ends that it may stop, and Remedy says how to get them.
	Hinders []string `json:"hinders,omitempty"`
	Remedy  string   `json:"remedy,omitempty"`
}

func newFact(name, value string) fact { return fact{Type: "fact", Name: name, Value: value} }

// The kernel's interfaces on which a back end may be built.
const onBPF, onTracefs, onPtrace = "bpf", "tracefs", "ptrace"

// hindering returns the fact as an obstacle to the back ends on some of those.
func (f fact) hindering(remedy string, facilities ...string) fact {
	f.Hinders, f.Remedy = runtime.BackendsOn(facilities...), remedy
	return f
}

// obstacles names the facts that hinder a back end.
func obstacles(facts []fact, backend string) (names []string) {
	for _, f := range facts {
		if slices.Contains(f.Hinders, backend) {
			names = append(names, f.Name)
		}
	}
	return names
}

// machine reads the /proc, /sys and /boot under a folder.
type machine struct {
	root, release string
	major, minor  int
	capable       uint64
}

func readMachine(root string) machine {
	m := machine{root: root}
	m.release = m.read("proc/sys/kernel/osrelease")
	_, _ = fmt.Sscanf(m.release, "%d.%d", &m.major, &m.minor) // zeros say that it is unknown
	m.capable, _ = strconv.ParseUint(m.status("CapEff"), 16, 64)
	return m
}

// read returns a file's text, or "" if there is none to read.
func (m machine) read(path string) string {
	text, _ := os.ReadFile(filepath.Join(m.root, path))
	return strings.TrimSpace(string(text))
}

func (m machine) status(field string) string {
	_, rest, _ := strings.Cut("\n"+m.read("proc/self/status"), "\n"+field+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// can reports whether this process has a capability, or CAP_SYS_ADMIN where that stands in for it.
func (m machine) can(capability int) bool {
	return m.capable&(1<<capability) != 0 || capability != unix.CAP_SYS_PTRACE && m.capable&(1<<unix.CAP_SYS_ADMIN) != 0
}

func (m machine) before(major, minor int) bool {
	return m.major != 0 && cmp.Or(m.major-major, m.minor-minor) < 0
}

func (m machine) facts() []fact {
	return []fact{m.kernel(), m.options(), m.kprobes(), m.tracepoints(), m.btf(), m.capabilities(), m.namespace(), m.tracefs(), m.perfEventParanoid(), m.lockdown(), m.yama(), m.seccomp()}
}

func (m machine) kernel() fact {
	f := newFact("kernel", cmp.Or(m.release, "unknown"))
	switch {
	case m.before(5, 3):
		return f.hindering("probescript needs Linux 5.3, and 5.15 for bpf; upgrade the kernel", onBPF, onTracefs, onPtrace)
	case m.before(5, 15):
		return f.hindering("bpf needs Linux 5.15; upgrade the kernel", onBPF)
	case m.before(6, 6) && !m.can(unix.CAP_SYS_ADMIN):
		return f.hindering("before Linux 6.6, CAP_BPF and CAP_PERFMON are not enough for bpf; run as root", onBPF)
	}
	return f
}

// config returns the options that the kernel was built with, or "".
func (m machine) config() string {
	config := m.read("boot/config-" + m.release)
	raw, _ := os.ReadFile(filepath.Join(m.root, "proc/config.gz"))
	if packed, err := gzip.NewReader(bytes.NewReader(raw)); err == nil {
		text, _ := io.ReadAll(packed)
		config = string(text)
	}
	return config
}

func (m machine) options() fact {
	config := m.config()
	if config == "" {
		return newFact("options", "unknown: there is no /proc/config.gz or /boot/config-"+m.release)
	}
	lacking := slices.DeleteFunc([]string{"CONFIG_UPROBE_EVENTS", "CONFIG_PERF_EVENTS", "CONFIG_BPF_SYSCALL", "CONFIG_BPF_EVENTS"},
		func(option string) bool { return strings.Contains("\n"+config, "\n"+option+"=y") })
	if len(lacking) == 0 {
		return newFact("options", "uprobes, perf events and BPF are built in")
	}
	f := newFact("options", "no "+strings.Join(lacking, ", ")).hindering("boot a kernel that is built with them", onBPF)
	if !strings.Contains(lacking[0], "BPF") {
		return f.hindering(f.Remedy, onBPF, onTracefs)
	}
	return f
}

func (m machine) kprobes() fact {
	if m.read("sys/bus/event_source/devices/kprobe/type") == "" {
		return newFact("kprobes", "absent: kernel: and module targets need a kernel with CONFIG_KPROBES and CONFIG_KPROBE_EVENTS")
	}
	return newFact("kprobes", "present")
}

func (m machine) tracepoints() fact {
	if m.read("sys/bus/event_source/devices/tracepoint/type") == "" {
		return newFact("tracepoints", "absent: they need a kernel with CONFIG_EVENT_TRACING")
	}
	if config := m.config(); config != "" && !strings.Contains(config, "CONFIG_FTRACE_SYSCALLS=y") {
		return newFact("tracepoints", "present, but syscalls:* needs a kernel with CONFIG_FTRACE_SYSCALLS")
	}
	return newFact("tracepoints", "present")
}

func (m machine) btf() fact {
	if _, err := os.Stat(filepath.Join(m.root, "sys/kernel/btf/vmlinux")); err != nil {
		return newFact("BTF", "no /sys/kernel/btf/vmlinux").hindering("bpf needs /sys mounted, and a kernel with CONFIG_DEBUG_INFO_BTF", onBPF)
	}
	return newFact("BTF", "present")
}

func (m machine) capabilities() fact {
	var held []string
	for bit, name := range map[int]string{
		unix.CAP_SYS_ADMIN: "CAP_SYS_ADMIN", unix.CAP_BPF: "CAP_BPF", unix.CAP_PERFMON: "CAP_PERFMON", unix.CAP_SYS_PTRACE: "CAP_SYS_PTRACE",
	} {
		if m.capable&(1<<bit) != 0 {
			held = append(held, name)
		}
	}
	slices.Sort(held)
	f := newFact("capabilities", cmp.Or(strings.Join(held, ", "), "none that tracing uses"))
	switch {
	case !m.can(unix.CAP_BPF) || !m.can(unix.CAP_PERFMON):
		return f.hindering("bpf needs CAP_BPF and CAP_PERFMON, and tracefs root; use sudo, or docker run --cap-add", onBPF, onTracefs)
	case !m.can(unix.CAP_SYS_ADMIN):
		return f.hindering("tracefs needs root, as does sparing other processes the traps; use sudo", onTracefs)
	}
	return f
}

func (m machine) namespace() fact {
	if ids := strings.Join(strings.Fields(m.read("proc/self/uid_map")), " "); ids != "" && ids != "0 0 4294967295" {
		return newFact("user namespace", "nested").hindering("its capabilities do not count for bpf or tracefs; run on the host, with -p", onBPF, onTracefs)
	}
	return newFact("user namespace", "the host's")
}

func (m machine) tracefs() fact {
	if !strings.Contains(m.read("proc/filesystems"), onTracefs) {
		return newFact("tracefs", "not in this kernel").hindering("boot a kernel with CONFIG_FTRACE", onTracefs)
	}
	if unix.Access(filepath.Join(m.root, "sys/kernel/tracing/uprobe_events"), unix.W_OK) == nil {
		return newFact("tracefs", "writable at /sys/kernel/tracing")
	}
	f := newFact("tracefs", "not mounted at /sys/kernel/tracing, or not writable")
	if m.can(unix.CAP_SYS_ADMIN) {
		f.Value += "; probescript can mount its own"
		return f
	}
	return f.hindering("run as root", onTracefs)
}

func (m machine) perfEventParanoid() fact {
	text := m.read("proc/sys/kernel/perf_event_paranoid")
	f := newFact("perf_event_paranoid", cmp.Or(text, "unknown"))
	if level, _ := strconv.Atoi(text); level > 0 && !m.can(unix.CAP_PERFMON) {
		return f.hindering("perf events on whole CPUs need CAP_PERFMON, or sysctl kernel.perf_event_paranoid=0", onTracefs)
	} else if level > 2 && !m.can(unix.CAP_SYS_ADMIN) {
		return f.hindering("above 2, some kernels keep perf events for root; use sysctl kernel.perf_event_paranoid=2", onTracefs)
	}
	return f
}

// lockdown reads a list such as "none [integrity] confidentiality" (kernel_lockdown(7)).
func (m machine) lockdown() fact {
	_, rest, _ := strings.Cut(m.read("sys/kernel/security/lockdown"), "[")
	mode, _, _ := strings.Cut(rest, "]")
	f := newFact("lockdown", cmp.Or(mode, "not shown in /sys/kernel/security"))
	if mode == "confidentiality" {
		return f.hindering("it forbids tracefs, and BPF's reads of the kernel; boot with lockdown=integrity", onBPF, onTracefs)
	}
	return f
}

// yama follows Documentation/admin-guide/LSM/Yama.rst.
func (m machine) yama() fact {
	scope := m.read("proc/sys/kernel/yama/ptrace_scope")
	f := newFact("Yama", "ptrace_scope is "+scope)
	switch {
	case scope == "":
		f.Value = "absent"
	case scope == "3":
		return f.hindering("no one may ptrace until a reboot, so no command can be held; use -p with bpf or tracefs", onBPF, onTracefs, onPtrace)
	case m.can(unix.CAP_SYS_PTRACE):
	case scope == "2":
		return f.hindering("ptrace, which also holds a command, needs CAP_SYS_PTRACE, or sysctl kernel.yama.ptrace_scope=0", onBPF, onTracefs, onPtrace)
	case scope == "1":
		return f.hindering("-p with ptrace needs CAP_SYS_PTRACE, or sysctl kernel.yama.ptrace_scope=0", onPtrace)
	}
	return f
}

func (m machine) seccomp() fact {
	if mode := m.status("Seccomp"); mode != "" && mode != "0" {
		return newFact("seccomp", "a filter is on").hindering(
			"if a back end fails, let bpf, perf_event_open and ptrace through, as docker run --cap-add does", onBPF, onTracefs, onPtrace)
	}
	return newFact("seccomp", "off")
}
