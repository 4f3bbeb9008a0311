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

// Heuristic: vanished inlined calls. An inlined call that the optimizer folds away leaves no DW_TAG_inlined_subroutine,
// so no probe can see it. gcc still sets DW_AT_inline on the function. LLVM and Go may leave nothing at all, so for
// them the entry gets a caveat unless the code shows that the function was not inlined. Without DWARF it gets one
// unless the function looks unoptimized or is always called through its symbol.

// wasInlined reports whether DW_AT_inline says that some call of a function was inlined (DWARF 5, section 3.3.8.1).
func wasInlined(function dwarf.DIE) bool {
	const inlined, declaredInlined = 1, 3
	how, _ := function.Attr(godwarf.AttrInline).Uint()
	return how == inlined || how == declaredInlined
}

// entryCaveats returns the reasons why the entry of an out-of-line copy may not see exactly the calls of its function.
func (f *Finder) entryCaveats(c Copy, isCloned bool) []Caveat {
	caveats := f.foldingCaveats(c)
	switch fn := c.Fn; {
	case c.isSplitPart():
		// It was asked for by its own symbol.
	case !fn.DIE.Valid() && f.Image.HasFragments(fn):
		caveats = append(caveats, Caveatf(NoDWARF, "%s was split, so it was probably inlined too", c.Name))
	case fn.IsInlinedInGo():
		caveats = append(caveats, Caveatf(noTrace, "%s is inlined too", c.Name))
	case !fn.DIE.Valid() && fn.IsGo() && f.mayVanish(fn):
		caveats = append(caveats, Caveatf(NoDWARF, "%s is small enough to be inlined and leave no code", c.Name))
	case !fn.DIE.Valid() && fn.IsGo(), fn.Unit() != nil && fn.Unit().Language == dwarf.LangAssembly:
		// Go's own table lists the inlined calls that left code, and assembly has none.
	case !fn.DIE.Valid() && f.isCalledBySymbol(fn):
	case !fn.DIE.Valid():
		if g, err := fn.Graph(); err != nil || !g.LooksUnoptimized() {
			caveats = append(caveats, Caveat{Bound: NoDWARF})
		}
	case !fn.IsRearranged():
	case f.recursesByJump(c):
		caveats = append(caveats, Caveatf(tailRecursion, "the compiler may have made a loop of the recursion in %s", c.Name))
	case wasInlined(fn.DIE) && !isCloned: // gcc sets DW_AT_inline for a clone too
		caveats = append(caveats, Caveatf(noTrace, "%s is inlined too", c.Name))
	case (!fn.ByGCC() || fn.ByLinkTimeGCC()) && f.mayVanish(fn):
		caveats = append(caveats, Caveatf(noTrace, "%s can be folded away whole, and no call of it shows that it was not", c.Name))
	}
	return caveats
}

// isCalledBySymbol reports whether even the function's own file calls it through its symbol.
//
// Heuristic: semantic interposition. A compiler does not inline a function that another library may replace, and a PLT
// or GOT relocation for it shows that it is one. The same holds for the parts of the C++ runtime that the compiler
// itself emits calls to.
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

// maxInlinedBySize bounds the instructions of a function that a compiler is assumed to inline for its size alone. A
// longer one gets no caveat, unless its source shows a call.
const maxInlinedBySize = 64

// mayVanish reports whether an inlined call of a function could have left no instruction, while nothing shows that the
// compiler keeps its calls.
func (f *Finder) mayVanish(fn *image.Func) bool {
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
	if known && !called || !known && len(g.Insts) > maxInlinedBySize {
		return false
	}
	if !fn.DIE.Valid() { // Go keeps some calls of a function that it inlines, such as a deferred one
		return true
	}
	return !slices.ContainsFunc(f.Image.Callers(fn.Entry, f.Image.ExportsOf(fn)), func(t image.Transfer) bool {
		return seesAll || t.Fn.Unit() == unit
	})
}

// returnsWithoutCalling reports whether some path from a function's entry to a return makes no call.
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

// addCodeless adds to Unseen the functions that match a spec and were compiled, but have no copy left.
func (f *Finder) addCodeless(s spec.Spec, fit names.Fit, copies []Copy) {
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
	for _, d := range data.CodelessWith(q.GoWord(), q.MayFit) {
		if origins[d.Origin()] {
			continue
		}
		name := image.SourceName(d)
		if q.Fit(name, d.LinkageName()) < fit || s.File != "" && !isIn(d, s.File) || !wasInlined(d) && copied[function{name, d.DeclLine()}] {
			continue
		}
		declared := Line{d.DeclFile(), d.DeclLine()}
		f.addUnseen(name, declared, Caveatf(noTrace, "%s, at %v, was compiled in %s and left no code there", name, declared, d.Unit().Name))
	}
}
