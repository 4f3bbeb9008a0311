package golang

import (
	"slices"

	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// goInterface recognizes an interface, which is two words. The first points to the descriptor of the value's type in an
// empty interface (runtime.eface), and to an itab that points to the descriptor in any other (runtime.iface). The second
// holds the value or points to it.
func goInterface(x lang.Operand) lang.View {
	if x.Type.Lang != types.Go || x.Type.Tag != "runtime.iface" && x.Type.Tag != "runtime.eface" {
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
	return lang.Dynamic{
		NonNil: first, Descriptor: descriptor, Data: data,
		Likely: func(at plan.Expr) []lang.View { return likelyContents(x.Type, at) },
		Value:  func(name string, t *types.Type, direct bool) lang.Operand { return heldValue(data, name, t, direct) },
	}
}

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
