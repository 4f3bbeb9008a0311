package offload

import (
	"encoding/binary"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/plan"
)

// maxText is how many bytes of a string the kernel reads.
const maxText = 127

// text is a string.
type text struct {
	// words hold its bytes, and then at least one 0.
	words []plan.Expr
	// length is nil for a thread's name.
	length plan.Expr
	// noNUL says that no byte of it is 0.
	noNUL bool
	// long is nil if the string always fits. Otherwise it is not 0 for a hit at which words has only the first maxText
	// bytes.
	long plan.Expr
	// whole is the capture of the entire string. It is set if the part after maxText bytes could be unreadable.
	whole plan.Capture
	// most is the greatest length that Lua could see.
	most int
}

func (p *path) takeText(f field, shape plan.Text) (t text, fault plan.Var) {
	c := p.captureOf(f, shape.CaptureRef)
	if p.Point.Plan.RecordSize() == plan.MaxRecord {
		p.refuse("e.%s may be cut for lack of room in its event", f.name)
	}
	t.most = c.Max
	if !shape.UntilNUL {
		t.whole = c
	} else {
		if size, ok := c.Len.(plan.Const); !ok || size < plan.Const(c.Max) {
			p.refuse("e.%s is an array whose size varies", f.name)
		}
		c.Kind, c.Len = plan.CString, nil
	}
	cut := c.Max > maxText
	c.Max = min(c.Max, maxText)
	fault = p.take(c)
	t.length, t.noNUL = fault+1, c.Kind == plan.CString
	for i := range plan.Var(plan.TextVars(c.Max)) {
		t.words = append(t.words, fault+2+i)
	}
	if cut {
		t.long = plan.Combine(plan.Eq, fault, plan.Const(plan.Truncated))
	}
	return t, fault
}

// checkArray sends the hit unless all of an array can be read, as its record would need.
func (p *path) checkArray(shape plan.Text) {
	if c := p.Point.Plan.Captures[shape.Capture]; shape.UntilNUL {
		p.requireReadable(plan.Load{Addr: plan.Plus(c.From, int64(c.Max-1)), Size: 1})
	}
}

// checkRest sends the hit unless a long string is sure not to be nil: it reads a byte of each page that it may reach.
func (p *path) checkRest(t text) {
	const smallestPage = 4096
	if t.long == nil || t.whole.From == nil {
		return
	}
	var bytes plan.Expr = plan.Const(0)
	for end := t.whole.Max; end > 0; end -= smallestPage {
		var reach plan.Expr = plan.Const(end + 1) // where a NUL would be
		if size := t.whole.Len; size != nil {
			reach = plan.If(plan.Combine(plan.LtU, size, plan.Const(end)), size, plan.Const(end))
		}
		bytes = plan.Combine(plan.Or, bytes, plan.Load{Addr: plan.Plus(plan.Combine(plan.Add, t.whole.From, reach), -1), Size: 1})
	}
	p.requireReadable(plan.If(t.long, bytes, plan.Const(0)))
}

func isPresent(fault plan.Expr) plan.Expr {
	return plan.Combine(plan.Or, plan.Not(fault), plan.Combine(plan.Eq, fault, plan.Const(plan.Truncated)))
}

// complete sends to Lua the hits at which a string is longer than maxText.
func (p *path) complete(t text) {
	if !p.ending {
		p.checkRest(t)
	}
	if t.long != nil {
		p.require(plan.Not(t.long))
	}
}

// asText returns a string that has been read.
func asText(v symbol) text {
	k, ok := v.(known)
	if !ok {
		return v.(text)
	}
	s := k.String()
	t := text{length: plan.Const(len(s)), noNUL: !strings.Contains(s, "\x00")}
	padded := make([]byte, 8*plan.TextVars(len(s)))
	for copy(padded, s); len(padded) > 0; padded = padded[8:] {
		t.words = append(t.words, plan.Const(binary.LittleEndian.Uint64(padded)))
	}
	return t
}

// pair prepares two strings for a comparison. It keeps only the words that can differ, and the lengths only if they
// matter.
func (p *path) pair(x, y symbol) (a, b text) {
	a, b = asText(x), asText(y)
	words := min(len(a.words), len(b.words))
	a.words, b.words = a.words[:words], b.words[:words]
	if a.noNUL && b.noNUL {
		a.length, b.length = plan.Const(0), plan.Const(0)
	} else if a.length == nil || b.length == nil {
		p.refuse("it compares e.comm with bytes that may hold a 0")
	}
	return a, b
}

// isShort reports whether a string is a constant so short that the first maxText bytes of another decide a comparison.
func isShort(v symbol) bool {
	k, ok := v.(known)
	return ok && len(k.String()) < maxText
}

func (p *path) equalTexts(x, y symbol) bool {
	a, b := p.pair(x, y)
	differs := plan.Combine(plan.Xor, a.length, b.length)
	for i := range a.words {
		differs = plan.Combine(plan.Or, plan.Combine(plan.Xor, a.words[i], b.words[i]), differs)
	}
	if !isShort(x) && !isShort(y) && (a.long != nil || b.long != nil) {
		p.complete(a)
		p.complete(b)
		// Two constants that begin alike give one expression. Lua can tell them apart, so each needs its own test.
		differs = p.let(differs)
	}
	return !p.test(differs)
}

func (p *path) lessTexts(orEqual bool, x, y symbol) bool {
	if a, ok := x.(known); ok {
		if b, ok := y.(known); ok {
			return a.String() < b.String() || orEqual && a == b
		}
	}
	a, b := p.pair(x, y)
	p.checkRest(a)
	p.checkRest(b)
	if !isShort(x) && !isShort(y) {
		p.complete(a)
		p.complete(b)
	}
	// These become the first words that differ.
	var first, second plan.Expr = plan.Const(0), plan.Const(0)
	for i := len(a.words) - 1; i >= 0; i-- {
		same := plan.Combine(plan.Eq, a.words[i], b.words[i])
		first, second = plan.If(same, first, a.words[i]), plan.If(same, second, b.words[i])
	}
	first, second = p.let(first), p.let(second)
	tie := plan.LtU
	if orEqual {
		tie = plan.LeU
	}
	return p.test(plan.If(plan.Combine(plan.Eq, first, second), plan.Combine(tie, a.length, b.length),
		plan.Combine(plan.LtU, reversed(first), reversed(second))))
}

// reversed swaps the bytes of a word, so that words compare in the order of their strings.
func reversed(word plan.Expr) plan.Expr {
	result := plan.Bits(word, 56, 8, false)
	for i := range 7 {
		result = plan.Combine(plan.Or, result, plan.Combine(plan.Shl, plan.Bits(word, 8*i, 8, false), plan.Const(56-8*i)))
	}
	return result
}

func (p *path) length(v symbol) symbol {
	v = p.plain(v)
	if kind(v) != lua.LTString {
		p.fail()
	}
	t := asText(v)
	if t.length == nil {
		p.refuse("it takes the length of e.comm")
	}
	if n, fixed := t.length.(plan.Const); fixed {
		return known{lua.LNumber(n)}
	}
	p.complete(t)
	return number{t.length, intervalOf(0, int64(t.most))}
}
