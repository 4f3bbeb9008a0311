package sites

import (
	"fmt"
	"slices"

	"probescript/resolver/internal/format/sdt"
	"probescript/resolver/internal/query/spec"
	"probescript/resolver/internal/query/suggest"
)

func (f *Finder) sdtAnchors(s spec.Spec) ([]Anchor, error) {
	all, err := sdt.Read(f.Image.File)
	if err != nil {
		return nil, err
	}
	var anchors []Anchor
	var known []string
	var refusal error
	for _, m := range all {
		known = append(known, m.String())
		if !s.Provider.Match(m.Provider) || !s.Name.Match(m.Name) {
			continue
		}
		if a, err := f.sdtAnchor(m); err != nil {
			refusal = fmt.Errorf("the note of %v in %s is refused: %w", m, f.Image.Name, err)
			f.Warnings = append(f.Warnings, refusal.Error())
			holder := m.Name
			if fn := f.Image.FuncAt(m.At); fn != nil {
				holder = fn.Name(fn.ScopeAt(m.At))
			}
			f.addUnseen(holder, Line{}, Caveat{LeftOut, refusal.Error()})
		} else if !slices.ContainsFunc(anchors, func(other Anchor) bool { return other.At == a.At && other.Marker.String() == m.String() }) {
			anchors = append(anchors, a)
		}
	}
	name := "%" + s.Provider.Text() + ":" + s.Name.Text()
	switch {
	case len(anchors) > 0:
		return anchors, nil
	case refusal != nil:
		return nil, refusal
	case len(all) == 0:
		return nil, fmt.Errorf("no marker %s in %s, which has no markers at all", name, f.Image.Name)
	}
	return nil, fmt.Errorf("no marker %s in %s%s", name, f.Image.Name, suggest.Among(name, slices.Compact(slices.Sorted(slices.Values(known)))))
}

func (f *Finder) sdtAnchor(m sdt.Marker) (Anchor, error) {
	if in, ok := f.Image.Text.Decode(m.At); !f.Image.Executable(m.At) || !ok || !in.Nop {
		return Anchor{}, fmt.Errorf("it points at %v, which is not a nop in executable memory", m.At)
	}
	if _, err := m.Counter(f.Image.File); err != nil {
		return Anchor{}, err
	}
	fn := f.Image.FuncAt(m.At)
	if fn == nil {
		fn = f.Image.Unnamed(m.At)
	} else if g, err := fn.Graph(); err == nil {
		if _, begins := g.Index(m.At); !begins {
			return Anchor{}, fmt.Errorf("it points at %v, which is inside an instruction", m.At)
		}
	}
	a := atInstruction(fn, m.At)
	if a.Marker, a.Why = &m, "a site of the marker "+m.String(); fn.Symbol == "" && !fn.DIE.Valid() {
		a.Func = m.Name
	}
	return a, nil
}
