package process

import (
	"bufio"
	"os/exec"
	"testing"
	"time"

	"probescript/internal/perf"
)

func TestChildrenAreFoundAgainAfterLostRecords(t *testing.T) {
	tracker, err := New(Config{Changed: func(int) {}, Emptied: func() {}, Warn: func(string) {}})
	check(t, err)
	defer tracker.Close()
	cmd := exec.Command("sh", "-c", "sleep 600 & echo; wait")
	out, err := cmd.StdoutPipe()
	check(t, err)
	check(t, tracker.Own(func() (int, error) {
		if err := cmd.Start(); err != nil {
			return 0, err
		}
		return cmd.Process.Pid, nil
	}))
	_, err = bufio.NewReader(out).ReadByte()
	check(t, err)
	tracker.current(func() {
		for pid, p := range tracker.live {
			if pid != cmd.Process.Pid {
				tracker.retire(p)
			}
		}
	})
	tracker.handle(&perf.Record{Kind: perf.Lost})
	if live := tracker.Live(); len(live) != 2 {
		t.Errorf("%v are alive, want the shell and its child", live)
	}
	check(t, tracker.Terminate(time.Minute))
	if cmd.Wait() == nil || !tracker.Empty() {
		t.Errorf("the shell ended with %v, and %v are alive", cmd.ProcessState, tracker.Live())
	}
}
