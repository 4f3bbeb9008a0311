package capture

import (
	"slices"
	"sync"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// DynamicTypes is what a Go program's file says of the types in its interfaces.
type DynamicTypes interface {
	// Locker is held while a type is looked into at a hit, which may be on any goroutine.
	sync.Locker
	// Link turns a runtime address, at the site, into a link address.
	Link(runtime plan.Expr) plan.Expr
	// TypeAt returns the name of the type whose descriptor lies at an address, and the type if DWARF describes it.
	// An interface holds a value of a direct type itself, and not a pointer to a copy.
	TypeAt(at addr.Link) (name string, t *types.Type, direct bool)
}

func isInterface(t *types.Type) bool {
	return t.Lang == types.Go && (t.Tag == "runtime.iface" || t.Tag == "runtime.eface")
}

// What an interface holds is known only at the hit. So the probe captures a guess that serves the common types: the
// first bytes that it points to, the strings that may begin them, and for an error the one that it may wrap after either.
const (
	guessedBytes   = 64
	guessedStrings = 2
	guessedErrors  = 2
)

// goInterface captures a Go interface as its type's name and its value.
func (b *Builder) goInterface(x Operand, c context) (plan.Shape, error) {
	tag, data, c, err := b.guess(x, c)
	if err != nil {
		return nil, err
	}
	frozen, cases := b.freeze(), map[uint64]plan.Shape{0: plan.Missing{Code: value.CodeNull, Sentence: "it is a nil interface"}}
	return plan.Choice{Tag: tag, Case: func(tag uint64) plan.Shape {
		frozen.Dynamic.Lock()
		defer frozen.Dynamic.Unlock()
		if cases[tag] == nil {
			cases[tag] = frozen.held(addr.Link(tag), data, c)
		}
		return cases[tag]
	}}, nil
}

// guess captures the link address of an interface's type, which is 0 for nil, and what its value may need. It returns
// the interface's data word too, and the context in which to decode that.
func (b *Builder) guess(x Operand, c context) (tag plan.CaptureRef, data Operand, inside context, err error) {
	members, size := x.Type.Layout().Members, int64(b.CPU.WordSize)
	if len(members) != 2 || b.Dynamic == nil {
		return tag, data, c, loc.Unsupported("the layout of %v is not known", x.Type)
	}
	table, err := x.Field(members[0]).Word()
	if err != nil {
		return tag, data, c, err
	}
	word := func(at plan.Expr, n int64) plan.Expr {
		return plan.Load{Addr: plan.Plus(at, n*size), Size: uint8(size)}
	}
	descriptor := table
	if x.Type.Tag == "runtime.iface" {
		itab := members[0].Type.Elem().Layout().Members
		i := slices.IndexFunc(itab, func(m types.Member) bool { return m.Name == "Type" || m.Name == "_type" })
		if i < 0 {
			return tag, data, c, loc.Unsupported("the layout of %v is not known", members[0].Type.Elem())
		}
		descriptor = word(table, itab[i].Bit/8/size)
	}
	if tag, err = b.Add(plan.Capture{From: c.guard(plan.If(table, b.Dynamic.Link(descriptor), plan.Const(0)))}); err != nil {
		return tag, data, c, err
	}
	data, c.when = x.Field(members[1]), plan.Both(c.when, table)
	b.shape(data, c)
	pointer, why := data.Word()
	if why != nil || c.followed >= maxFollowed {
		return tag, data, c, nil
	}
	defer func(was bool) { b.guessing = was }(b.guessing)
	b.guessing = true
	at := plan.NonNull{X: pointer}
	if source, err := b.Add(plan.Capture{Kind: plan.Bytes, From: c.guard(at), Len: readable(pointer), Max: guessedBytes}); err == nil {
		c.block = block{source, at, guessedBytes}
	}
	c.wrapped++
	for i := range int64(guessedStrings) {
		length := plan.Bits(word(at, 2*i+1), 0, int(8*size), true)
		_, _ = b.Add(plan.Capture{Kind: plan.Bytes, From: c.guard(word(at, 2*i)), Len: length, Max: b.Limits.MaxString})
		if x.Type.String() == "error" && c.wrapped <= guessedErrors && !c.inList && !b.frozen {
			_, _, _, _ = b.guess(inMemory(x.Type, plan.Plus(at, (2*i+2)*size), nil), c)
		}
	}
	return tag, data, c, nil
}

// readable returns guessedBytes, or less where memory ends before that many bytes from an address.
func readable(at plan.Expr) plan.Expr {
	const page = 4096
	last := plan.Load{Addr: plan.Plus(at, guessedBytes-1), Size: 1}
	left := plan.Combine(plan.Sub, plan.Const(page), plan.Bits(at, 0, 12, false))
	return plan.Try{X: plan.If(last, plan.Const(guessedBytes), plan.Const(guessedBytes)), Else: left}
}

// held returns the shape of an interface that holds a value of the type at an address.
func (b *Builder) held(descriptor addr.Link, data Operand, c context) plan.Shape {
	name, t, direct := b.Dynamic.TypeAt(descriptor)
	if name == "" {
		return plan.Missing{Code: value.CodeUnsupported, Sentence: "its type was made at run time, or is described in a way that is not known"}
	}
	b.shapes = 0
	var shape plan.Shape = Missing(loc.Unsupported("the debug information does not describe %s", name))
	switch target := Pointee(data); {
	case t == nil:
	case t.Kind == types.Pointer && t.Elem().Kind == types.Struct && name[0] == '*':
		target.Type = t.Elem()
		shape = b.shape(target, c)
	case direct:
		shape = b.shape(Operand{Type: t, Loc: data.Loc}, c)
	default:
		target.Type = t
		shape = b.shape(target, c)
	}
	return plan.Struct{Fields: []plan.Field{{Name: "type", Shape: plan.Known{Kind: value.KindString, Text: name}}, {Name: "value", Shape: shape}}}
}
