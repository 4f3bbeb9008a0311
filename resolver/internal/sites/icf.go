package sites

import (
	"cmp"
	godwarf "debug/dwarf"
	"maps"
	"slices"
	"strconv"
	"strings"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/query/suggest"
	"probescript/resolver/internal/target/image"
)

// Heuristic: identical code folding. Linkers (--icf) and gcc (-fipa-icf) keep one body for functions that compile to
// the same code, so a probe on one also counts calls of the others. We cannot separate them, and add a caveat. There
// are three signs: several symbols at the entry, several subprogram DIEs there, or a similar function that has no code.

// foldingCaveats names the functions that share, or may share, the code of a copy.
func (f *Finder) foldingCaveats(c Copy) []Caveat {
	folded := f.namesBySymbol(c.Fn)
	if len(folded) < 2 {
		folded = f.namesByDWARF(c.Fn.Entry)
	}
	if len(folded) > 1 {
		return []Caveat{Caveatf(sharedCode, "%s were folded into one function, so a call of any of them is an event", suggest.List(folded))}
	}
	if twin := f.codelessTwin(c.Fn); twin.Valid() {
		return []Caveat{Caveatf(sharedCode, "%s has no code of its own, and may have been folded into %s", image.SourceName(twin), c.Name)}
	}
	return nil
}

// namesBySymbol returns the functions of the source that have a symbol at fn's entry. A plain alias does not count: it
// is not mangled, and has no definition in the debug information.
func (f *Finder) namesBySymbol(fn *image.Func) []string {
	distinct, plain := map[string]bool{}, map[string]bool{}
	all := f.Image.Symbols()
	first, _ := slices.BinarySearchFunc(all, fn.Entry, func(s elffile.Symbol, at addr.Link) int { return cmp.Compare(s.Addr, at) })
	for _, s := range all[first:] {
		if s.Addr != fn.Entry {
			break
		}
		switch base, _ := names.SplitClone(s.Name); {
		case !f.Image.IsFunction(s):
		case names.IsMangled(base):
			distinct[names.Source(base)] = true
		default:
			plain[base] = true
		}
	}
	if data := f.Image.DWARF(); data != nil && len(plain) > 1 {
		for name := range plain {
			if f.isDefined(name) {
				distinct[name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(distinct))
}

// namesByDWARF returns the functions of the source whose DIEs begin at an entry. When gold folds a static function it
// removes the symbol, and only the DIE is left.
func (f *Finder) namesByDWARF(entry addr.Link) []string {
	data := f.Image.DWARF()
	if data == nil {
		return nil
	}
	distinct := map[string]bool{}
	for _, d := range data.FunctionsAt(entry) {
		if at, _ := d.EntryPC(); f.Image.Untagged(at) != entry || d.Unit().Language == dwarf.LangAssembly {
			continue
		}
		name := image.SourceName(d)
		if symbol := d.LinkageName(); names.IsMangled(symbol) { // compilers spell a template's arguments differently
			name = names.Source(symbol)
		}
		distinct[name] = true
	}
	return slices.Sorted(maps.Keys(distinct))
}

// isDefined reports whether the source has a function of this name that was compiled to be called.
func (f *Finder) isDefined(name string) bool {
	if f.defined == nil {
		f.defined = map[string]bool{}
		for _, unit := range f.Image.DWARF().Units() {
			// An assembler emits a DIE for every alias. A function that gcc folded has a DIE without code.
			for _, d := range append(unit.Distinct(), unit.Codeless()...) {
				if unit.Language != dwarf.LangAssembly && d.Tag() == godwarf.TagSubprogram && !d.Own(godwarf.AttrInline).Present() {
					f.defined[d.Name()] = true
				}
			}
		}
	}
	return f.defined[name]
}

// codelessTwin returns a function of fn's unit that gcc's -fipa-icf may have folded into fn. That pass redirects the
// calls, and leaves a definition that has no code and is not marked as inlined.
func (f *Finder) codelessTwin(fn *image.Func) dwarf.DIE {
	if !fn.DIE.Valid() || !fn.ByGCC() || !fn.IsOptimized() || fn.ByLinkTimeGCC() {
		return dwarf.DIE{}
	}
	unit := fn.DIE.Unit()
	if f.codeless[unit] == nil {
		if f.codeless == nil {
			f.codeless = map[*dwarf.Unit]map[string]dwarf.DIE{}
		}
		f.codeless[unit] = map[string]dwarf.DIE{}
		copied := map[dwarf.DIE]bool{}
		for _, d := range unit.Distinct() {
			copied[d.Origin()] = true
		}
		for _, d := range unit.Codeless() {
			if !copied[d.Origin()] && !wasInlined(d) {
				f.codeless[unit][signatureKey(d)] = d
			}
		}
	}
	return f.codeless[unit][signatureKey(fn.DIE)]
}

// signatureKey describes what two functions with equal code must have in common: the layouts of the result and the
// parameters, and the number of variables.
func signatureKey(function dwarf.DIE) string {
	parts := []string{layout(function.Type())}
	if abstract := function.Own(godwarf.AttrAbstractOrigin).Ref(); abstract.Valid() {
		function = abstract
	}
	for child := range function.Children() {
		if child.Tag() == godwarf.TagFormalParameter {
			parts = append(parts, layout(child.Type()))
		}
	}
	return strings.Join(append(parts, strconv.Itoa(variablesIn(function))), ",")
}

func variablesIn(scope dwarf.DIE) (n int) {
	for child := range scope.Children() {
		if child.Tag() == godwarf.TagVariable && child.Name() != "" {
			n++
		} else if image.IsBlock(child) {
			n += variablesIn(child)
		}
	}
	return n
}

// maxTypedefChain bounds the typedefs and qualifiers that are followed, against cycles in damaged DWARF. A type behind
// more of them has size 0.
const maxTypedefChain = 32

// layout describes a type only as precisely as gcc does when it compares functions: a pointer, or a size.
func layout(t dwarf.DIE) string {
	for range maxTypedefChain {
		switch t.Tag() {
		case godwarf.TagPointerType, godwarf.TagReferenceType, godwarf.TagRvalueReferenceType:
			return "*"
		case godwarf.TagTypedef, godwarf.TagConstType, godwarf.TagVolatileType, godwarf.TagRestrictType:
			t = t.Type()
		}
	}
	size, _ := t.Attr(godwarf.AttrByteSize).Uint()
	return strconv.FormatUint(size, 10)
}
