package resolver

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/format/sdt"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/query/spec"
	"probescript/resolver/internal/sites"
)

// Listed is a function, a tracepoint, or one site of a marker.
type Listed struct {
	Target string
	// Name is the POINT that means it: "f", or "%provider:name".
	Name string
	// File and Line are zero where nothing says.
	File string
	Line int
	// Address is 0 for a function that is only inlined. For an IFUNC it is that of the resolver.
	Address                addr.Link
	Inlined, IFunc, Marker bool
	// Tracepoint says that it is one, whose Name is as in "sched:sched_switch".
	Tracepoint bool
	// Operands are a marker's arguments as its note has them, such as "-4@%edi".
	Operands []string
}

// List returns, by name, the functions or the markers that q.Spec matches. A TARGET alone gives all of both.
func (r *Resolver) List(q Query) (list []Listed, warnings []string, err error) {
	defer r.lockAndCatchSIGBUS(&err)()
	if list, isLive, err := r.listLive(q.Spec); isLive {
		return list, nil, err
	}
	s, whole, err := r.parseListing(q)
	if err != nil {
		return nil, nil, err
	}
	warnings, err = r.eachTarget(s.Target, q.Programs, func(t target) error {
		var found []Listed
		var err error
		switch {
		case whole:
			found, err = t.everything()
		case s.Kind == spec.Marker:
			found, err = t.markers(s)
		case s.Kind == spec.Entry || s.Kind == spec.Return:
			found, err = t.functions(s)
		default:
			err = errors.New(`list takes a function, a glob or a marker; "lines" shows lines, and "vars" the sites of any spec`)
		}
		list = append(list, found...)
		return err
	})
	return list, warnings, err
}

// parseListing parses a spec that may be a TARGET alone. A lone word is one unless a traced program has such a function.
func (r *Resolver) parseListing(q Query) (s spec.Spec, whole bool, err error) {
	if strings.HasSuffix(q.Spec, ":") {
		s, err = spec.Parse(q.Spec + "*")
		return s, s.Name == "*", err
	}
	if s, err = spec.Parse(q.Spec); err != nil || string(s.Name) != q.Spec {
		return s, false, err
	}
	if _, err := r.eachTarget("", q.Programs, func(t target) error { _, err := t.Copies(s); return err }); err == nil {
		return s, false, nil
	}
	isPath := strings.HasPrefix(strings.TrimLeft(q.Spec, "."), "/") // a slash further on may be in a Go function's name
	if _, err := r.targets(s.Name.Text(), q.Programs); errors.Is(err, ErrNoTarget) && !isPath && (s.Name.IsGlob() || len(q.Programs.Executables) > 0) {
		return s, false, nil
	}
	return spec.Spec{Target: s.Name.Text()}, true, nil
}

func (t target) everything() ([]Listed, error) {
	list, err := t.functions(spec.Spec{Name: "*"})
	if notes, damage := sdt.Read(t.Image.File); damage != nil || len(notes) == 0 {
		return list, cmp.Or(damage, err)
	}
	markers, _ := t.markers(spec.Spec{Kind: spec.Marker, Provider: "*", Name: "*"}) // each refusal is a warning too
	return append(list, markers...), nil
}

func (t target) markers(s spec.Spec) ([]Listed, error) {
	anchors, err := t.Find(s)
	list := make([]Listed, len(anchors))
	for i, p := range anchors {
		list[i] = Listed{Target: t.name, Name: p.Marker.String(), File: p.File, Line: p.Line, Address: p.At, Marker: true, Operands: p.Marker.Operands}
	}
	return byName(list), err
}

func (t target) functions(s spec.Spec) ([]Listed, error) {
	copies, err := t.Copies(s)
	if copies = append(t.AsyncCopies(s), copies...); len(copies) == 0 {
		return nil, err
	}
	var list []Listed
	index := map[string]int{}
	for _, c := range append(copies, t.aliases(s, copies)...) {
		inlined := c.Scope != c.Fn.DIE || c.GoCall != nil
		if !inlined && names.IsFragment(c.Fn.Symbol) && c.Name != c.Fn.Symbol {
			continue
		}
		one := Listed{Target: t.name, Name: c.Name, File: c.Scope.DeclFile(), Line: c.Scope.DeclLine(), IFunc: c.IFunc}
		key := fmt.Sprint(one.Name, "\x00", one.File, "\x00", one.Line)
		if one.File == "" && !inlined && !c.Fn.IsInlinedInGo() {
			key += c.Fn.Entry.String()
		}
		i, seen := index[key]
		if !seen {
			i, index[key], list = len(list), len(list), append(list, one)
		}
		if inlined {
			list[i].Inlined = true
		} else if list[i].Address == 0 {
			list[i].Address = c.Fn.Entry
		}
	}
	return byName(list), nil
}

// aliases returns the copies again under each symbol of theirs that a glob matches, since Copies gives each one name.
func (t target) aliases(s spec.Spec, copies []sites.Copy) (others []sites.Copy) {
	if !s.Name.IsGlob() {
		return nil
	}
	entered := map[addr.Link]sites.Copy{}
	for _, c := range copies {
		if c.Scope == c.Fn.DIE && c.GoCall == nil {
			entered[c.Fn.Entry] = c
		}
	}
	for _, symbol := range t.Image.Symbols() {
		c, ok := entered[symbol.Addr]
		if ok && (symbol.Kind == elffile.Func || symbol.Kind == elffile.IFunc) && !names.IsMangled(symbol.Name) && s.Name.Match(symbol.Name) {
			c.Name, c.IFunc = names.Source(symbol.Name), symbol.Kind == elffile.IFunc
			others = append(others, c)
		}
	}
	return others
}

func byName(list []Listed) []Listed {
	slices.SortStableFunc(list, func(a, b Listed) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.File, b.File)) })
	return list
}
