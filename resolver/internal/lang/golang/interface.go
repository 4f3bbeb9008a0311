package golang

import (
	"slices"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// The reasons that an interface has no value to show.
var (
	NilInterface = value.Reason{Code: value.CodeNull, Sentence: "it is a nil interface"}
	UnknownType  = value.Reason{Code: value.CodeUnsupported, Sentence: "its type was made at run time, belongs to another module, or is described in a way that is not known"}
)

// goInterface recognizes an interface, which is two words. The first points to the descriptor of the value's type in an
// empty interface (runtime.eface), and to an itab that points to the descriptor in any other (runtime.iface). The second
// holds the value or points to it.
func goInterface(x lang.Operand) lang.View {
	if !isInterface(x.Type) {
		return nil
	}
	members := x.Type.Layout().Members
	if len(members) != 2 {
		return unknownLayout(x.Type)
	}
	first, why := x.Field(members[0]).Word()
	if why != nil {
		return lang.Absent{Why: why}
	}
	descriptor := first
	if x.Type.Tag == "runtime.iface" {
		itab := members[0].Type.Elem()
		fields := itab.Layout().Members
		i := slices.IndexFunc(fields, func(m types.Member) bool { return m.Name == "Type" || m.Name == "_type" })
		if i < 0 {
			return unknownLayout(itab)
		}
		descriptor = plan.Load{Addr: plan.Plus(first, fields[i].Bit/8), Size: uint8(x.Type.WordSize)}
	}
	data := x.Field(members[1])
	d := lang.Dynamic{
		NonNil: first, Descriptor: descriptor, Data: data,
		Likely: func(at plan.Expr) []lang.View { return likelyContents(x.Type, at) },
		Value:  func(name string, t *types.Type, direct bool) lang.Operand { return heldValue(data, name, t, direct) },
	}
	if pointer, why := data.Word(); why == nil && x.Type.String() == "error" {
		d.Chain = func() lang.Collection { return wrappedErrors(x.Type, first, pointer) }
	}
	return d
}

// fromInterface computes a word from the interface x, whose view must be a Dynamic. If a search has found x, as in m["k"], that
// would be repeated for each use of its words. So its result is bound once.
func fromInterface(x lang.Operand, compute func(lang.Dynamic) plan.Expr) plan.Expr {
	from := func(x lang.Operand) plan.Expr {
		d, _ := goInterface(x).(lang.Dynamic)
		return compute(d)
	}
	at, inMemory := x.Loc.Address()
	if !inMemory || !plan.Any(at, func(e plan.Expr) bool { _, isSearch := e.(plan.Find); return isSearch }) {
		return from(x)
	}
	return plan.Once(func(bind func(plan.Expr) plan.Expr) plan.Expr { return from(lang.InMemory(x.Type, bind(at))) })
}

// wrappedErrors returns the chain of errors below the one with an itab and a data word.
//
// Heuristic: wrapped errors. An itab begins with the descriptor of its interface, so any word that points to an itab of
// error can be told at the hit, whatever type holds it. The first such word near the start of a value is taken for the
// error that it wraps. One that lies past the value's end is captured in vain, since the value's type has no member there.
func wrappedErrors(errorType *types.Type, itab, data plan.Expr) lang.Collection {
	const searchedWords = 9 // as far as the Err of net.OpError
	size := int64(errorType.WordSize)
	load := func(at plan.Expr) plan.Expr { return plan.Load{Addr: at, Size: uint8(size)} }
	search := func(in, wanted plan.Expr) plan.Expr {
		found := plan.Expr(plan.Const(0))
		for i := int64(searchedWords - 1); i >= 0; i-- {
			at := plan.Plus(in, i*size)
			found = plan.If(plan.Try{X: plan.Combine(plan.Eq, load(load(at)), wanted), Else: plan.Const(0)}, at, found)
		}
		return found
	}
	var c lang.Collection
	slot, wanted := c.Loop.Cursor(search(data, load(itab))), c.Loop.Cursor(load(itab))
	c.Loop.While, c.Loop.Next[slot] = slot, search(load(plan.Plus(slot, size)), wanted)
	c.Value = lang.InMemory(errorType, slot)
	return c
}

func isInterface(t *types.Type) bool {
	return t.Lang == types.Go && (t.Tag == "runtime.iface" || t.Tag == "runtime.eface")
}

// nameOf returns the name of a type, when an event is decoded.
func nameOf(p Program, id TypeID) value.Value {
	if id == 0 {
		return value.Value{Why: NilInterface}
	}
	p.Lock()
	defer p.Unlock()
	if name, _, _ := p.TypeAt(addr.Link(id)); name != "" {
		return literal(name)
	}
	return value.Value{Why: UnknownType}
}

func unsigned(word plan.Expr) lang.Operand { return lang.Computed(types.Integer(8, false), word, nil) }

func unknownLayout(t *types.Type) lang.View {
	return lang.Absent{Why: loc.Unsupported("the layout of %v is not known", t)}
}

// likelyContents guesses that the value at an address begins with one or two strings. In an error, either string may be
// followed by the error that it wraps, as in fmt.wrapError and fs.PathError.
func likelyContents(iface *types.Type, at plan.Expr) []lang.View {
	const leadingStrings = 2
	size := int64(iface.WordSize)
	word := func(n int64) plan.Expr { return plan.Load{Addr: plan.Plus(at, n*size), Size: uint8(size)} }
	var likely []lang.View
	for i := range int64(leadingStrings) {
		length := plan.Bits(word(2*i+1), 0, int(8*size), true)
		likely = append(likely, lang.Sequence{First: loc.Memory(word(2 * i)), Elem: lang.Byte, Length: length, Text: true})
		if iface.String() == "error" {
			likely = append(likely, goInterface(lang.InMemory(iface, plan.Plus(at, (2*i+2)*size))))
		}
	}
	return likely
}

// heldValue locates the value of type t behind an interface's data word. A pointer to a struct is shown as the struct.
func heldValue(data lang.Operand, name string, t *types.Type, direct bool) lang.Operand {
	target := data.Pointee()
	switch {
	case t.Kind == types.Pointer && t.Elem().Kind == types.Struct && name[0] == '*':
		target.Type = t.Elem()
	case direct:
		return lang.Operand{Type: t, Loc: data.Loc}
	default:
		target.Type = t
	}
	return target
}
