package runtime

import (
	"testing"

	"probescript/runtime/internal/backend/ptrace"
)

func TestASiteIsLeftOutWhereTheKernelWouldOverwriteTheRedZone(t *testing.T) {
	onBackends(t, plainActor, func(s *stage) {
		s.open(Config{})
		s.trace.placer.kernel.CallsAtNop5 = func() bool { return true }
		risky := site(s.T, s.actor, "tick")
		planOf(&risky).Points[0].UserCode().RisksRedZone, planOf(&risky).Points[0].UserCode().Cheaper = true, nil
		_, err := s.trace.Attach("both", append(s.probe("tock").Sites[:1:1], risky))
		check(s.T, err)
		s.start("tick1", "tock2")
		if s.backend == ptrace.Driver.Name {
			want(s.T, "values", s.finish(), 1, 2, 2)
		} else {
			want(s.T, "values", s.finish(), 2, 2)
		}
	})
}
