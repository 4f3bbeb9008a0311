package plan

import (
	"fmt"

	"probescript/internal/addr"
	"probescript/internal/arch"
)

var opSigns = [NumOps]string{"+", "-", "*", "/", "/", "%", "%", "&", "|", "^", "<<", ">>", ">>", "==", "!=", "<", "<", "<=", "<="}

// Format spells an expression for people, as in "[%bp-20]", where brackets are a load. It leaves out checks and
// narrowing. An offset from the program counter is shown as an address, for a plan at the instruction at.
func Format(e Expr, c *arch.CPU, at addr.Link) string {
	again := func(e Expr) string { return Format(e, c, at) }
	if base, offset := SplitOffset(e); offset != 0 {
		if base == Expr(Reg(c.PC)) {
			return (at + addr.Link(offset)).String()
		}
		return fmt.Sprintf("%s%+d", again(base), offset)
	}
	switch e := e.(type) {
	case Const:
		return fmt.Sprint(int64(e))
	case Reg:
		return c.RegName(arch.Reg(e))
	case Load:
		return "[" + again(e.Addr) + "]"
	case Binary:
		return "(" + again(e.X) + opSigns[e.Op] + again(e.Y) + ")"
	case Extract:
		if e.Shift != 0 {
			return fmt.Sprintf("(%s>>%d)", again(e.X), e.Shift)
		}
		return again(e.X)
	case Select:
		if _, guarded := e.Else.(Fail); guarded {
			return again(e.Then)
		}
		return fmt.Sprintf("(%s ? %s : %s)", again(e.If), again(e.Then), again(e.Else))
	case NonNull:
		return again(e.X)
	case Find:
		return "(found by a search)"
	case Cursor:
		return "(each item)"
	case Payload:
		return "record"
	case Saved:
		return "(saved at entry)"
	}
	return "?"
}
