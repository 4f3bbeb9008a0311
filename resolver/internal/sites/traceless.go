package sites

import (
	godwarf "debug/dwarf"
	"debug/elf"
	"slices"
	"strings"

	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/query/spec"
	"probescript/resolver/internal/target/image"
)

// An inlined call that the optimizer folds away leaves no DW_TAG_inlined_subroutine. gcc still sets DW_AT_inline on
// the function. LLVM and Go may leave nothing at all, so there the function's code must show that it was not inlined.

// wasInlined reports whether DW_AT_inline says that some call of a function was inlined (DWARF 5, section 3.3.8.1).
func wasInlined(function dwarf.DIE) bool {
	const inlined, declaredInlined = 1, 3
	how, _ := function.Attr(godwarf.AttrInline).Uint()
	return how == inlined || how == declaredInlined
}

// doubtsOfEntry returns the reasons to doubt that the entries of a copy out of line are the calls of its function.
func (f *Finder) doubtsOfEntry(c Copy, isCloned bool) []Caveat {
	doubts := f.folding(c)
	switch fn := c.Fn; {
	case c.isFragment():
		// It was asked for by its own symbol.
	case !fn.DIE.Valid() && f.Image.HasFragments(fn):
		doubts = append(doubts, Caveatf(NoDWARF, "%s was split, so it was probably inlined too", c.Name))
	case !fn.DIE.Valid() && fn.IsGo() && f.mayVanish(fn):
		doubts = append(doubts, Caveatf(NoDWARF, "%s is small enough to be inlined and leave no code", c.Name))
	case !fn.DIE.Valid() && fn.IsGo(), fn.Unit() != nil && fn.Unit().Language == dwarf.LangAssembly:
		// Go's own table lists the inlined calls that left code, and assembly has none.
	case !fn.DIE.Valid() && f.isCalledBySymbol(fn):
	case !fn.DIE.Valid():
		if g, err := fn.Graph(); err != nil || !g.LooksUnoptimized() {
			doubts = append(doubts, Caveat{Bound: NoDWARF})
		}
	case !fn.IsRearranged():
	case f.recursesByJump(c):
		doubts = append(doubts, Caveatf(looped, "the compiler may have made a loop of the recursion in %s", c.Name))
	case wasInlined(fn.DIE) && !isCloned: // gcc sets DW_AT_inline for a clone too
		doubts = append(doubts, Caveatf(noTrace, "%s is inlined too", c.Name))
	case (!fn.ByGCC() || fn.ByLinkTimeGCC()) && f.mayVanish(fn):
		doubts = append(doubts, Caveatf(noTrace, "%s can be folded away whole, and no call of it shows that it was not", c.Name))
	}
	return doubts
}

// isCalledBySymbol reports whether even its own file calls a function by its symbol, and so cannot have inlined it. So
// it does if another library may interpose it, or if it is a part of the C++ runtime that compilers emit calls to.
func (f *Finder) isCalledBySymbol(fn *image.Func) bool {
	if strings.HasPrefix(fn.Symbol, "__cxa_") || strings.HasPrefix(fn.Symbol, "_Unwind_") {
		return true
	}
	if f.interposable == nil {
		f.interposable = map[string]bool{}
		for _, r := range f.Image.Relocations() {
			if r.Kind == elffile.JumpSlot || r.Kind == elffile.GlobDat {
				f.interposable[r.Symbol] = true
			}
		}
	}
	// C++ lets a function that is declared inline be inlined all the same.
	if symbol, _ := f.Image.SymbolAt(fn.Entry); symbol.Binding != elf.STB_GLOBAL && names.IsMangled(symbol.Name) {
		return false
	}
	return slices.ContainsFunc(f.Image.ExportsOf(fn), func(name string) bool { return f.interposable[name] })
}

// mayVanish reports whether an inlined call of a function could have left no instruction, and nothing shows that the
// compiler keeps its calls.
func (f *Finder) mayVanish(fn *image.Func) bool {
	const longest = 64 // instructions of a function that is inlined for its size alone
	g, err := fn.Graph()
	if err != nil || !returnsWithoutCalling(g) {
		return false
	}
	// A call from another unit shows nothing, unless the compiler sees across units.
	unit := fn.Unit()
	seesAll := fn.IsGo() || unit.Language == dwarf.LangRust || fn.ByLinkTimeGCC()
	called, known := false, false
	if !seesAll {
		called, known = f.isCalledInSource(fn)
	}
	if known && !called || !known && len(g.Insts) > longest {
		return false
	}
	if !fn.DIE.Valid() { // Go keeps some calls of a function that it inlines, such as a deferred one
		return true
	}
	return !slices.ContainsFunc(f.Image.Callers(fn.Entry, f.Image.ExportsOf(fn)), func(t image.Transfer) bool {
		return seesAll || t.Fn.Unit() == unit
	})
}

// returnsWithoutCalling reports whether some way from a function's entry to a return makes no call.
func returnsWithoutCalling(g *disasm.Graph) bool {
	seen := make([]bool, len(g.Insts))
	for work := []int{g.Entry}; len(work) > 0; {
		i := work[len(work)-1]
		if work = work[:len(work)-1]; g.Insts[i].Flow == disasm.Return {
			return true
		}
		if !seen[i] && g.Insts[i].Flow != disasm.Call {
			seen[i], work = true, append(work, g.Successors(i)...)
		}
	}
	return false
}

// missCodeless notes the functions that a spec names which were compiled, and of which no copy is left.
func (f *Finder) missCodeless(s spec.Spec, fit names.Fit, copies []Copy) {
	data := f.Image.DWARF()
	if data == nil || f.Image.Kernel != nil && !s.Name.IsGlob() { // to index all its units takes seconds
		return
	}
	type function struct {
		name string
		line int
	}
	origins, copied := map[dwarf.DIE]bool{}, map[function]bool{}
	for _, c := range copies {
		if origin := c.Scope.Origin(); !origins[origin] {
			origins[origin], copied[function{c.Name, c.Scope.DeclLine()}] = true, true
		}
	}
	q := names.NewQuery(s.Name)
	for _, d := range data.Codeless(q.MayFit) {
		if origins[d.Origin()] {
			continue
		}
		name := image.SourceName(d)
		if q.Fit(name, d.LinkageName()) < fit || s.File != "" && !isIn(d, s.File) || !wasInlined(d) && copied[function{name, d.DeclLine()}] {
			continue
		}
		declared := Line{d.DeclFile(), d.DeclLine()}
		f.miss(name, declared, Caveatf(noTrace, "%s, at %v, was compiled in %s and left no code there", name, declared, d.Unit().Name))
	}
}
