package sites

import (
	godwarf "debug/dwarf"
	"regexp"
	"slices"
	"strings"

	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/target/image"
)

// Copy is one copy of a function: out of line, cloned or inlined.
type Copy struct {
	Fn *image.Func
	// Scope is the inlined call, or else Fn's own DIE.
	Scope dwarf.DIE
	// GoCall is the inlined call in a stripped Go program, where Scope is not Valid.
	GoCall *image.GoCall
	// Name is the name that matched the spec.
	Name string
	// IFunc says that Fn is not the function, but the resolver that chooses it.
	IFunc bool
}

func (c Copy) isInlined() bool { return c.Scope != c.Fn.DIE || c.GoCall != nil }

func (c Copy) declared() Line {
	if c.GoCall != nil {
		return Line{c.GoCall.File(), c.GoCall.FirstLine}
	}
	return Line{c.Scope.DeclFile(), c.Scope.DeclLine()}
}

// isSplitPart reports whether the copy is only the rest of a function whose beginning lies elsewhere.
//
// Heuristic: partial inlining. gcc splits a function after a cheap early test, inlines the head, and moves the rest to
// f.part.N. It may then inline that part again, and describes it as a call of f made at f's own declaration, or at no
// line from within f. A call has already been counted when it gets there, so a part has no entry.
func (c Copy) isSplitPart() bool {
	if !c.isInlined() {
		return names.IsFragment(c.Fn.Symbol)
	}
	column, _ := c.Scope.Own(godwarf.AttrCallColumn).Uint()
	declared, _ := c.Scope.Attr(godwarf.AttrDeclColumn).Uint()
	atOwnName := c.Scope.CallLine() == c.Scope.DeclLine() && column == declared && c.Scope.CallFile() == c.Scope.DeclFile()
	return c.Fn.ByGCC() && (atOwnName || c.Scope.CallLine() == 0 && image.Caller(c.Scope).Origin() == c.Scope.Origin())
}

// isReinlinedPart reports whether the copy is a split part that gcc inlined back into the function itself.
func (c Copy) isReinlinedPart() bool {
	return c.isInlined() && image.Caller(c.Scope) == c.Fn.DIE && c.Fn.DIE.Origin() == c.Scope.Origin() && c.isSplitPart()
}

// isWrapper reports whether the copy only forwards calls to another copy.
//
// Heuristic: forwarding wrappers. Go's ABI wrappers (DW_AT_trampoline), C++ deleting destructors (D0) and the
// artificial inline functions of C headers, such as those of _FORTIFY_SOURCE, all have the name of the function that
// they call. To probe both would count each call twice, so we drop the wrapper.
func (c Copy) isWrapper() bool {
	return c.Scope.Own(godwarf.AttrTrampoline).Present() || c.isInlined() && c.Scope.Attr(godwarf.AttrArtificial).Flag() && c.Scope.Origin().Unit().Language.IsC() ||
		!c.isInlined() && strings.HasSuffix(c.Fn.Symbol, "D0Ev") && names.IsMangled(c.Fn.Symbol)
}

func (c Copy) linkageName() string {
	if c.isInlined() {
		return c.Scope.LinkageName()
	}
	return c.Fn.Symbol
}

var ctorDtorVariant = regexp.MustCompile(`[CD][12][EIB]`)

// delegates reports whether the copy calls one of the linked symbols for its body.
//
// Heuristic: constructor and destructor variants. The Itanium C++ ABI (section 5.1.4.3) gives each of these several
// symbols. gcc may make C1 and C2, or D1 and D2, call a unified C4 or D4, and clang makes D1 call D2. We probe only the
// variant that has the body.
func (c Copy) delegates(linked map[string]bool) bool {
	name := c.linkageName()
	for _, at := range ctorDtorVariant.FindAllStringIndex(name, -1) {
		head, tail := name[:at[0]+1], name[at[0]+2:]
		if !c.isInlined() && linked[head+"4"+tail] || !c.Fn.ByGCC() && name[at[0]:at[0]+2] == "D1" && linked[head+"2"+tail] {
			return true
		}
	}
	return false
}

// withoutWrappers drops the copies that only forward calls, unless nothing else is left.
func withoutWrappers(copies []Copy) []Copy {
	linked := map[string]bool{}
	for _, c := range copies {
		linked[c.linkageName()] = true
	}
	if bodies := slices.DeleteFunc(slices.Clone(copies), func(c Copy) bool { return c.isWrapper() || c.delegates(linked) }); len(bodies) > 0 {
		return bodies
	}
	return copies
}

var coroutineResume = regexp.MustCompile(`^_Z.*\.(actor|resume|destroy|cleanup)(\.|$)`)

// isCoroutineResume reports whether the copy resumes or destroys a C++ coroutine.
//
// Heuristic: coroutine splitting. gcc and clang split a coroutine into a ramp, which is what a caller calls, and
// functions with suffixes such as .actor, .resume and .destroy. All have the coroutine's name, but only the ramp's
// entry is a call. An inlined actor of gcc has no linkage name, and is recognized by its frame_ptr parameter.
func (c Copy) isCoroutineResume() bool {
	if c.isInlined() && c.Scope.Attr(godwarf.AttrArtificial).Flag() {
		for child := range c.Scope.Origin().Children() {
			if child.Tag() == godwarf.TagFormalParameter && child.Name() == "frame_ptr" {
				return true
			}
		}
	}
	return coroutineResume.MatchString(c.linkageName())
}
