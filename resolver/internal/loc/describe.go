package loc

import (
	"fmt"
	"strings"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
)

// Describe spells a location for people, as in "%di" or "[%bp-20]". It is for the instruction at.
func (l Location) Describe(c *arch.CPU, at addr.Link) string {
	if why := l.Gone(); why != nil {
		return why.Error()
	}
	var parts []string
	for _, p := range l.Pieces {
		switch {
		case p.Addr != nil:
			parts = append(parts, "["+spell(p.Addr, c, at)+"]")
		case p.Value != nil:
			parts = append(parts, spell(p.Value, c, at))
		case p.Pointee != nil:
			parts = append(parts, "a removed pointer")
		case p.Bits < unbounded/2:
			parts = append(parts, "(absent)")
		}
	}
	const most = 8
	if len(parts) > most {
		parts = append(parts[:most], "…")
	}
	return strings.Join(parts, ", ")
}

var opSigns = [plan.NumOps]string{"+", "-", "*", "/", "/", "%", "%", "&", "|", "^", "<<", ">>", ">>", "==", "!=", "<", "<", "<=", "<="}

func spell(e plan.Expr, c *arch.CPU, at addr.Link) string {
	again := func(e plan.Expr) string { return spell(e, c, at) }
	if base, offset := plan.SplitOffset(e); offset != 0 {
		if base == plan.Expr(plan.Reg(c.PC)) {
			return (at + addr.Link(offset)).String()
		}
		return fmt.Sprintf("%s%+d", again(base), offset)
	}
	switch e := e.(type) {
	case plan.Const:
		return fmt.Sprint(int64(e))
	case plan.Reg:
		return c.RegName(arch.Reg(e))
	case plan.Load:
		return "[" + again(e.Addr) + "]"
	case plan.Binary:
		return "(" + again(e.X) + opSigns[e.Op] + again(e.Y) + ")"
	case plan.Extract:
		if e.Shift != 0 {
			return fmt.Sprintf("(%s>>%d)", again(e.X), e.Shift)
		}
		return again(e.X)
	case plan.Select:
		if _, guarded := e.Else.(plan.Fail); guarded {
			return again(e.Then)
		}
		return fmt.Sprintf("(%s ? %s : %s)", again(e.If), again(e.Then), again(e.Else))
	case plan.NonNull:
		return again(e.X)
	case plan.Payload:
		return "record"
	case plan.Saved:
		return "(saved at entry)"
	}
	return "?"
}
