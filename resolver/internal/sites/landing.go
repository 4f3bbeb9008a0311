package sites

import (
	"errors"
	"fmt"
	"slices"

	"probescript/internal/addr"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/target/image"
)

// Heuristic: landings. longjmp and the unwinder of exceptions end calls by loading the stack pointer and jumping. At that jump,
// every call whose frame lies below the stack pointer is over. That is true of any instruction, so it does no harm to take too many:
// we take the indirect jumps of longjmp and of its direct callees, and those and the rets of libgcc's unwinder. Go resumes a
// frame that has recovered from a panic by calling deferreturn from it.
var (
	longjmps  = []string{"longjmp", "_longjmp", "siglongjmp", "__longjmp_chk"}
	unwinders = []string{
		"_Unwind_RaiseException", "_Unwind_Resume", "_Unwind_Resume_or_Rethrow", "_Unwind_ForcedUnwind",
		"__libunwind_Registers_x86_64_jumpto", "__libunwind_Registers_arm64_jumpto",
	}
	// contextSwitchers end calls too, but may also go to another stack, or do not show where they land.
	contextSwitchers = []string{"setcontext", "unw_resume", "_Ux86_64_resume", "_ULx86_64_resume", "_Uaarch64_resume", "_ULaarch64_resume"}
)

// ErrNoLanding is the error for a file that has no code which unwinds the stack.
var ErrNoLanding = errors.New("it has no longjmp, no unwinder of exceptions and no Go runtime")

// FuncsNamed returns the functions that have one of some symbols, each once.
func FuncsNamed(img *image.Image, names ...string) (all []*image.Func) {
	for _, s := range img.Symbols() {
		if slices.Contains(names, s.Name) && img.IsFunction(s) && !slices.ContainsFunc(all, func(fn *image.Func) bool { return fn.Entry == s.Addr }) {
			all = append(all, img.FuncAtSymbol(s))
		}
	}
	return all
}

// ContextSwitchers returns the functions that may end calls without passing a landing.
func ContextSwitchers(img *image.Image) []*image.Func { return FuncsNamed(img, contextSwitchers...) }

// landings returns the instructions at which the stack has just been cut back.
func (f *Finder) landings() (anchors []Anchor, err error) {
	img, seen := f.Image, map[addr.Link]bool{}
	var scan func(fn *image.Func, name string, rets, callees bool)
	scan = func(fn *image.Func, name string, rets, callees bool) {
		g, err := fn.Graph()
		if err != nil {
			return
		}
		for i, in := range g.Insts {
			_, isImport := img.Import(in)
			switch goes := in.Flow == disasm.Call || in.Flow == disasm.Jump; {
			case isImport || seen[in.At]:
			case in.Flow == disasm.Return && rets, in.Flow == disasm.Jump && in.Target == 0 && !g.HasTable(i):
				seen[in.At] = true
				anchors = append(anchors, Anchor{
					Position: scope.Position{Fn: fn, At: in.At, Scope: fn.DIE}, Func: name, Rank: RankInstruction, Why: "where " + name + " may leave for an outer frame",
				})
			case goes && callees && in.Target != 0 && !fn.Contains(in.Target):
				if callee := img.FuncAt(in.Target); callee != nil {
					scan(callee, name, false, false)
				}
			}
		}
	}
	for _, fn := range FuncsNamed(img, longjmps...) {
		scan(fn, "longjmp", false, true)
	}
	for _, fn := range FuncsNamed(img, unwinders...) {
		scan(fn, fn.Name(fn.DIE), true, false)
	}
	for _, fn := range FuncsNamed(img, "runtime.deferreturn") {
		anchors = append(anchors, Entry(fn, "runtime.deferreturn"))
	}
	if len(anchors) == 0 {
		return nil, fmt.Errorf("%s: %w", img.Name, ErrNoLanding)
	}
	return anchors, nil
}
