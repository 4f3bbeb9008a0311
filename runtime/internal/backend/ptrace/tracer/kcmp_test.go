package tracer

import (
	"os"
	"os/exec"
	"testing"

	"probescript/runtime/internal/procfs"
)

func TestSpacesAreFoundByFewComparisons(t *testing.T) {
	const processes, mostEach = 128, 20 // two binary searches
	comparisons := 0
	tr := &tracer{threads: map[int]*thread{}, spaces: spaceIndex{compare: func(tid, other int) (int, bool) {
		comparisons++
		return compareSpaces(tid, other)
	}}}
	enter := func(pid int) *addressSpace {
		th := tr.addThread(pid, tr.newProcess(pid, tr.spaceOf(pid, pid)))
		if th.space.users != 1 {
			t.Fatalf("process %d was given the space of process %d", pid, th.space.pid)
		}
		t.Cleanup(func() { th.space.mem.Close(); th.space.maps.Close() })
		return th.space
	}
	ours := enter(os.Getpid())
	var children []*exec.Cmd
	for range processes {
		child := exec.Command("sleep", "600")
		if err := child.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _, _ = child.Process.Kill(), child.Wait() })
		enter(child.Process.Pid)
		children = append(children, child)
	}
	if comparisons > processes*mostEach {
		t.Errorf("%d processes took %d comparisons", processes, comparisons)
	}

	// Those that have died unseen must not mislead a search.
	for i := 0; i < processes; i += 2 {
		_, _ = children[i].Process.Kill(), children[i].Wait()
	}
	for i := 1; i < processes; i += 2 {
		if pid := children[i].Process.Pid; tr.spaces.find(pid, tr.threads) != tr.threads[pid].space {
			t.Errorf("the space of process %d was not found", pid)
		}
	}
	for _, tid := range procfs.Threads(os.Getpid()) {
		if tr.spaces.find(tid, tr.threads) != ours {
			t.Errorf("the space of thread %d was not found", tid)
		}
	}
}
