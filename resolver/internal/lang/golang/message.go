package golang

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// The text of an error is made from those of the errors and addresses inside it, which form a tree. One walk visits that
// tree (message_walk.go). At each node it looks the type up in a table, which says where the members are that the type's
// printer reads. This file makes the table, and puts the text together from the nodes.

// maxTexts is the most strings that a printer reads of one value.
const maxTexts = 3

// A form is a printer, and where its members lie in one program.
type form struct {
	printer
	// members says how to get each of the printer's.
	members []formMember
	// texts are the offsets of the strings and byte slices, and number is that of an integer of a word, or -1.
	texts  []int64
	number int64
	// inner is the offset of the first of innerCount adjacent interfaces, or of a slice of them if that is innerSlice.
	inner, innerCount int64
	// iface is the type of one of them.
	iface *types.Type
}

const innerSlice = 0xff

type formMember struct {
	kind reflect.Kind // String, Int, Interface or Slice
	// index counts the earlier members of that kind.
	index int
}

// formOf lays a printer over its type, which may be nil if the printer reads nothing. It fails on an unexpected layout.
func formOf(pr printer, t *types.Type, word int64) (f form, ok bool) {
	const maxOffset = 0xfe
	f = form{printer: pr, number: -1}
	if t == nil {
		return f, len(pr.members) == 0
	}
	if t.Kind == types.Pointer {
		t = t.Elem()
	}
	for _, name := range pr.members {
		m, found := t.Field(name)
		if name == itself {
			m, found = types.Member{Type: t}, true
		}
		offset := m.Bit / 8
		if !found || m.Bit < 0 || offset > maxOffset {
			return f, false
		}
		elem := types.VoidType
		if array, ok := m.Type.Field("array"); ok && m.Type.GoKind == reflect.Slice {
			elem = array.Type.Elem()
		}
		switch {
		case (m.Type.GoKind == reflect.String || elem.Size == 1) && len(f.texts) < maxTexts:
			f.members, f.texts = append(f.members, formMember{reflect.String, len(f.texts)}), append(f.texts, offset)
		case m.Type.Kind == types.Int && m.Type.Size == word && f.number < 0:
			f.members, f.number = append(f.members, formMember{kind: reflect.Int}), offset
		case hasMethods(m.Type) && (f.innerCount == 0 || offset == f.inner+2*word*f.innerCount):
			f.members = append(f.members, formMember{reflect.Interface, int(f.innerCount)})
			f.inner, f.innerCount, f.iface = offset-2*word*f.innerCount, f.innerCount+1, m.Type
		case hasMethods(elem) && f.innerCount == 0:
			f.members = append(f.members, formMember{kind: reflect.Slice})
			f.inner, f.innerCount, f.iface = offset, innerSlice, elem
		default:
			return f, false
		}
	}
	return f, true
}

func hasMethods(t *types.Type) bool { return isInterface(t) && t.Tag == "runtime.iface" }

// message makes the text of one expression.
type message struct {
	program Program
	word    int64
	forms   map[TypeID]form
}

// newMessage finds the forms of the printers' types that a program has.
func newMessage(p Program, word int64) message {
	module, m := p.Module(), message{p, word, map[TypeID]form{}}
	for _, owner := range module.visible() {
		for name, pr := range printers {
			for _, at := range owner.Descriptors()[name] {
				c := module.concrete(owner, at)
				if f, ok := formOf(pr, c.t, word); ok {
					for _, id := range c.ids {
						m.forms[id] = f
					}
				}
			}
		}
	}
	return m
}

// interfaceText returns the view of the text of whatever an interface holds.
func interfaceText(p Program, x lang.Operand) lang.View {
	view := goInterface(x)
	d, ok := view.(lang.Dynamic)
	if !ok {
		return view
	}
	data, why := d.Data.Word()
	if why != nil {
		return lang.Absent{Why: why}
	}
	return newMessage(p, int64(x.Type.WordSize)).view(fromInterface(x, func(d lang.Dynamic) plan.Expr { return identify(p, d) }), data)
}

// concreteText returns the view of the text of a value whose own type has a printer, or nil.
func concreteText(p Program, x lang.Operand) lang.View {
	// static is the ID of x's type, which needs no descriptor.
	const static = ^TypeID(0)
	pr, byValue := printers[x.Type.String()]
	if !byValue {
		var byPointer bool
		if pr, byPointer = printers["*"+x.Type.String()]; !byPointer {
			return nil
		}
	}
	if x.Type.Kind == types.Pointer {
		x = x.Pointee()
	}
	word := int64(x.Type.WordSize)
	f, ok := formOf(pr, x.Type, word)
	at, inMemory := x.Loc.Address()
	switch {
	case !ok:
		return unknownLayout(x.Type)
	case x.Type.GoKind == reflect.String:
		return formatted(x, func(text value.Value) value.Value { return pr.print([]value.Value{text}) })
	case !inMemory:
		return lang.Absent{Why: cmp.Or[error](x.Loc.Gone(), loc.Unsupported("it is not in memory here"))}
	}
	m := newMessage(p, word)
	m.forms[static] = f
	return m.view(plan.Const(static), at)
}

// view returns the view of the text of the value with a TypeID at an address.
func (m message) view(id, data plan.Expr) lang.View {
	nodes := lang.Operand{Type: types.VoidType, Loc: loc.Value(data, 64), View: m.walk(id, data)}
	return formatted(nodes, func(list value.Value) value.Value {
		tree := messageTree{m, map[uint64][]node{}}
		for _, item := range list.Items {
			n := decodeNode(item)
			tree.nodes[n.slot] = append(tree.nodes[n.slot], n)
		}
		return tree.text(rootSlot)
	})
}

// ids lists the types that have forms, in order.
func (m message) ids() []TypeID { return slices.Sorted(maps.Keys(m.forms)) }

// messageTree is the nodes of one hit, by the address of their interfaces. Each is used once, so that a cycle ends.
type messageTree struct {
	message
	nodes map[uint64][]node
}

var notReached = value.Reason{Code: value.CodeTruncated, Sentence: "it wraps more errors than were captured; see max_items"}

// text returns the text of the interface at an address.
func (t messageTree) text(slot uint64) value.Value {
	if len(t.nodes[slot]) == 0 {
		return value.Value{Why: notReached}
	}
	n := t.nodes[slot][0]
	t.nodes[slot] = t.nodes[slot][1:]
	f, known := t.forms[n.id]
	if !known {
		name := nameOf(t.program, n.id)
		if name.Kind == value.KindAbsent {
			return name
		}
		return unsupported("the text of " + name.Text + " is made by its own code, which is never called; capture its fields")
	}
	members := make([]value.Value, len(f.members))
	inner := func(i int) value.Value { return t.text(n.firstInner + uint64(i)*2*uint64(t.word)) }
	for i, m := range f.members {
		switch m.kind {
		case reflect.String:
			members[i] = n.texts[m.index]
		case reflect.Int:
			members[i] = n.number
		case reflect.Interface:
			members[i] = inner(m.index)
		default:
			members[i].Kind = value.KindList
			for j := range n.innerCount {
				members[i].Items = append(members[i].Items, inner(j))
			}
		}
	}
	return f.print(members)
}
