package plan

import (
	"testing"

	"probescript/internal/arch"
)

// A new kind of node fails here until Format spells it, or it is listed as one that is shown as "?".
func TestFormatKnowsEveryNode(t *testing.T) {
	const di = Reg(5)
	want := map[Expr]string{
		Const(7): "7", di: "%di", Payload{}: "record", Load{di, 8}: "[%di]", Binary{Xor, di, Const(7)}: "(%di^7)",
		Extract{di, 4, 30, true}: "(%di>>4)", Select{di, Const(7), Const(8)}: "(%di ? 7 : 8)", NonNull{di}: "%di",
		Saved{0, di}: "(saved at entry)", Cursor(0): "(each item)", Find{Loop: exampleLoop(di), Value: Cursor(0)}: "(found by a search)",

		Now{}: "?", Fail(Null): "?", Var(0): "?", FactTID: "?", Try{Fail(Null), di}: "?", StackKey{PC: di}: "?",
	}
	for _, e := range Examples(di) {
		if got := Format(e, arch.AMD64, 0); got != want[e] {
			t.Errorf("%#v is %q; want %q", e, got, want[e])
		}
	}
}
