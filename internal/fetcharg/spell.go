package fetcharg

import (
	"fmt"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/internal/value"
)

const computed = "it takes a computation that a fetch argument cannot do"

// Spell returns the fetch argument of a shape, without its name, or else the reason why there is none.
func Spell(at *plan.Point, shape plan.Shape) (arg, reason string) {
	switch s := shape.(type) {
	case plan.Missing:
		return "", s.Sentence
	case plan.Text:
		c := at.Plan.Captures[s.Capture]
		if c.Kind != plan.CString {
			return "", "tracefs reads a string only up to a NUL, not by its length"
		}
		return spellMemory(at, c.From, 0, "string")
	case plan.Scalar:
		if s.Kind == value.KindFloat {
			return "", "tracefs has no floating-point types"
		}
		return spellScalar(at, s)
	}
	return "", "tracefs has no type for it"
}

func spellScalar(at *plan.Point, s plan.Scalar) (arg, reason string) {
	e := at.Plan.Captures[s.Capture].From
	letter := map[value.Kind]string{value.KindInt: "s", value.KindPointer: "x"}[s.Kind]
	if letter == "" {
		letter = "u"
	}
	if n, ok := constant(e); ok {
		if s.Kind == value.KindInt {
			return fmt.Sprintf(`\%d:s%d`, int64(n), 8*s.Size), ""
		}
		return fmt.Sprintf(`\%d:%s%d`, n, letter, 8*s.Size), ""
	}
	v, width := bitsOf(e, at.CPU)
	load, inMemory := v.X.(plan.Load)
	whole := v.Bits == 8 || v.Bits == 16 || v.Bits == 32 || v.Bits == 64
	if v.Bits < 64 && !v.Signed && s.Kind == value.KindInt {
		letter = "u"
	}
	typ, skip := fmt.Sprint(letter, v.Bits), int64(0)
	switch {
	case v.Signed && v.Bits < 64 && s.Kind != value.KindInt:
		return "", computed
	case whole && v.Shift == 0:
	case whole && v.Shift%8 == 0 && inMemory:
		skip = int64(v.Shift / 8)
	case v.Signed:
		return "", "tracefs cannot extend the sign of a bit-field"
	default:
		typ = fmt.Sprintf("b%d@%d/%d", v.Bits, v.Shift, width)
	}
	if inMemory {
		return spellMemory(at, load.Addr, skip, typ)
	}
	if reason := obstacle(v.X, at.CPU); reason != "" {
		return "", reason
	}
	if r, ok := v.X.(plan.Reg); ok && (!at.Source.InKernel() || arch.Reg(r) != at.CPU.PC) { // a kprobe's may be past the instruction
		return at.CPU.RegName(arch.Reg(r)) + ":" + typ, ""
	}
	return "", computed
}

// bitsOf sees e as some bits of a value that is width bits wide.
func bitsOf(e plan.Expr, c *arch.CPU) (bits plan.Extract, width uint8) {
	switch e := e.(type) {
	case plan.Load:
		return plan.Extract{X: e, Bits: 8 * e.Size}, 8 * e.Size
	case plan.Reg:
		return plan.Extract{X: e, Bits: uint8(8 * c.WordSize)}, uint8(8 * c.WordSize)
	case plan.NonNull:
		return bitsOf(e.X, c)
	case plan.Select:
		if arm, ok := pastNullTest(e); ok {
			return bitsOf(arm, c)
		}
	case plan.Extract:
		inner, width := bitsOf(e.X, c)
		if e.Shift+e.Bits <= inner.Bits {
			return plan.Extract{X: inner.X, Shift: inner.Shift + e.Shift, Bits: e.Bits, Signed: e.Signed}, width
		}
		if e.Shift == 0 && (e.Signed || !inner.Signed) {
			return inner, width
		}
	}
	return plan.Extract{X: e, Bits: 64}, 64
}

// pastNullTest returns the arm that matters of a choice that only reports a null pointer.
func pastNullTest(e plan.Select) (plan.Expr, bool) {
	if e.Then == plan.Fail(plan.Null) {
		return e.Else, true
	}
	return e.Then, e.Else == plan.Fail(plan.Null)
}

func spellMemory(at *plan.Point, address plan.Expr, skip int64, typ string) (arg, reason string) {
	if reason := obstacle(address, at.CPU); reason != "" {
		return "", reason
	}
	chains, complete := Locate(address, at.CPU)
	if len(chains) != 1 {
		return "", computed
	}
	if !complete {
		return "", "it lies behind a 32-bit pointer in memory, which a 64-bit kernel would read as 64 bits"
	}
	if code, _ := at.Source.(plan.KernelCode); code.Module != "" && chains[0].Base == plan.Reg(at.CPU.PC) {
		return "", "it lies in the module, and a fetch argument cannot say which module's symbol it means"
	}
	arg, ok := chains[0].Plus(skip).Arg(at, typ)
	if !ok {
		return "", "the way to it is longer than a fetch argument may be"
	}
	return arg, ""
}

// obstacle names something in e that tracefs lacks, or returns "".
func obstacle(e plan.Expr, c *arch.CPU) (reason string) {
	const chosen = "where it lies is decided at each hit"
	plan.Any(e, func(e plan.Expr) bool {
		switch e := e.(type) {
		case plan.Reg:
			if !c.KernelShows(arch.Reg(e)) {
				reason = fmt.Sprintf("it needs %s, which the kernel does not show to a probe", c.RegName(arch.Reg(e)))
			}
		case plan.Saved:
			reason = "it is kept from an earlier instruction, and tracefs keeps nothing between hits"
		case plan.Try:
			reason = chosen
		case plan.Select:
			if _, ok := pastNullTest(e); !ok {
				reason = chosen
			}
		}
		return reason != ""
	})
	return reason
}
