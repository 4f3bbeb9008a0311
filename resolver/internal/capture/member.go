package capture

import (
	"fmt"
	"strconv"
	"strings"

	"probescript/resolver/internal/query/suggest"
	"probescript/resolver/internal/query/syntax"
	"probescript/resolver/internal/types"
)

// dotted evaluates a.b as a member, or else as a global.
//
// Heuristic: package-qualified globals. Go's compiler names a global "pkg.name" in the debug information, which parses
// as a member of a variable "pkg". A real member wins, and the global is tried only if that fails.
func (ev Evaluator) dotted(n syntax.Member) (Operand, error) {
	x, err := ev.unary(n.X, func(x Operand) (Operand, error) { return ev.member(x, n.Name) })
	if pkg, ok := n.X.(syntax.Ident); ok && err != nil {
		if global, err := ev.Scope.Variable(string(pkg) + "." + n.Name); err == nil {
			return global, nil
		}
	}
	return x, err
}

// member returns a member of x by name. It looks through pointers, references and smart pointers, so that . and -> are
// the same.
func (ev Evaluator) member(x Operand, name string) (Operand, error) {
	var names []string
	if n, err := strconv.Atoi(name); err == nil && n < len(x.Tuple) {
		return x.Tuple[n], nil
	}
	for range types.MaxNesting {
		if x.Type.Kind == types.Pointer || x.Type.Kind == types.Reference {
			x = x.Pointee()
			continue
		}
		if inner, ok := variantOf(x, name); ok {
			return inner, nil
		}
		if inner, ok := heldBy(x); ok {
			found, err := ev.member(inner, name)
			if _, isOwn := x.Type.Field(name); err == nil || !isOwn {
				return found, err
			}
		}
		for _, v := range x.Type.Layout().Variants {
			names = append(names, v.Name)
		}
		for _, m := range x.Type.Fields() {
			if m.Name == name || x.Type.Lang == types.Rust && m.Name == tupleFieldPrefix+name {
				return x.Field(m), nil
			}
			names = append(names, m.Name)
		}
		if item, ok := numbered(x, name); ok {
			return item, nil
		}
		inner, ok := unwrapPointer(x)
		if !ok {
			inner, ok = enclosed(x)
		}
		if !ok {
			inner, ok = promotedThrough(x, name)
		}
		if !ok {
			break
		}
		x, names = inner, nil
	}
	switch {
	case x.Type.Layout().Incomplete:
		return x, &Unknown{fmt.Sprintf("the debug information only declares %v, so its member %q cannot be found", x.Type, name)}
	case x.Type.Kind != types.Struct:
		return x, &Unknown{fmt.Sprintf("%v has no members, so none named %q; cast it, as in \"((struct s *)p)->%[2]s\"", x.Type, name)}
	}
	return x, &Unknown{fmt.Sprintf("%v has no member %q%s", x.Type, name, suggest.Among(name, names))}
}

// promotedThrough returns the embedded field of a Go struct that has a member of this name, if exactly one does.
//
// Heuristic: embedded fields. Go promotes the fields of an embedded struct, which its compiler describes as a member
// that is named after its type. So a member counts as embedded if its type, or what that points to, is named
// pkg.member.
func promotedThrough(x Operand, name string) (Operand, bool) {
	var found []Operand
	for _, m := range x.Type.Fields() {
		inner := m.Type
		if inner.Kind == types.Pointer {
			inner = inner.Elem()
		}
		if _, ok := inner.Field(name); ok && x.Type.Lang == types.Go && strings.HasSuffix(inner.String(), "."+m.Name) {
			found = append(found, x.Field(m))
		}
	}
	if len(found) != 1 {
		return x, false
	}
	return found[0], true
}
