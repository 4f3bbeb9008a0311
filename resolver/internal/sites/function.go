package sites

import (
	godwarf "debug/dwarf"
	"fmt"
	"maps"
	"path"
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

// matches keeps the copies that fit a query best.
type matches struct {
	best   names.Fit
	copies []Copy
	seen   map[copyKey]bool
}

type copyKey struct {
	entry  addr.Link
	call   dwarf.DIE
	goCall *image.GoCall
}

func (m *matches) add(fit names.Fit, c Copy) {
	if fit > m.best {
		m.best, m.copies, m.seen = fit, nil, map[copyKey]bool{}
	}
	key := copyKey{entry: c.Fn.Entry, goCall: c.GoCall}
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

// bestCopies is like Copies, but keeps the wrappers, and also says how well the names fit.
//
// Heuristic: symbol aliases. A library often exports a function under another name than its source gives it, as glibc
// does malloc. DWARF describes the inlined calls under the source's name, so we search for that name too. A piece such as
// f.part.0 is no alias of f, although DWARF gives it that name.
func (f *Finder) bestCopies(s spec.Spec) ([]Copy, names.Fit, error) {
	q := names.NewQuery(s.Name)
	m := matches{best: names.Glob, seen: map[copyKey]bool{}}
	f.bySymbol(q, s.File, &m)
	if s.File == "" {
		f.byInlineTree(q, &m)
	}
	if data := f.Image.DWARF(); data != nil {
		aliased := map[dwarf.DIE]string{}
		others := map[string]bool{}
		for _, c := range m.copies {
			if c.Scope.Valid() && !c.IFunc && !names.IsFragment(c.Name) {
				aliased[c.Scope.Origin()], others[c.Scope.Name()] = c.Name, true
			}
		}
		aliasFit := m.best
		match := func(name string) bool { return others[name] || q.MayFit(name) }
		var found []dwarf.DIE
		if f.Image.Kernel != nil && !s.Name.IsGlob() { // vmlinux is large, and its units seldom refer to each other
			others[s.Name.Text()] = true
			found = data.FunctionsNamed(slices.Collect(maps.Keys(others)), match)
		} else {
			found = data.FunctionsWith(commonWord(q, others), match)
		}
		type fitting struct {
			name string
			fit  names.Fit
		}
		known := map[dwarf.DIE]fitting{} // by abstract origin, which all inlined calls of a function share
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

// commonWord returns the query's GoWord, or "" if one of the aliases lacks it.
func commonWord(q names.Query, aliases map[string]bool) string {
	word := q.GoWord()
	for alias := range aliases {
		if !strings.Contains(alias, word) {
			return ""
		}
	}
	return word
}

// addDIE adds the copy that a DIE describes.
//
// Heuristic: COMDAT duplicates. Each unit that instantiates a template or an inline function describes it, and the
// linker keeps one copy of the code. We accept inlined calls only from the description that the image uses for that
// address, so that none is counted twice.
func (f *Finder) addDIE(d dwarf.DIE, name string, fit names.Fit, m *matches) {
	fn := f.Image.FuncOf(d)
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
	known := f.Image.GoInlined()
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
	return fmt.Errorf("no function %q in %s%s", name, f.Image.Name, hint)
}
