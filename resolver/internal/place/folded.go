package place

import (
	godwarf "debug/dwarf"
	"maps"
	"regexp"
	"slices"

	"probescript/resolver/internal/dwarf"
	"probescript/resolver/internal/image"
	"probescript/resolver/internal/names"
	"probescript/resolver/internal/suggest"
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

// warnOfFolding names the functions that the compiler or the linker gave the same code as one of the copies.
func (f *Finder) warnOfFolding(copies []Copy) {
	const most = 8
	for _, c := range copies {
		if len(copies) > most || c.isInlined() || c.IFunc {
			continue
		}
		if sharing := f.sharing(c.Fn); len(sharing) > 1 {
			f.warn("%s were folded into one function, so a call of any of them is an event", suggest.List(sharing))
		}
	}
}

// sharing returns the functions of the source that begin at fn's entry. A mere alias is not one: it is not mangled,
// and has no definition in the debug information.
func (f *Finder) sharing(fn *image.Func) []string {
	distinct, plain := map[string]bool{}, map[string]bool{}
	for _, s := range f.Image.Symbols() {
		if s.Addr != fn.Entry || !f.Image.IsFunction(s) {
			continue
		}
		if base, _ := names.SplitClone(s.Name); names.IsMangled(base) {
			distinct[names.Source(base)] = true
		} else {
			plain[base] = true
		}
	}
	if data := f.Image.DWARF(); data != nil && len(plain) > 1 {
		var defined []dwarf.DIE
		if fn.DIE.Valid() && fn.ByGCC() { // what gcc folds never had code
			defined = slices.Collect(fn.DIE.Origin().Unit().Root().Children())
		}
		for _, unit := range data.Units() {
			if unit.Language != dwarf.LangAssembly { // an assembler describes every alias
				defined = append(defined, unit.Distinct()...)
			}
		}
		for _, d := range defined {
			if d.Tag() == godwarf.TagSubprogram && plain[d.Name()] && !d.IsDeclaration() && !d.Own(godwarf.AttrInline).Present() {
				distinct[d.Name()] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(distinct))
}
