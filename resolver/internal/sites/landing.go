package sites

import (
	"debug/elf"
	"errors"
	"fmt"
	"slices"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/bound"
	"probescript/internal/plan"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/cfi"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/target/image"
)

// Heuristic: landings. Whatever ends calls without their rets must load the stack pointer and jump: longjmp, __builtin_longjmp, a
// nonlocal goto, the unwinder of exceptions and a switch of fibers all do. So we search the code for that, and need no names. Every
// call on that stack whose frame lies below the new stack pointer is then over. That is true of any instruction, so to take too many
// costs only time. A function with alloca loads the stack pointer too. It has a frame pointer, from which it loads it again before it
// returns. Go's scheduler switches stacks all the time, and is left out: Go resumes a frame that has recovered from a panic by
// calling deferreturn from it.

// ErrNoLanding is the error for a file that has no code which unwinds the stack.
var ErrNoLanding = errors.New("it has no longjmp, no unwinder of exceptions and no Go runtime")

// UnseenLanding is the bound of what depends on all the landings, if one of them cannot be probed.
var UnseenLanding = bound.Bound{Kind: bound.About, Why: "some code that may unwind calls cannot be probed"}

// Landings returns the instructions at which the stack is cut back or switched.
func (f *Finder) Landings() (anchors []Anchor) {
	img := f.Image
	for _, segment := range img.Loads {
		if segment.Flags&elf.PF_X == 0 {
			continue
		}
		for load := range img.Text.StackLoads(segment.Addr, img.BytesFrom(segment.Addr)) {
			if anchor, ok := f.landingAt(load); ok {
				anchors = append(anchors, anchor)
			}
		}
	}
	if table, _ := img.GoTable(); table != nil { // the symbols of other files need not be read
		resumers := FuncsNamed(img, "runtime.deferreturn")
		for _, fn := range resumers {
			anchors = append(anchors, Entry(fn, fn.Symbol))
		}
		if resumers == nil {
			f.addUnseen("", Line{}, Caveatf(UnseenLanding, "%s has no runtime.deferreturn, at which to see the end of a panic", img.Name))
		}
	}
	return anchors
}

// landingAt returns the anchor for a load, if that is a real instruction after which control leaves its function. It asks for the
// function last, since that reads the debug information.
func (f *Finder) landingAt(load disasm.StackLoad) (Anchor, bool) {
	img := f.Image
	if section := img.SectionAt(load.At); section != nil && section.Flags&elf.SHF_EXECINSTR == 0 || img.Text.IsGo(load.At) {
		return Anchor{}, false
	}
	cfa, hasRule := img.CFARule(load.At)
	departures := img.Text.Departures(load, hasRule && cfa.Reg == img.CPU.FP)
	if len(departures) == 0 || hasRule && (isEpilogue(img.CPU, load, cfa) || restoresOwn(img, load)) {
		return Anchor{}, false
	}
	fn := img.FuncAt(load.At)
	var g *disasm.Graph
	if fn != nil {
		g, _ = fn.Graph()
	}
	if g == nil {
		// Data among the code often looks like a load and a ret, but seldom like a load and a jump just after it. A dynamic linker
		// has those for its jump to the program, which ends no call.
		isLinker := img.IsLibrary() && img.Entry != 0 && len(img.Needed) == 0
		if near := img.Text.Departures(load, true); len(near) > 0 && near[0].Flow == disasm.Jump && !isLinker {
			f.addUnseen("", Line{}, Caveatf(UnseenLanding, "the code at %v seems to unwind the stack, and is in no known function", load.At))
		}
		return Anchor{}, false
	}
	first := slices.IndexFunc(departures, func(d disasm.Departure) bool {
		i, inside := g.Index(d.At)
		return inside && (d.Flow == disasm.Return || !g.HasTable(i))
	})
	if _, isInstruction := g.Index(load.At); !isInstruction || first < 0 {
		return Anchor{}, false
	}
	return Anchor{
		Position: scope.Position{Fn: fn, At: load.At, Scope: fn.DIE}, Func: fn.Name(fn.DIE), Rank: RankInstruction,
		Landing: plan.Plus(load.Value, departures[first].Popped), Why: "it loads the stack pointer, for a jump to another frame",
	}, true
}

// restoresOwn reports whether a load ends a block, as gcc's does for one that might have had an array of variable length.
func restoresOwn(img *image.Image, load disasm.StackLoad) bool {
	fde, err := img.Debug.Frames().FDEAt(load.At)
	if err != nil {
		return false
	}
	g, err := img.Text.Graph(fde.Range.Low, []addr.Range{fde.Range})
	return err == nil && g.RestoresOwn(load)
}

// isEpilogue reports whether a load is from the register that the function's own frame is based on, as in assembly that aligns its
// stack. gcc describes the end of __builtin_eh_return in the same way, and always uses cx for that.
func isEpilogue(c *arch.CPU, load disasm.StackLoad, cfa cfi.CFA) bool {
	base, _ := plan.SplitOffset(load.Value)
	cx, isX86 := c.Named("cx")
	return cfa.Expr == nil && base == plan.Expr(plan.Reg(cfa.Reg)) && (!isX86 || cfa.Reg != cx.Reg)
}

// FuncsNamed returns the functions that have one of some symbols, each once.
func FuncsNamed(img *image.Image, names ...string) (all []*image.Func) {
	for _, s := range img.Symbols() {
		if slices.Contains(names, s.Name) && img.IsFunction(s) && !slices.ContainsFunc(all, func(fn *image.Func) bool { return fn.Entry == s.Addr }) {
			all = append(all, img.FuncAtSymbol(s))
		}
	}
	return all
}

func (f *Finder) landings() ([]Anchor, error) {
	anchors := f.Landings()
	if len(anchors) == 0 {
		return nil, fmt.Errorf("%s: %w", f.Image.Name, ErrNoLanding)
	}
	return anchors, nil
}
