package golang

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// Assert evaluates x.(name). Where x holds another type or is nil, whatever is read of the result is absent. Declared finds
// a type by name, for one that has no descriptor in the file.
func Assert(p Program, x lang.Operand, name string, declared func(name string) (*types.Type, error)) (lang.Operand, error) {
	if !isInterface(x.Type) {
		return x, fmt.Errorf("%v is not a Go interface, so it has no type to assert", x.Type)
	}
	m := p.Module()
	var wanted concrete
	for _, owner := range m.visible() {
		at, err := owner.find(name)
		if err != nil {
			return x, err
		}
		if at != 0 {
			wanted = m.concrete(owner, at)
			break
		}
	}
	t := wanted.t
	described := t != nil
	if !described {
		var err error
		base := strings.TrimLeft(name, "*")
		if t, err = declared(base); err != nil {
			return x, err
		}
		for range len(name) - len(base) {
			t = types.PointerTo(t, x.Type.WordSize)
		}
	}
	switch view := goInterface(x); {
	case isInterface(t):
		return x, fmt.Errorf("%s is an interface; assert a concrete type, which $type names", name)
	case !described:
		return lang.Computed(t, nil, loc.Unsupported("no descriptor of %s was found; the program may never put one in an interface", name)), nil
	default:
		if absent, ok := view.(lang.Absent); ok {
			return lang.Computed(t, nil, absent.Why), nil
		}
		d, _ := view.(lang.Dynamic)
		if _, why := d.Data.Word(); why != nil {
			return lang.Computed(t, nil, why), nil
		}
		return asserted(fromInterface(x, func(d lang.Dynamic) plan.Expr {
			data, _ := d.Data.Word()
			return plan.If(m.holds(identify(p, d), wanted.ids), data, plan.Fail(plan.Absent))
		}), t, wanted.direct), nil
	}
}

var (
	// packageDirectory is what a package's path has before its name.
	packageDirectory = regexp.MustCompile(`[\pL\pN_.~%/-]*/`)
	typeAlias        = regexp.MustCompile(`[\pL\pN_./]+`)
	typeAliases      = map[string]string{"byte": "uint8", "rune": "int32", "any": "interface{}"}
)

// find returns the descriptor of a type, or 0. The name has no spaces. It gives a package by its path, by the last part of
// that, or by its name as %T does.
func (m Module) find(name string) (addr.Link, error) {
	name = typeAlias.ReplaceAllStringFunc(name, func(word string) string {
		if meant, ok := typeAliases[word]; ok {
			return meant
		}
		return word
	})
	plain := strings.NewReplacer(" ", "", "%2e", ".").Replace
	name = plain(name)
	isPrintedSo := func(at addr.Link) bool {
		printed, _, _ := m.TypeAt(at)
		return plain(printed) == name
	}
	exact, short := map[addr.Link]string{}, map[addr.Link]string{}
	for full, descriptors := range m.Descriptors() {
		spelled := plain(full)
		for _, at := range descriptors {
			switch {
			case spelled == name:
				exact[at] = full
			case strings.HasSuffix(spelled, name[strings.LastIndexByte(name, '.')+1:]) && (shorten(spelled) == name || isPrintedSo(at)):
				short[at] = full
			}
		}
	}
	if len(exact) == 0 {
		exact = short
	}
	if len(exact) > 1 {
		return 0, fmt.Errorf("several types are called %s; write the package's path, as in one of %s", name, strings.Join(slices.Sorted(maps.Values(exact)), ", "))
	}
	for at := range exact {
		return at, nil
	}
	return 0, nil
}

// pluginMain is the path that the go command gives to the main package of a plugin that is built from a list of files.
var pluginMain = regexp.MustCompile(`plugin/unnamed-[0-9a-f]+`)

// shorten spells a type with the names of its packages in place of their paths.
func shorten(full string) string {
	return packageDirectory.ReplaceAllString(pluginMain.ReplaceAllString(full, "main"), "")
}

// holds returns the condition that a TypeID is one of some. It faults where that cannot be told.
func (m Module) holds(id plan.Expr, ids []TypeID) plan.Expr {
	matches := plan.Expr(plan.Const(0))
	if m.Plugin != nil && m.Fingerprint == nil {
		matches = plan.If(plan.Combine(plan.Eq, id, plan.Const(foreign)), plan.Fail(plan.Unsupported), matches)
	}
	for _, own := range ids {
		matches = plan.If(plan.Combine(plan.Eq, id, plan.Const(own)), plan.Const(1), matches)
	}
	return matches
}

// asserted locates the value of type t in an interface, given its data word behind the check that it holds one.
func asserted(data plan.Expr, t *types.Type, direct bool) lang.Operand {
	x := lang.InMemory(t, data)
	if direct {
		x = lang.Computed(t, data, nil)
	}
	if isAggregate := t.Kind == types.Struct || t.Kind == types.Array; t.Size == 0 || direct && isAggregate {
		// No capture stands for the whole of such a value, so the check is one of its own.
		x.View = lang.Derived{Parts: []lang.Operand{unsigned(data), x}, Compute: func(parts []value.Value) value.Value {
			if parts[0].Kind == value.KindAbsent {
				return parts[0]
			}
			return parts[1]
		}}
	}
	return x
}
