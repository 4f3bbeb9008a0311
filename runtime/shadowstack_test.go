package runtime

import (
	"testing"

	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/test/fixture"
)

func TestACallIsRefusedWhereAShadowStackIsInUse(t *testing.T) {
	defer func(saved func() bool) { hasShadowStacks = saved }(hasShadowStacks)
	hasShadowStacks = func() bool { return true }
	for tunables, want := range map[string]int{"": 0, "glibc.cpu.hwcaps=SHSTK": 1} {
		t.Setenv("GLIBC_TUNABLES", tunables)
		tr, err := New(Config{})
		fixture.Must(t, err)
		fixture.Must(t, tr.narrow())
		kept := tr.spareShadowStacks([]backend.Point{{ID: 0}, {ID: 1, Point: plan.Point{Source: &plan.UserCode{AtCall: true}}}})
		if len(tr.refused) != want || len(kept) != 2-want || kept[0].ID != 0 {
			t.Errorf("with %q, %d are kept and these refused: %v", tunables, len(kept), tr.refused)
		}
		fixture.Must(t, tr.Close())
	}
}
