//go:build vm

package vm

import (
	"path/filepath"
	"strings"
	"testing"

	"probescript/test/fixture"
	"probescript/tools/guest"
)

// tracefsBackEnd runs the tests of the back end that need kprobes.
func tracefsBackEnd(t *testing.T, b *batch) {
	t.Helper()
	t.Run("tracefs/back_end", func(t *testing.T) {
		b.Files["tracefs.test"] = filepath.Join(t.TempDir(), "tracefs.test")
		fixture.Sh(t, "../../runtime/internal/backend/tracefs", "CGO_ENABLED=0 GOARCH="+b.Kernel.Arch()+" go test -c -tags guest -o '"+b.Files["tracefs.test"]+"'")
		got := b.run(t, guest.Job{Script: "./tracefs.test -test.v -test.run ^TestGuest && cat /sys/kernel/tracing/kprobe_events"})[0]
		if got.Status != 0 || !strings.Contains(got.Stdout, "--- PASS") || !strings.HasSuffix(got.Stdout, "PASS\n") {
			t.Errorf("status %d\n%s%s", got.Status, got.Stdout, got.Stderr)
		}
	})
}

func tracefsOnAMD64(t *testing.T, b *batch) {
	const loaded = reload + `T=/sys/kernel/tracing; M=module/specimen.ko; trigger=/sys/module/specimen/parameters/trigger
		`
	addModule(t, b)
	t.Run("tracefs/definitions_fire", func(t *testing.T) {
		prints(t, b.run(t, guest.Job{Script: loaded + `{
					probescript define $M:specimen_handle n 'order->name' 'order->size.height'
					probescript define $M:specimen_twice value
					probescript define $M:specimen_handle%return
				} >>$T/kprobe_events
				echo 1 >$T/events/probe/enable; echo 5 >$trigger; echo 0 >$T/events/probe/enable
				sed -n 's/.*: \(specimen.*\): (.*)/\1/p' $T/trace; echo >$T/kprobe_events`})[0],
			"specimen_handle n=5 name=\"widget\" height=4\nspecimen_twice value=105\nspecimen_twice_1 value=205\nspecimen_handle__return retval=667\n")
	})
	t.Run("tracefs/a_killed_trace_is_swept", func(t *testing.T) {
		prints(t, b.run(t, guest.Job{Script: loaded + `echo 'p:stranger/e0 vfs_read' >>$T/kprobe_events
				probescript --backend tracefs -e "probe('$M:specimen_first', {})" -- sh -c 'kill -KILL $PPID'
				grep -c probescript_ $T/kprobe_events
				probescript --backend tracefs -e "probe('$M:specimen_first', {})" -- true
				cat $T/kprobe_events; echo >$T/kprobe_events`})[0], "1\np:stranger/e0 vfs_read\n")
	})
	t.Run("tracefs/its_own_writes_are_no_events", func(t *testing.T) {
		prints(t, b.run(t, guest.Job{Script: `
				probescript --backend tracefs -e 'probe("tracepoint:syscalls:sys_enter_write", {"count"}, function(e)
					if e.comm == "probescript" or e.count == 77 then print(e.comm) end
					if e.count == 78 then exit() end
				end)' >/tmp/writes &
				until [ -s /tmp/writes ] || ! kill -0 $!; do dd if=/dev/zero of=/dev/null bs=77 count=1 2>/dev/null; done
				dd if=/dev/zero of=/dev/null bs=78 count=1 2>/dev/null; wait; sort -u /tmp/writes`})[0], "dd\n")
	})
}
