// Package fetcharg says what a fetch argument of a uprobe or kprobe event can read, and spells it. The grammar is that
// of uprobetracer.rst and kprobetrace.rst in the kernel's Documentation/trace.
//
// [Locate] finds the chains of pointers that may lead to an address, and [Chain.Arg] spells a read at the end of one. [Spell]
// gives the argument that shows a whole value. All are pure, and right for any CPU.
package fetcharg

import (
	"fmt"
	"math"
	"regexp"
	"slices"

	"probescript/internal/arch"
	"probescript/internal/plan"
)

// The kernel's limits, from kernel/trace/trace_probe.h.
const (
	// MaxText is MAX_ARGSTR_LEN, the length of an argument without its name.
	MaxText = 63
	// MaxOffsets leaves room in FETCH_INSN_MAX for the base, a bit-field or an array, and the end.
	MaxOffsets = 12
)

// maxChains bounds the alternatives that are followed for one address.
const maxChains = 4

// Chain is an address as a fetch argument reaches it: Base plus the first offset, then the pointer that lies there
// plus the next offset, and so on. The kernel reads pointers of its own size, whatever the process's.
type Chain struct {
	// Base is a plan.Reg, or nil for 0.
	Base    plan.Expr
	Offsets []int64
}

// Locate returns the chains that may lead to an address, one for each arm of its choices. They are complete if the
// address, whenever it has a value, is one of them. One that follows a 4-byte pointer under a 64-bit kernel is not:
// it is right only when the 4 bytes after the pointer happen to be 0.
func Locate(address plan.Expr, c *arch.CPU) (chains []Chain, complete bool) {
	if n, ok := constant(address); ok {
		return []Chain{{Offsets: []int64{int64(n)}}}, true
	}
	switch e := address.(type) {
	case plan.Fail:
		return nil, true
	case plan.Reg:
		if c.KernelShows(arch.Reg(e)) {
			return []Chain{{e, []int64{0}}}, true
		}
	case plan.NonNull:
		return Locate(e.X, c)
	case plan.Select:
		return either(e.Then, e.Else, c)
	case plan.Try:
		return either(e.X, e.Else, c)
	case plan.Load:
		if int(e.Size) >= c.WordSize {
			chains, complete = Locate(e.Addr, c)
			return each(chains, Chain.follow), complete && int(e.Size) == PointerSize(c)
		}
	case plan.Extract:
		if e.Shift == 0 && int(e.Bits) == 8*c.WordSize && (!e.Signed || e.Bits == 64) {
			chains, complete = Locate(e.X, c)
			return each(chains, func(p Chain) Chain { return p.wrap(c) }), complete
		}
	case plan.Binary:
		if x, n, ok := displaced(e); ok {
			chains, complete = Locate(x, c)
			return each(chains, func(p Chain) Chain { return p.Plus(n) }), complete
		}
	}
	return nil, false
}

// PointerSize is the size of the pointers that the kernel follows in a program for c. An i386 program is taken to
// run under a 64-bit kernel, and an ARM program under a 32-bit one, since arm64 kernels cannot probe it.
func PointerSize(c *arch.CPU) int {
	if c == arch.ARM {
		return 4
	}
	return 8
}

// constant returns the value of an expression that is the same at every hit.
func constant(e plan.Expr) (uint64, bool) {
	if !plan.IsConstant(e) {
		return 0, false
	}
	n, fault := plan.Eval(e, nil, nil)
	return n, fault == plan.OK
}

// displaced takes e apart as x plus a constant.
func displaced(e plan.Binary) (x plan.Expr, n int64, ok bool) {
	if y, ok := constant(e.Y); ok && e.Op == plan.Add {
		return e.X, int64(y), true
	} else if ok && e.Op == plan.Sub {
		return e.X, -int64(y), true
	}
	first, ok := constant(e.X)
	return e.Y, int64(first), ok && e.Op == plan.Add
}

func either(x, y plan.Expr, c *arch.CPU) ([]Chain, bool) {
	xs, xComplete := Locate(x, c)
	ys, yComplete := Locate(y, c)
	both := append(xs, ys...)
	return both[:min(len(both), maxChains)], xComplete && yComplete && len(both) <= maxChains
}

func each(chains []Chain, change func(Chain) Chain) []Chain {
	for i, p := range chains {
		chains[i] = change(p)
	}
	return chains
}

// Offset returns the last offset.
func (p Chain) Offset() int64 { return p.Offsets[len(p.Offsets)-1] }

// Plus returns the chain n bytes further on.
func (p Chain) Plus(n int64) Chain {
	p.Offsets = slices.Clone(p.Offsets)
	p.Offsets[len(p.Offsets)-1] += n
	return p
}

func (p Chain) follow() Chain { return Chain{p.Base, append(slices.Clone(p.Offsets), 0)} }

// wrap rewrites an offset that relies on 32-bit arithmetic, such as 0xfffffff8, for the kernel's wider sum.
func (p Chain) wrap(c *arch.CPU) Chain {
	switch n := p.Offset(); {
	case c.WordSize == 8:
		return p
	case p.Base == nil && len(p.Offsets) == 1:
		return p.Plus(int64(uint32(n)) - n)
	default:
		return p.Plus(int64(int32(n)) - n)
	}
}

// Arg spells the fetch argument that reads a type at the end of the chain, such as "+8(%di):u32", for a probe at a point.
// It reports false if that is past the kernel's limits.
func (p Chain) Arg(at *plan.Point, typ string) (string, bool) {
	var text string
	rest := p.Offsets[1:]
	switch p.Base {
	case nil:
		text = fmt.Sprintf("@%#x", uint64(p.Offsets[0]))
	case plan.Reg(at.CPU.PC):
		switch code := at.Source.(type) {
		case *plan.UserCode:
			// The kernel adds this to the probe's address less the probe's offset: it need not lie in the file.
			text = fmt.Sprintf("@+%#x", int64(code.Offset)+p.Offsets[0])
		case plan.KernelCode:
			if code.Module != "" || CheckNames(code) != nil { // an argument cannot name a module, and another may have the same symbol
				return "", false
			}
			text = fmt.Sprintf("@%s%+d", code.Symbol, int64(code.InSymbol)+p.Offsets[0])
		default:
			return "", false
		}
	default:
		text, rest = at.CPU.RegName(arch.Reg(p.Base.(plan.Reg))), p.Offsets
	}
	for _, n := range rest {
		if n < math.MinInt32 || n > math.MaxInt32 { // the kernel would drop the high bits
			return "", false
		}
		text = fmt.Sprintf("%+d(%s)", n, text)
	}
	text += ":" + typ
	return text, len(text) <= MaxText && len(p.Offsets) <= MaxOffsets
}

var kernelName = regexp.MustCompile(`^[A-Za-z_][\w.]*$`)

// CheckNames refuses an instruction whose names the kernel would take for more than names.
func CheckNames(k plan.KernelCode) error {
	if !kernelName.MatchString(k.Symbol) || k.Module != "" && !kernelName.MatchString("_"+k.Module) {
		return fmt.Errorf("tracefs cannot take the place %q: its names may have only letters, digits, dots and underscores", k)
	}
	return nil
}
