//go:build vm

package vm

import (
	"regexp"
	"testing"

	"probescript/test/fixture"
	"probescript/tools/guest"
)

// onBPF is a job that runs a Lua script on the bpf back end, for a shell command. Neither has a single quote.
func onBPF(script, command string) guest.Job {
	return guest.Job{Script: "probescript --backend bpf -q -e '" + script + "' -- sh -c '" + command + "'"}
}

func kprobesOnAMD64(t *testing.T, b *batch) {
	t.Run("kprobes/globals", func(t *testing.T) {
		addModule(t, b)
		job := onBPF(`local function show(e) for _, value in pairs(e) do print(e.func, value) break end end
				for _, place in ipairs{"specimen_handle", "specimen_twice"} do
					probe("module/specimen.ko:" .. place, {"specimen_calls"}, show)
				end
				probe("module/specimen.ko:specimen_handle%return", {"$exit(specimen_calls)"}, show)`,
			"echo 5 >/sys/module/specimen/parameters/trigger")
		absent := guest.Job{Script: unload + job.Script}
		got := b.run(t, absent,
			guest.Job{Script: "insmod module/specimen.ko; for n in 1 2 3; do echo $n >/sys/module/specimen/parameters/trigger; done"},
			job, onBPF(`probe("module/specimen.ko:specimen_setup")`, "true"))
		refuses(t, got[0], "not loaded")
		prints(t, got[2], "specimen_handle\t3\nspecimen_twice\t3\nspecimen_twice\t3\nspecimen_handle\t4\n")
		refuses(t, got[3], "__init")
	})
	t.Run("kprobes/inside a uprobe", func(t *testing.T) {
		// The uprobe's program calls the function with the ring locked.
		dir := fixture.Dir(t, map[string]string{"t.c": "int main(void) { return 0; }"})
		fixture.Sh(t, dir, "x86_64-linux-gnu-gcc -static -o t t.c")
		job := onBPF(`probe("./t:main", {}, function() print("main") end)
				local p = probe("kernel:_raw_spin_unlock_irqrestore", {}, function() end)
				on_exit(function() print(p:stats().lost > 0) end)`, "exec ./t")
		job.Script = b.ship(dir) + job.Script
		got := b.run(t, job)[0]
		prints(t, got, "main\ntrue\n")
		says(t, got, 0, got.Stderr, "the kernel skips some hits")
	})
	t.Run("kprobes/refused", func(t *testing.T) {
		got := b.run(t,
			onBPF(`probe("kernel:vfs_set_acl_prepare_kuid", {})`, "true"),
			onBPF(`probe("kernel:vfs_set_acl_prepare*", {})`, "echo ran"),
			guest.Job{Script: `probescript --backend ptrace -e 'probe("kernel:vfs_write", {})' -- true`})
		refuses(t, got[0], "notrace")
		says(t, got[1], 0, got[1].Stdout, "ran\n", "[at_least: ")
		says(t, got[1], 0, got[1].Stderr, "leaves out vfs_set_acl_prepare_kuid")
		refuses(t, got[2], "needs root")
	})
}

func kprobesOnAnyCPU(t *testing.T, b *batch) {
	t.Run("kprobes/one write", func(t *testing.T) {
		got := b.run(t, onBPF(`probe("tracepoint:syscalls:sys_enter_*", function(e)
				if e.func:match("enter_write$") then print("call", e.count) end
			end)
			probe("kernel:vfs_write", {"buf[:count]", "file->f_path.dentry->d_iname[0]"}, function(e)
				for _, value in pairs(e) do print(value) end
			end)
			probe("kernel:vfs_write%return", {"count"}, function(e) print(e.count, e.retval) end)`, "printf abc >/tmp/written"),
			guest.Job{Script: "cat /sys/kernel/tracing/kprobe_events"})
		prints(t, got[0], "call\t3\nabc\n119\n3\t3\n")
		prints(t, got[1], "")
	})
	t.Run("kprobes/sleepers", func(t *testing.T) {
		// Each opens the pipe and sleeps. The writer comes when all are in the function.
		prints(t, b.run(t, onBPF(`local p = probe("kernel:fifo_open%return", {}, function() end)
			on_exit(function() print(p:stats().hits, p:stats().lost) end)`,
			`mkfifo /tmp/pipe; for i in $(seq 100); do true </tmp/pipe & done
			until [ $(cat /proc/[0-9]*/wchan 2>/dev/null | grep -o "wait_for_partner\|fifo_open" | wc -l) = 100 ]; do :; done
			true >/tmp/pipe; wait`))[0], "101\t0\n")
	})
}

// refuses fails the test unless a job failed with a message that matches.
func refuses(t *testing.T, result guest.Result, pattern string) {
	t.Helper()
	if result.Status == 0 || !regexp.MustCompile(pattern).MatchString(result.Stderr) {
		t.Errorf("status %d with %q; want a refusal that says %q", result.Status, result.Stderr, pattern)
	}
}
