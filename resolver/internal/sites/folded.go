package sites

import (
	"cmp"
	godwarf "debug/dwarf"
	"maps"
	"regexp"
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

var resumption = regexp.MustCompile(`^_Z.*\.(actor|resume|destroy|cleanup)(\.|$)`)

// isResumption reports whether the copy is the code that resumes or destroys a C++ coroutine. It has the coroutine's
// name, but to enter it is not to call that.
func (c Copy) isResumption() bool {
	if c.isInlined() && c.Scope.Attr(godwarf.AttrArtificial).Flag() { // gcc's has no linkage name
		for child := range c.Scope.Origin().Children() {
			if child.Tag() == godwarf.TagFormalParameter && child.Name() == "frame_ptr" {
				return true
			}
		}
	}
	return resumption.MatchString(c.linkageName())
}

// folding names the functions that the compiler or the linker gave the same code as a copy, or may have.
func (f *Finder) folding(c Copy) []Caveat {
	sharing := f.sharing(c.Fn)
	if len(sharing) < 2 {
		sharing = f.describedAt(c.Fn.Entry)
	}
	if len(sharing) > 1 {
		return []Caveat{Caveatf(sharedCode, "%s were folded into one function, so a call of any of them is an event", suggest.List(sharing))}
	}
	if twin := f.codelessTwin(c.Fn); twin.Valid() {
		return []Caveat{Caveatf(sharedCode, "%s has no code of its own, and may have been folded into %s", image.SourceName(twin), c.Name)}
	}
	return nil
}

// sharing returns the functions of the source that begin at fn's entry. A mere alias is not one: it is not mangled,
// and has no definition in the debug information.
func (f *Finder) sharing(fn *image.Func) []string {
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

// describedAt returns the functions of the source that the debug information begins at an entry. gold removes the symbol
// of a static function that it folds, and leaves only that.
func (f *Finder) describedAt(entry addr.Link) []string {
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
			// An assembler describes every alias. What gcc folds never had code.
			for _, d := range append(unit.Distinct(), unit.Codeless()...) {
				if unit.Language != dwarf.LangAssembly && d.Tag() == godwarf.TagSubprogram && !d.Own(godwarf.AttrInline).Present() {
					f.defined[d.Name()] = true
				}
			}
		}
	}
	return f.defined[name]
}

// codelessTwin returns a function of fn's unit that gcc's -fipa-icf may have folded into it. That redirects the calls,
// and leaves of the other function only a definition that has no code and was not inlined.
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
				f.codeless[unit][outline(d)] = d
			}
		}
	}
	return f.codeless[unit][outline(fn.DIE)]
}

// outline describes what functions with equal code have in common: the layouts of the result and of the parameters,
// and the number of variables.
func outline(function dwarf.DIE) string {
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

// layout tells types apart no further than gcc does to compare functions.
func layout(t dwarf.DIE) string {
	const deepest = 32 // typedefs and qualifiers
	for range deepest {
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
