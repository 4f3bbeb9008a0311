// Package loc says where a value lies at an instruction, and turns DWARF expressions into such locations.
//
// A [Location] is a list of pieces. Each is in memory or in a word that a plan expression computes, or is [Absent] for a
// reason that the user is told.
//
//	location.go    Location, and how to take parts and words of one
//	expression.go  Evaluate, which runs a DWARF location description symbolically
//	stack.go       the arithmetic and the typed values of its stack machine
//	describe.go    a location as text
package loc

import (
	"fmt"
	"math"
	"strings"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/internal/value"
)

// Absent is the error for a value that cannot be read. The probe still works: the value is nil, and why() gives this
// reason.
type Absent value.Reason

func (a Absent) Error() string { return a.Sentence }

// OptimizedOut returns the reason for a value that the compiler did not keep.
func OptimizedOut(format string, args ...any) Absent {
	return Absent{value.CodeOptimizedOut, fmt.Sprintf(format, args...)}
}

// Unsupported returns the reason for a value that exists, but is out of reach.
func Unsupported(format string, args ...any) Absent {
	return Absent{value.CodeUnsupported, fmt.Sprintf(format, args...)}
}

// Location is a value's bits, in pieces, from the lowest up.
type Location struct {
	Pieces []Piece
	// Home is the address of the value, if it has one. The pieces may say otherwise, since a parameter is still in its
	// register until the prologue has stored it.
	Home plan.Expr
}

// Piece is some bits of a value. Exactly one of Addr, Value, Pointee and Why is set.
type Piece struct {
	Bits int64
	// Addr is the memory, and Value the word, that holds the bits from its bit Shift up.
	Addr, Value plan.Expr
	Shift       int64
	// Pointee locates what a pointer would point to, had the compiler not removed it.
	Pointee func() Location
	Why     error
}

// unbounded is the size of a piece that is as large as its value.
const unbounded = math.MaxInt64 / 4

// Memory returns the location at an address.
func Memory(at plan.Expr) Location { return Location{[]Piece{{Bits: unbounded, Addr: at}}, at} }

// Value returns the location of the low bits of a word.
func Value(word plan.Expr, bits int) Location {
	return Location{Pieces: []Piece{{Bits: int64(bits), Value: word}}}
}

// Constant returns the location of these bytes.
func Constant(data []byte) Location {
	var l Location
	for ; len(data) > 0; data = data[min(8, len(data)):] {
		var word uint64
		for i, b := range data[:min(8, len(data))] {
			word |= uint64(b) << (8 * i)
		}
		l.Pieces = append(l.Pieces, Piece{Bits: 8 * int64(min(8, len(data))), Value: plan.Const(word)})
	}
	return l
}

// Nowhere returns the location of an absent value.
func Nowhere(why error) Location { return Location{Pieces: []Piece{{Bits: unbounded, Why: why}}} }

// Address returns where the value is read from, if that is one range of memory.
func (l Location) Address() (plan.Expr, bool) {
	if len(l.Pieces) != 1 || l.Pieces[0].Addr == nil || l.Pieces[0].Shift != 0 {
		return nil, false
	}
	return l.Pieces[0].Addr, true
}

// Gone returns the reason if all of the value is absent, and nil if some of it can be read.
func (l Location) Gone() error {
	why := error(OptimizedOut("the compiler did not keep this part of it"))
	for _, p := range l.Pieces {
		if why = p.Why; why == nil {
			break
		}
	}
	return why
}

// Part returns the location of a range of bits, given by its start and its length.
func (l Location) Part(from, bits int64) Location {
	if at, ok := l.Address(); ok && l.Pieces[0].Bits == unbounded && from%8 == 0 {
		return Memory(plan.Plus(at, from/8))
	}
	var part Location
	if l.Home != nil && from%8 == 0 {
		part.Home = plan.Plus(l.Home, from/8)
	}
	for _, p := range l.Pieces {
		if from >= p.Bits {
			from -= p.Bits
			continue
		}
		if bits <= 0 || from < 0 {
			break
		}
		p.Bits, p.Shift = min(p.Bits-from, bits), p.Shift+from
		if p.Addr != nil {
			p.Addr, p.Shift = plan.Plus(p.Addr, p.Shift/8), p.Shift%8
		}
		part.Pieces, from, bits = append(part.Pieces, p), 0, bits-p.Bits
	}
	if bits > 0 {
		part.Pieces = append(part.Pieces, Piece{Bits: bits, Why: OptimizedOut("the compiler did not keep this part of it")})
	}
	return part
}

// Word returns the lowest bits of the value, at most 64, extended to a word.
func (l Location) Word(bits int, signed bool) (plan.Expr, error) {
	if bits < 1 || bits > 64 {
		return nil, Unsupported("it has %d bits", bits)
	}
	var word plan.Expr
	have := 0
	for _, p := range l.Part(0, int64(bits)).Pieces {
		n := int(min(p.Bits, int64(bits-have)))
		part, err := p.word(n)
		if err != nil {
			return nil, err
		}
		if word != nil {
			part = plan.Combine(plan.Or, word, plan.Combine(plan.Shl, part, plan.Const(have)))
		}
		word, have = part, have+n
	}
	return plan.Bits(word, 0, bits, signed), nil
}

func (p Piece) word(bits int) (plan.Expr, error) {
	shift := int(p.Shift)
	switch {
	case p.Why != nil:
		return nil, p.Why
	case p.Pointee != nil:
		return nil, OptimizedOut("the compiler removed this pointer, but kept what it points to")
	case shift+bits > 64:
		return nil, Unsupported("it reaches past the low 64 bits of its register or word")
	case p.Value != nil:
		return plan.Bits(p.Value, shift, bits, false), nil
	}
	return plan.Bits(load(p.Addr, (shift+bits+7)/8), shift, bits, false), nil
}

// load reads exactly size bytes, since the one after them may not be mapped.
func load(at plan.Expr, size int) plan.Expr {
	first := 8
	for first > size {
		first /= 2
	}
	low := plan.Load{Addr: at, Size: uint8(first)}
	if first == size {
		return low
	}
	return plan.Combine(plan.Or, low, plan.Combine(plan.Shl, load(plan.Plus(at, int64(first)), size-first), plan.Const(8*first)))
}

// Map returns the location with each of its expressions passed through change.
func (l Location) Map(change func(plan.Expr) plan.Expr) Location {
	apply := func(e plan.Expr) plan.Expr {
		if e == nil {
			return nil
		}
		return change(e)
	}
	mapped := Location{Home: apply(l.Home)}
	for _, p := range l.Pieces {
		p.Addr, p.Value = apply(p.Addr), apply(p.Value)
		if pointee := p.Pointee; pointee != nil {
			p.Pointee = func() Location { return pointee().Map(change) }
		}
		mapped.Pieces = append(mapped.Pieces, p)
	}
	return mapped
}

// Computed returns the word that an expression leaves: an address, or the contents of a register.
func (l Location) Computed(c *arch.CPU) (plan.Expr, error) {
	if at, ok := l.Address(); ok {
		return at, nil
	}
	if len(l.Pieces) == 1 && l.Pieces[0].Value != nil {
		return l.Pieces[0].Value, nil
	}
	return l.Word(8*c.WordSize, false)
}

// Register returns the location that is a whole register.
func Register(c *arch.CPU, r arch.Reg) Location {
	if row, ok := c.Register(r); !ok || strings.HasPrefix(row.Name, "st") && r < arch.ST0Double { // 80 bits wide
		return Nowhere(Unsupported("it is in %s", c.RegName(r)))
	}
	if c.KernelShows(r) {
		return Value(plan.Reg(r), 8*c.WordSize)
	}
	l := Value(plan.Reg(r), 64)
	l.Pieces = append(l.Pieces, Piece{Bits: unbounded, Why: Unsupported("it is in the upper part of %s", c.RegName(r))})
	return l
}
