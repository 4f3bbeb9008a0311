package capture

import (
	"cmp"
	"encoding/binary"
	"fmt"

	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/query/syntax"
	"probescript/resolver/internal/types"
)

// maxStringRounds bounds the search for the end of a C string, and the comparison of two strings. It suffices for the longest wide
// string that can be captured.
const maxStringRounds = MaxBytes/2 + 2

// collectionOf returns the collection that x is, or points to.
func collectionOf(x Operand) (lang.Collection, bool) {
	x = contents(x)
	if c, ok := viewOf(x).(lang.Collection); ok {
		return c, true
	}
	if x.Type.Kind == types.Pointer && x.Type.Lang == types.Go { // as Go indexes a pointer to an array
		c, ok := viewOf(x.Pointee()).(lang.Collection)
		return c, ok
	}
	return lang.Collection{}, false
}

// search returns the first element of a collection for which a test holds. That may add cursors to the loop.
func search(c lang.Collection, test func(l *plan.Loop) plan.Expr) Operand {
	at, inMemory := c.Value.Loc.Address()
	if !inMemory { // as the bits of a vector<bool>: the search then finds the value itself
		var why error
		if at, why = c.Value.Word(); why != nil || c.Value.IsSlice() {
			return lang.Computed(c.Value.Type, nil, cmp.Or[error](c.Value.Loc.Gone(), loc.Unsupported("its items are not in memory")))
		}
	}
	l := counted(c)
	matches := test(&l)
	l.When, l.Rounds = plan.Both(l.When, matches), searchRounds
	if !inMemory {
		return lang.Computed(c.Value.Type, plan.Find{Loop: primed(l), Value: at}, nil)
	}
	return lang.InMemory(c.Value.Type, plan.Find{Loop: primed(l), Value: at})
}

// nth evaluates c[i] for a list or a set.
func nth(c lang.Collection, i number) Operand {
	if i.why != nil {
		return lang.Computed(c.Value.Type, nil, i.why)
	}
	return search(c, func(l *plan.Loop) plan.Expr {
		left := l.Cursor(i.word)
		l.Next[left] = plan.Plus(left, -1)
		if l.When != nil {
			l.Next[left] = plan.If(l.When, l.Next[left], left)
		}
		return plan.Not(left)
	})
}

// lookUp evaluates m[key]. The hash of a key cannot be computed at the hit, so it compares every key.
func (ev Evaluator) lookUp(c lang.Collection, node syntax.Node) (Operand, error) {
	key := contents(*c.Key)
	if key.Type.Kind == types.Int || key.Type.Kind == types.Bool || key.Type.Kind == types.Pointer && !isCString(key.Type) {
		return ev.lookUpWord(c, key, node)
	}
	text, ok := textOf(key)
	if !ok {
		return key, fmt.Errorf("only a key that is an integer, a pointer or a string can be looked up, not %v; capture the whole map", c.Key.Type)
	}
	if literal, ok := node.(syntax.String); ok {
		return ev.found(c, text.why, func(*plan.Loop) plan.Expr { return text.equalsLiteral(string(literal)) }), nil
	}
	x, err := ev.eval(node)
	if err != nil {
		return x, err
	}
	wanted, ok := textOf(x)
	if !ok {
		return x, fmt.Errorf("the keys are strings, and %v is not; write one in quotes", x.Type)
	}
	return ev.found(c, cmp.Or(text.why, wanted.why), func(l *plan.Loop) plan.Expr {
		return text.equals(stringAt{at: l.Cursor(wanted.at), length: l.Cursor(wanted.length)})
	}), nil
}

func (ev Evaluator) lookUpWord(c lang.Collection, key Operand, node syntax.Node) (Operand, error) {
	x, err := ev.keyFor(key.Type, node)
	if err != nil {
		return x, err
	}
	if x = contents(x); x.Type.Kind != types.Int && x.Type.Kind != types.Bool && x.Type.Kind != types.Pointer {
		return x, fmt.Errorf("the keys are of the type %v, and %v cannot be compared with that", c.Key.Type, x.Type)
	}
	own, ownWhy := key.Word()
	wanted, why := x.Word()
	return ev.found(c, cmp.Or(ownWhy, why), func(l *plan.Loop) plan.Expr { return plan.Combine(plan.Eq, own, l.Cursor(wanted)) }), nil
}

// keyFor evaluates the key of a map whose keys are numbers of a type. A string stands for the enumerator of that name.
func (ev Evaluator) keyFor(t *types.Type, node syntax.Node) (Operand, error) {
	wanted, isString := node.(syntax.String)
	if !isString {
		return ev.eval(node)
	}
	for number, name := range t.Enumerators {
		if name == string(wanted) {
			return lang.Computed(t, plan.Bits(plan.Const(number), 0, int(8*t.Size), t.Signed), nil), nil
		}
	}
	if len(t.Enumerators) > 0 {
		return Operand{}, fmt.Errorf("the keys are of the type %v, which has no enumerator %q", t, string(wanted))
	}
	return Operand{}, fmt.Errorf("the keys are of the type %v, and not strings", t)
}

// found is search, unless the keys cannot be compared for a reason.
func (Evaluator) found(c lang.Collection, why error, test func(*plan.Loop) plan.Expr) Operand {
	if why != nil {
		return lang.Computed(c.Value.Type, nil, why)
	}
	return search(c, test)
}

// stringAt is a string in memory, or why that cannot be found.
type stringAt struct {
	at, length plan.Expr
	why        error
}

// textOf returns the string of bytes that x is, if it is one.
func textOf(x Operand) (stringAt, bool) {
	s, ok := sequenceOf(x)
	if !ok || !s.Text || !isByte(s.Elem) {
		return stringAt{}, false
	}
	return measured(s), true
}

// sequenceOf is [elements], also for a slice.
func sequenceOf(x Operand) (lang.Sequence, bool) {
	if x.Slice != nil {
		return *x.Slice, true
	}
	return elements(x)
}

// measured returns where a string lies, and how many units it has.
func measured(s lang.Sequence) stringAt {
	at, inMemory := s.First.Address()
	if why := cmp.Or(s.Why, s.First.Gone()); why != nil || !inMemory {
		return stringAt{why: cmp.Or[error](why, loc.Unsupported("the string is not in memory here"))}
	}
	if s.UntilNUL || s.Length == nil {
		return stringAt{at: at, length: unitsBeforeNUL(at, s.Elem.Size, s.Length)}
	}
	return stringAt{at: at, length: s.Length}
}

// unitsBeforeNUL counts the units of a size at an address, before the first that is 0, and up to a limit if that is not nil.
func unitsBeforeNUL(start plan.Expr, size int64, limit plan.Expr) plan.Expr {
	l := plan.Loop{While: plan.Const(1), Rounds: maxStringRounds}
	at, n := l.Cursor(start), l.Cursor(plan.Const(0))
	l.When, l.Next[at], l.Next[n] = plan.Not(plan.Load{Addr: at, Size: uint8(size)}), plan.Plus(at, size), plan.Plus(n, 1)
	if limit != nil {
		l.When = plan.If(plan.Combine(plan.Eq, n, l.Cursor(limit)), plan.Const(1), l.When)
	}
	return plan.Find{Loop: l, Value: n}
}

// equalsLiteral compares the string with one that is known, and reads no byte past its end.
func (s stringAt) equalsLiteral(literal string) plan.Expr {
	var differences []plan.Expr
	for done := 0; done < len(literal); {
		size := 8
		for size > len(literal)-done {
			size /= 2
		}
		var word [8]byte
		copy(word[:], literal[done:done+size])
		own := plan.Load{Addr: plan.Plus(s.at, int64(done)), Size: uint8(size)}
		differences, done = append(differences, plan.Combine(plan.Xor, own, plan.Const(binary.LittleEndian.Uint64(word[:])))), done+size
	}
	return plan.Both(plan.Combine(plan.Eq, s.length, plan.Const(len(literal))), plan.Not(anyOf(differences)))
}

// anyOf joins words with Or, as a tree that is no deeper than it must be.
func anyOf(words []plan.Expr) plan.Expr {
	switch len(words) {
	case 0:
		return plan.Const(0)
	case 1:
		return words[0]
	}
	return plan.Combine(plan.Or, anyOf(words[:len(words)/2]), anyOf(words[len(words)/2:]))
}

// equals compares two strings, by words while 8 bytes are left and then by bytes.
func (s stringAt) equals(other stringAt) plan.Expr {
	l := plan.Loop{While: plan.Const(1), Rounds: maxStringRounds}
	x, y, left := l.Cursor(s.at), l.Cursor(other.at), l.Cursor(s.length)
	differ := func(size uint8) plan.Expr {
		return plan.Combine(plan.Ne, plan.Load{Addr: x, Size: size}, plan.Load{Addr: y, Size: size})
	}
	isTail := plan.Combine(plan.LtU, left, plan.Const(8))
	step := plan.If(isTail, plan.Const(1), plan.Const(8))
	l.When = plan.If(left, plan.If(isTail, differ(1), differ(8)), plan.Const(1))
	l.Next[x], l.Next[y], l.Next[left] = plan.Combine(plan.Add, x, step), plan.Combine(plan.Add, y, step), plan.Combine(plan.Sub, left, step)
	return plan.Both(plan.Combine(plan.Eq, s.length, other.length), plan.Find{Loop: l, Value: plan.Not(left)})
}

// length evaluates $len(x).
func (ev Evaluator) length(x Operand) (Operand, error) {
	size := types.Integer(8, false)
	if c, ok := collectionOf(x); ok {
		return lang.Computed(size, lengthOf(c), nil), nil
	}
	if p, ok := viewOf(referent(x)).(lang.Pointer); ok && p.Length != nil {
		return lang.Computed(size, p.Length, nil), nil
	}
	s, ok := sequenceOf(x)
	if ok && s.Text && isTextUnit(s.Elem) {
		text := measured(s)
		return lang.Computed(size, text.length, text.why), nil
	}
	switch view := viewOf(contents(x)).(type) {
	case lang.Absent:
		return lang.Computed(size, nil, view.Why), nil
	case lang.Tuple:
		return lang.Computed(size, plan.Const(len(view.Items)), nil), nil
	}
	if !ok || s.Length == nil && s.Why == nil {
		return x, fmt.Errorf("%v has no length; a container, an array or a string has", x.Type)
	}
	ev.relyOn(s)
	return lang.Computed(size, s.Length, s.Why), nil
}

// lengthOf returns the length that a collection keeps, or else counts its elements.
func lengthOf(c lang.Collection) plan.Expr {
	switch {
	case c.Length != nil && c.First != nil:
		return plan.If(plan.Combine(plan.LtU, c.First, c.Length), c.First, c.Length)
	case c.Length != nil:
		return c.Length
	}
	l := counted(c)
	n := l.Cursor(plan.Const(0))
	l.Next[n] = plan.Plus(n, 1)
	if l.When != nil {
		l.Next[n] = plan.If(l.When, l.Next[n], n)
	}
	l.While, l.When, l.Rounds = plan.Const(1), plan.Not(l.While), searchRounds
	return plan.Find{Loop: primed(l), Value: n}
}
