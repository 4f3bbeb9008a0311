package golang

import (
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// A form is packed into a word, with a byte for each of these. An offset is stored plus one, so that 0 means none.
const (
	numberByte = maxTexts + iota
	innerByte
	innerCountByte
)

func (f form) packed() plan.Const {
	word := (f.number+1)<<(8*numberByte) | f.inner<<(8*innerByte) | f.innerCount<<(8*innerCountByte)
	for i, offset := range f.texts {
		word |= (offset + 1) << (8 * i)
	}
	return plan.Const(word)
}

// A run is some adjacent interfaces that are still to be visited: their address, below their count.
const (
	runAddressBits = 48
	maxRun         = 1<<(64-runAddressBits) - 1
)

// rootSlot stands for the address of the outermost interface, which may have none.
const rootSlot = 0

// The phases of the walk, which takes three rounds for each node.
const (
	classifying plan.Const = iota // look up the form of the node's type
	visiting                      // capture the node, and push the run of its inner interfaces
	advancing                     // take the last interface of the top run
)

// walk returns the collection of the nodes below the value with a TypeID at an address.
//
// Its stack of runs is the cursors that are left over, and forgets its oldest run when it is full. A run is visited from
// its end, and is dropped before its first interface is. So neither a chain nor err = errors.Join(err, next) fills the stack.
func (m message) walk(rootID, rootData plan.Expr) lang.Collection {
	var c lang.Collection
	l := &c.Loop
	zero := plan.Const(0)
	phase, slot, id, data, form := l.Cursor(classifying), l.Cursor(plan.Const(rootSlot)), l.Cursor(rootID), l.Cursor(rootData), l.Cursor(zero)
	var stack []plan.Expr
	for l.Cursors() < plan.MaxCursors {
		stack = append(stack, l.Cursor(zero))
	}
	in := func(p plan.Const) plan.Expr { return plan.Combine(plan.Eq, phase, p) }
	part := func(i int) plan.Expr { return plan.Bits(form, 8*i, 8, false) }
	load := func(offset plan.Expr, more int64) plan.Expr {
		return plan.Load{Addr: plan.Plus(plan.Combine(plan.Add, plan.NonNull{X: data}, offset), more), Size: uint8(m.word)}
	}
	l.While, l.When = plan.If(in(advancing), stack[0], plan.Const(1)), in(visiting)
	l.Next[phase] = plan.If(in(advancing), classifying, plan.Plus(phase, 1))
	l.Next[form] = plan.If(in(classifying), m.lookUp(id, m.ids()), form)

	length := load(part(innerByte), m.word)
	pack := func(at, count plan.Expr) plan.Expr {
		return plan.If(count, plan.Combine(plan.Or, at, plan.Combine(plan.Shl, count, plan.Const(runAddressBits))), zero)
	}
	run := plan.If(plan.Combine(plan.Eq, part(innerCountByte), plan.Const(innerSlice)),
		pack(load(part(innerByte), 0), plan.If(plan.Combine(plan.LeU, length, plan.Const(maxRun)), length, plan.Const(maxRun))),
		pack(plan.Combine(plan.Add, data, part(innerByte)), part(innerCountByte)))

	left := plan.Plus(plan.Bits(stack[0], runAddressBits, 64-runAddressBits, false), -1)
	last := plan.Combine(plan.Add, plan.Bits(stack[0], 0, runAddressBits, false), plan.Combine(plan.Mul, left, plan.Const(2*m.word)))
	nextID, nextData := m.inner(last)
	for cursor, next := range map[plan.Cursor]plan.Expr{slot: last, id: nextID, data: nextData} {
		l.Next[cursor] = plan.If(in(advancing), next, cursor)
	}
	for i, entry := range stack {
		pushed, popped, shortened := run, plan.Expr(zero), plan.Plus(entry, -1<<runAddressBits)
		if i > 0 {
			pushed, shortened = stack[i-1], entry
		}
		if i+1 < len(stack) {
			popped = stack[i+1]
		}
		l.Next[plan.MaxCursors-len(stack)+i] = plan.If(in(advancing), plan.If(left, shortened, popped),
			plan.If(plan.Both(in(visiting), part(innerCountByte)), pushed, entry))
	}

	number := plan.If(part(numberByte), plan.Bits(load(part(numberByte), -1), 0, int(8*m.word), true), zero)
	parts := []lang.Operand{unsigned(slot), unsigned(id), unsigned(run), unsigned(number)}
	for i := range maxTexts {
		first := loc.Memory(plan.If(part(i), load(part(i), -1), zero))
		text := lang.Sequence{First: first, Elem: lang.Byte, Length: plan.If(part(i), load(part(i), m.word-1), zero), Text: true}
		parts = append(parts, lang.Operand{Type: types.VoidType, Loc: first, Slice: &text})
	}
	c.Value = lang.Operand{Type: types.VoidType, Loc: loc.Value(slot, 64), Tuple: parts}
	return c
}

// lookUp returns the packed form of a type among some that are in order, or 0. It is a binary search.
func (m message) lookUp(id plan.Expr, among []TypeID) plan.Expr {
	switch half := len(among) / 2; len(among) {
	case 0:
		return plan.Const(0)
	case 1:
		return plan.If(plan.Combine(plan.Eq, id, plan.Const(among[0])), m.forms[among[0]].packed(), plan.Const(0))
	default:
		return plan.If(plan.Combine(plan.LtU, id, plan.Const(among[half])), m.lookUp(id, among[:half]), m.lookUp(id, among[half:]))
	}
}

// inner returns the TypeID and the data word of an interface inside a node. All of those have methods, and so one layout.
func (m message) inner(at plan.Expr) (id, data plan.Expr) {
	for _, f := range m.forms {
		if f.iface == nil {
			continue
		}
		if d, ok := goInterface(lang.InMemory(f.iface, at)).(lang.Dynamic); ok {
			data, _ = d.Data.Word()
			return identify(m.program, d), data
		}
	}
	return plan.Fail(plan.Unsupported), plan.Const(0)
}

// node is what the walk captured of one interface.
type node struct {
	slot uint64
	id   TypeID
	// firstInner is the address of the first of its innerCount interfaces.
	firstInner uint64
	innerCount int
	number     value.Value
	texts      []value.Value
}

func decodeNode(element value.Value) node {
	parts := element.Items
	run := parts[2].Bits
	return node{parts[0].Bits, TypeID(parts[1].Bits), run & (1<<runAddressBits - 1), int(run >> runAddressBits), parts[3], parts[4:]}
}
