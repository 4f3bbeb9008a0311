package capture

import (
	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// DynamicTypes is what a Go program's file says of the types in its interfaces.
type DynamicTypes interface {
	// Link turns a runtime address, at the site, into a link address.
	Link(runtime plan.Expr) plan.Expr
	// TypeAt returns the name of the type whose descriptor lies at an address, and the type if DWARF describes it.
	TypeAt(at addr.Link) (string, *types.Type)
}

func isInterface(t *types.Type) bool {
	return t.Lang == types.Go && (t.Tag == "runtime.iface" || t.Tag == "runtime.eface")
}

// What an interface holds is known only at the hit. So the probe captures a guess that serves the common types:
// the first bytes that it points to, and the strings that may begin them.
const (
	guessedBytes   = 64
	guessedStrings = 2
)

// goInterface captures a Go interface as its type's name and its value.
func (b *Builder) goInterface(x Operand, c context) (plan.Shape, error) {
	members := x.Type.Layout().Members
	if len(members) != 2 || b.Dynamic == nil {
		return nil, loc.Unsupported("the layout of %v is not known", x.Type)
	}
	table, tableErr := x.Field(members[0]).Word()
	if tableErr != nil {
		return nil, tableErr
	}
	descriptor := table
	if x.Type.Tag == "runtime.iface" {
		size := b.CPU.WordSize
		descriptor = plan.Load{Addr: plan.Plus(table, int64(size)), Size: uint8(size)}
	}
	tag, err := b.Add(plan.Capture{From: c.guard(plan.If(table, b.Dynamic.Link(descriptor), plan.Const(0)))})
	if err != nil {
		return nil, err
	}
	data := x.Field(members[1])
	c.when = plan.Both(c.when, table)
	b.shape(data, c)
	if word, why := data.Word(); why == nil && c.followed < maxFollowed && !b.frozen {
		c = b.guess(word, c)
	}
	frozen, cases := b.freeze(), map[uint64]plan.Shape{0: plan.Missing{Code: plan.CodeNull, Sentence: "it is a nil interface"}}
	return plan.Choice{Tag: tag, Case: func(tag uint64) plan.Shape {
		if cases[tag] == nil {
			cases[tag] = frozen.held(addr.Link(tag), data, c)
		}
		return cases[tag]
	}}, nil
}

func (b *Builder) guess(data plan.Expr, c context) context {
	at := plan.NonNull{X: data}
	// A small value may end where memory does.
	const page = 4096
	left := plan.Combine(plan.Sub, plan.Const(page), plan.Bits(data, 0, 12, false))
	length := plan.If(plan.Combine(plan.LtU, left, plan.Const(guessedBytes)), left, plan.Const(guessedBytes))
	if source, err := b.Add(plan.Capture{Kind: plan.Bytes, From: c.guard(at), Len: length, Max: guessedBytes, Guess: true}); err == nil {
		c.block = block{source, at, guessedBytes}
	}
	size := int64(b.CPU.WordSize)
	for i := range int64(guessedStrings) {
		word := func(n int64) plan.Expr { return plan.Load{Addr: plan.Plus(at, (2*i+n)*size), Size: uint8(size)} }
		_, _ = b.Add(plan.Capture{Kind: plan.Bytes, From: c.guard(word(0)), Len: word(1), Max: b.Limits.MaxString, Guess: true})
	}
	return c
}

// held returns the shape of an interface that holds a value of the type at an address.
func (b *Builder) held(descriptor addr.Link, data Operand, c context) plan.Shape {
	name, t := b.Dynamic.TypeAt(descriptor)
	if name == "" {
		return plan.Missing{Code: plan.CodeUnsupported, Sentence: "its type was made at run time"}
	}
	b.shapes = 0
	var value plan.Shape = Missing(loc.Unsupported("the debug information does not describe %s", name))
	switch target := Pointee(data); {
	case t == nil:
	case t.Kind == types.Pointer && t.Elem().Kind == types.Struct && name[0] == '*':
		target.Type = t.Elem()
		value = b.shape(target, c)
	case isPointerShaped(t):
		value = b.shape(Operand{Type: t, Loc: data.Loc}, c)
	default:
		target.Type = t
		value = b.shape(target, c)
	}
	return plan.Struct{Fields: []plan.Field{{Name: "type", Shape: plan.Known{Kind: plan.KindString, Text: name}}, {Name: "value", Shape: value}}}
}

// isPointerShaped reports whether an interface holds a value of this type itself, and not a pointer to a copy.
func isPointerShaped(t *types.Type) bool {
	for range types.MaxNesting {
		var sized []types.Member
		for _, m := range t.Layout().Members {
			if m.Type.Size != 0 {
				sized = append(sized, m)
			}
		}
		switch {
		case len(sized) == 1:
			t = sized[0].Type
		case t.Kind == types.Array && t.Count == 1:
			t = t.Elem()
		}
	}
	return t.Kind == types.Pointer
}
