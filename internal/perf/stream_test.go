package perf

import (
	"os/exec"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"probescript/test/fixture"
)

const family = `
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
static void *thread(void *unused) { prctl(PR_SET_NAME, "worker"); return 0; }
int main(void) {
	pthread_t t;
	pthread_create(&t, 0, thread, 0);
	pthread_join(t, 0);
	for (int i = 0; i < 300; i++) {
		if (fork() == 0) _exit(0);
		wait(0);
	}
}`

func TestStreamTellsAProcessesLifeInOrder(t *testing.T) {
	fixture.NeedRoot(t)
	program := fixture.C(t, "gcc -pthread", family)
	var all []Record
	s, err := NewStream(Config{Mappings: true, Handle: func(r *Record) { all = append(all, *r) }})
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(program)
	if err := cmd.Run(); err != nil {
		t.Fatal(err)
	}
	s.Sync()
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	var file unix.Stat_t
	if err := unix.Stat(program, &file); err != nil {
		t.Fatal(err)
	}

	pid := int32(cmd.Process.Pid)
	var story []string
	children, ended := map[int32]bool{}, 0
	for _, r := range all {
		switch {
		case r.Kind == Fork && r.Parent == pid && r.PID != pid:
			if len(children) != ended {
				t.Fatalf("child %d began before the one before it ended", len(children))
			}
			children[r.PID] = true
		case r.Kind == Exit && children[r.PID]:
			ended++
		case r.PID != pid:
		case r.Kind == Fork && r.TID == pid:
			story = append(story, "process")
		case r.Kind == Fork:
			story = append(story, "thread")
		case r.Kind == Exec:
			story = append(story, "exec "+r.Comm)
		case r.Kind == Rename:
			story = append(story, "rename "+r.Comm)
		case r.Kind == Mmap && r.Mapping.Path == program && r.Mapping.Inode == file.Ino && r.Mapping.Start < r.Mapping.End:
			story = append(story, "map")
		case r.Kind == Exit && r.TID == pid:
			story = append(story, "exit")
		}
	}
	want := []string{"process", "exec t", "map", "thread", "rename worker", "exit"}
	if !slices.Equal(story, want) || ended != 300 {
		t.Errorf("got %q and %d children, want %q and 300", story, ended, want)
	}
}

func TestAPanicOverARecordIsAWarning(t *testing.T) {
	fixture.NeedRoot(t)
	var said []string
	handled := 0
	s, err := NewStream(Config{
		Handle: func(*Record) {
			if handled++; handled == 1 {
				panic("oops")
			}
		},
		Warn: func(text string) { said = append(said, text) },
	})
	if err != nil {
		t.Fatal(err)
	}
	fixture.Sh(t, t.TempDir(), "true") // a fork, an exec and an exit
	s.Sync()
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	if handled < 3 || !slices.Equal(said, []string{"internal error: oops; events may be missing; please report it"}) {
		t.Errorf("%d records were handled, with the warnings %q", handled, said)
	}
}
