package sites

import (
	godwarf "debug/dwarf"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/query/spec"
	"probescript/resolver/internal/query/suggest"
	"probescript/resolver/internal/target/image"
)

// Copy is one copy of a function: out of line, cloned or inlined.
type Copy struct {
	Fn *image.Func
	// Scope is the inlined call, or else Fn's own DIE.
	Scope dwarf.DIE
	// Name is the one by which it was found.
	Name string
	// IFunc says that Fn is not the function, but the resolver that chooses it.
	IFunc bool
}

func (c Copy) isInlined() bool { return c.Scope != c.Fn.DIE }

func (c Copy) declared() Line { return Line{c.Scope.DeclFile(), c.Scope.DeclLine()} }

// isFragment reports whether the copy is a part that gcc split off, and perhaps inlined again. Its calls have
// already entered the function.
func (c Copy) isFragment() bool {
	if !c.isInlined() {
		return names.IsFragment(c.Fn.Symbol)
	}
	column, _ := c.Scope.Own(godwarf.AttrCallColumn).Uint()
	declared, _ := c.Scope.Attr(godwarf.AttrDeclColumn).Uint()
	atOwnName := c.Scope.CallLine() == c.Scope.DeclLine() && column == declared && c.Scope.CallFile() == c.Scope.DeclFile()
	return c.Fn.ByGCC() && (atOwnName || c.Scope.CallLine() == 0 && image.Caller(c.Scope).Origin() == c.Scope.Origin())
}

// isRejoined reports whether the copy is a part that gcc split off, and inlined back into the function itself.
func (c Copy) isRejoined() bool {
	return c.isInlined() && image.Caller(c.Scope) == c.Fn.DIE && c.Fn.DIE.Origin() == c.Scope.Origin() && c.isFragment()
}

// isWrapper reports whether the copy only passes calls on to another copy: a Go trampoline, a C++ deleting
// destructor, or the inline that a header puts around a library's function.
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

var structor = regexp.MustCompile(`[CD][12][EIB]`)

// delegates reports whether the copy is a variant of a C++ constructor or destructor that calls another of the
// linked ones for its body: gcc's unified C4 or D4, or clang's base destructor D2 (Itanium C++ ABI, section 5.1.4.3).
func (c Copy) delegates(linked map[string]bool) bool {
	name := c.linkageName()
	for _, at := range structor.FindAllStringIndex(name, -1) {
		head, tail := name[:at[0]+1], name[at[0]+2:]
		if !c.isInlined() && linked[head+"4"+tail] || !c.Fn.ByGCC() && name[at[0]:at[0]+2] == "D1" && linked[head+"2"+tail] {
			return true
		}
	}
	return false
}

// matches keeps the copies that fit a query best.
type matches struct {
	best   names.Fit
	copies []Copy
	seen   map[copyKey]bool
}

type copyKey struct {
	entry addr.Link
	call  dwarf.DIE
}

func (m *matches) add(fit names.Fit, c Copy) {
	if fit > m.best {
		m.best, m.copies, m.seen = fit, nil, map[copyKey]bool{}
	}
	key := copyKey{entry: c.Fn.Entry}
	if c.isInlined() {
		key.call = c.Scope
	}
	if fit == m.best && !m.seen[key] {
		m.copies, m.seen[key] = append(m.copies, c), true
	}
}

// Copies returns the copies of the functions that a spec names. An exact name beats a glob.
func (f *Finder) Copies(s spec.Spec) ([]Copy, error) {
	copies, _, err := f.bestCopies(s)
	return withoutWrappers(copies), err
}

// bestCopies is Copies with the wrappers, and says how well their names fit.
func (f *Finder) bestCopies(s spec.Spec) ([]Copy, names.Fit, error) {
	q := names.NewQuery(s.Name)
	m := matches{best: names.Glob, seen: map[copyKey]bool{}}
	f.bySymbol(q, s.File, &m)
	if data := f.Image.DWARF(); data != nil {
		// A symbol may be an alias, as malloc is, of a function that DWARF knows and inlines by another name.
		aliased := map[dwarf.DIE]string{}
		others := map[string]bool{}
		for _, c := range m.copies {
			if c.Scope.Valid() && !c.IFunc {
				aliased[c.Scope.Origin()], others[c.Scope.Name()] = c.Name, true
			}
		}
		aliasFit := m.best
		match := func(name string) bool { return others[name] || q.MayFit(name) }
		var found []dwarf.DIE
		if f.Image.Kernel != nil && !s.Name.IsGlob() { // it is large, and its units seldom refer to each other
			others[s.Name.Text()] = true
			found = data.FunctionsNamed(slices.Collect(maps.Keys(others)), match)
		} else {
			found = data.Functions(match)
		}
		type fitting struct {
			name string
			fit  names.Fit
		}
		known := map[dwarf.DIE]fitting{} // by abstract origin, of which a function's inlined calls share one
		for _, d := range found {
			if f.Err() != nil {
				break
			}
			key := d
			if d.Tag() == godwarf.TagInlinedSubroutine {
				key = d.Own(godwarf.AttrAbstractOrigin).Ref()
			}
			if _, ok := known[key]; !ok {
				name := image.SourceName(d)
				known[key] = fitting{name, q.Fit(name, d.LinkageName())}
			}
			name, fit := known[key].name, known[key].fit
			if alias, ok := aliased[d.Origin()]; ok && aliasFit > fit {
				name, fit = alias, aliasFit
			}
			if fit >= m.best && (s.File == "" || isIn(d, s.File)) {
				f.addDIE(d, name, fit, &m)
			}
		}
	}
	if err := f.Err(); err != nil {
		return nil, m.best, err
	}
	if len(m.copies) == 0 {
		return nil, m.best, f.noFunction(s)
	}
	return m.copies, m.best, nil
}

// withoutWrappers leaves out the copies that only pass calls on to others, if there are others.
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

func (f *Finder) addDIE(d dwarf.DIE, name string, fit names.Fit, m *matches) {
	fn := f.Image.FuncOf(d)
	// Several units may each describe the one copy that the linker kept.
	if fn == nil || d != fn.DIE && f.Image.FuncAt(fn.Entry) != fn {
		return
	}
	m.add(fit, Copy{Fn: fn, Scope: d, Name: name})
}

func isIn(d dwarf.DIE, file string) bool {
	return spec.SameFile(file, d.DeclFile()) || spec.SameFile(file, path.Join(d.Origin().Unit().CompDir, d.Origin().Unit().Name))
}

func (f *Finder) bySymbol(q names.Query, file string, m *matches) {
	for _, symbol := range f.Image.Symbols() {
		if !f.Image.IsFunction(symbol) || !q.MayFitSymbol(symbol.Name) {
			continue
		}
		if f.Err() != nil {
			return
		}
		name := names.Source(symbol.Name)
		fit := q.Fit(name, symbol.Name)
		if fit < m.best || fit == names.Glob && symbol.Kind == elffile.Untyped {
			continue
		}
		fn := f.Image.FuncAtSymbol(symbol)
		switch {
		case fn == nil, names.IsFragment(symbol.Name) && !q.Is(symbol.Name):
		case file == "", file == symbol.Version, fn.DIE.Valid() && isIn(fn.DIE, file), !fn.DIE.Valid() && path.Base(file) == symbol.File:
			if names.IsFragment(symbol.Name) {
				name = symbol.Name
			} else if fn.DIE.Valid() && (names.IsMangled(symbol.Name) || fn.IsGo()) {
				name = fn.Name(fn.DIE)
			}
			m.add(fit, Copy{Fn: fn, Scope: fn.DIE, Name: name, IFunc: symbol.Kind == elffile.IFunc})
		}
	}
}

func (f *Finder) noFunction(s spec.Spec) error {
	name := s.Name.Text()
	if s.File != "" {
		anywhere := s
		anywhere.File = ""
		if copies, err := f.Copies(anywhere); err == nil {
			var files []string
			for _, c := range copies {
				files = append(files, c.Scope.DeclFile())
			}
			files = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(files))), func(file string) bool { return file == "" })
			return fmt.Errorf("no function %q is defined in %s%s", name, s.File, suggest.Among("", files))
		}
	}
	var known []string
	for _, symbol := range f.Image.Symbols() {
		if f.Image.IsFunction(symbol) {
			known = append(known, names.Plain(names.Source(symbol.Name)))
		}
	}
	if data := f.Image.DWARF(); data != nil {
		data.Functions(func(name string) bool { known = append(known, name); return false })
	}
	hint := suggest.Nearest(name, known)
	switch {
	case f.Image.Imports(name):
		hint = fmt.Sprintf(`; it calls one in a library, so name that, as in "libc:%s"`, name)
	case f.Image.DWARF() == nil && !f.Image.Has(".symtab"):
		hint = fmt.Sprintf(", which is stripped%s%s", f.Image.LookedFor(nil), hint)
	case f.Image.DWARF() != nil && len(f.Image.DWARF().Missing()) > 0:
		hint = f.Image.LookedFor(nil) + hint
	}
	return fmt.Errorf("no function %q in %s%s", name, f.Image.Path, hint)
}
