package runtime

import (
	"testing"

	"probescript/internal/plan"
	"probescript/resolver"
	"probescript/runtime/internal/backend/ptrace"
	"probescript/test/fixture"
)

// lld maps the page of the semaphore twice.
const lldActor = "clang -O1 -pthread -fPIE -pie -fuse-ld=lld -o actor actor.c"

// gated is tick in a file, as a marker whose semaphore the tracer must raise.
func gated(t *testing.T, path string) resolver.Site {
	marker := site(t, path, "tick")
	address, offset, err := fixture.Symbol(path, "actor_gated_semaphore")
	check(t, err)
	planOf(&marker).Points[0].UserCode().Semaphore = plan.Semaphore{Address: address, Offset: offset, Ambiguous: true}
	return marker
}

func TestASemaphoreFollowsForksAndExecs(t *testing.T) {
	onBackends(t, lldActor, func(s *stage) {
		s.open(Config{})
		first, second := s.attach(gated(s.T, s.actor)), s.attach(gated(s.T, s.actor))
		s.start("gate", "exec", "await1", "fork", "gate", "hear", "gate", "await0")
		want(s.T, "at the start, and after an exec and a fork", []int{s.hear(), s.hear(), s.hear()}, 1, 1, 1)
		check(s.T, first.Detach())
		s.cue(2)
		want(s.T, "with one probe left", []int{s.hear(), s.hear()}, 1, 1)
		check(s.T, second.Detach())
		s.finish()
	})
}

func TestASemaphoreIsRaisedBeforeALibraryRuns(t *testing.T) {
	const script = `clang -O1 -DLIBRARY -fPIC -shared -fuse-ld=lld -Wl,-Bsymbolic -o actor.so actor.c
		clang -O1 -pthread -o actor actor.c -Wl,--no-as-needed "$PWD/actor.so"`
	onBackends(t, script, func(s *stage) {
		s.open(Config{})
		marker := gated(s.T, s.actor+".so")
		planOf(&marker).Points[0].UserCode().File.Library = true
		s.attach(marker)
		process := s.start("exit5")
		want(s.T, "the semaphore in the constructor", s.finish(), 1)
		s.wantStatus(process, 5)

		if s.backend == ptrace.Driver.Name {
			return
		}
		// One that never loads the library is let go all the same.
		_, err := s.trace.Start(Command{Argv: []string{"awk", "/^TracerPid/ { print $2 }", "/proc/self/status"}, Stdout: s.stdout})
		check(s.T, err)
		want(s.T, "the tracer of another program", []int{s.hear()}, 0)
	})
}

func TestASemaphoreIsLoweredInProcessesThatRunOn(t *testing.T) {
	onBackends(t, lldActor, func(s *stage) {
		for _, scoped := range []bool{true, false} {
			root := s.outsider("gate", "hear", "gate", "exec", "await1", "gate", "hear", "gate")
			before := s.hear()
			if scoped || s.backend == ptrace.Driver.Name {
				s.open(Config{PIDs: []int{root.Process.Pid}})
			} else {
				s.open(Config{})
			}
			s.attach(gated(s.T, s.actor))
			check(s.T, s.trace.Live())
			s.cue(1)
			during, afterExec := s.hear(), s.hear()
			check(s.T, s.trace.Close())
			s.cue(1)
			want(s.T, "before, during, after an exec and after", []int{before, during, afterExec, s.hear()}, 0, 1, 1, 0)
			check(s.T, root.Wait())
		}
	})
}
