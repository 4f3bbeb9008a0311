package lang

import (
	"cmp"

	"probescript/internal/plan"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// Operand is a value of the traced program: its type and its location.
type Operand struct {
	Type *types.Type
	Loc  loc.Location
	// Bits is the width of a bit-field, and otherwise 0.
	Bits int64
	// Length, if it is set, is the number of elements of a variable-length array.
	Length *Operand
	// Slice is set if the expression itself chose the elements, as buf[:n] and p:string do.
	Slice *Sequence
	// View, if it is set, is what an expression such as x:text or $walk has made of the value, in place of what its type gives.
	View View
	// Raw says that the value is shown as it is laid out, with no view of any library's type in it.
	Raw bool
	// Lock is set if the path to the value led through the lock that protects it.
	Lock *Lock
	// Stale, if it is set, is not 0 while a Sequence on the path to the value is stale.
	Stale plan.Expr
	// Indirect says that a pointer or a reference led to the value, which may therefore be a base of a larger C++ object.
	Indirect bool
	// Tuple is set for the results of a function that has several.
	Tuple []Operand
}

// Lock is a lock of the traced program. HasWriter reads the one at an address, and is not 0 if a thread holds it for writing.
type Lock struct {
	At        plan.Expr
	HasWriter func(at plan.Expr) plan.Expr
}

// Computed returns an operand whose value is a word, and which has no address. If why is set, the operand is absent.
func Computed(t *types.Type, word plan.Expr, why error) Operand {
	if why != nil {
		return Operand{Type: t, Loc: loc.Nowhere(why)}
	}
	return Operand{Type: t, Loc: loc.Value(word, 64)}
}

// InMemory returns the operand at an address.
func InMemory(t *types.Type, at plan.Expr) Operand { return Operand{Type: t, Loc: loc.Memory(at)} }

// IsSlice reports whether the expression itself said how many elements to read.
func (x Operand) IsSlice() bool { return x.Slice != nil || x.View != nil }

// Word returns a scalar operand, extended to 64 bits. The error says why the value is absent.
func (x Operand) Word() (plan.Expr, error) {
	bits := x.Bits
	if bits == 0 {
		bits = 8 * x.Type.Size
	}
	if bits > 64 {
		return nil, loc.Unsupported("%v is wider than 64 bits", x.Type)
	}
	return x.Loc.Word(int(bits), x.Type.Signed)
}

// Pointee returns what the pointer x points to.
func (x Operand) Pointee() Operand {
	if len(x.Loc.Pieces) > 0 && x.Loc.Pieces[0].Pointee != nil {
		return Operand{Type: x.Type.Elem(), Loc: x.Loc.Pieces[0].Pointee(), Indirect: true}
	}
	word, why := x.Word()
	if why != nil {
		return Operand{Type: x.Type.Elem(), Loc: loc.Nowhere(why)}
	}
	return Operand{Type: x.Type.Elem(), Loc: loc.Memory(plan.NonNull{X: word}), Lock: x.Lock, Indirect: true}
}

// Field returns a member of the struct x.
func (x Operand) Field(m types.Member) Operand {
	field := Operand{Type: m.Type, Bits: m.Bits, Lock: x.Lock}
	for _, step := range m.Via {
		x.Loc = virtualBase(x.Loc, step, x.Type.WordSize)
	}
	switch size := 8 * m.Type.Size; {
	case m.Ambiguous:
		field.Loc = loc.Nowhere(loc.Unsupported("several bases have a member %s; cast to the one that you mean", m.Name))
	case m.Bit == types.Unknown:
		field.Loc = loc.Nowhere(loc.Unsupported("its offset is computed in a way that is not known"))
	case m.Bits > 0:
		field.Loc = x.Loc.Part(m.Bit, m.Bits)
	default:
		field.Loc = x.Loc.Part(m.Bit, max(size, 0))
	}
	return field
}

// virtualBase locates a virtual base of an object, by the offset that the object's virtual table holds.
func virtualBase(object loc.Location, step types.Virtual, wordSize int) loc.Location {
	at, inMemory := object.Address()
	if !inMemory {
		return loc.Nowhere(cmp.Or[error](object.Gone(), loc.Unsupported("it lies in a virtual base of an object that is not in memory")))
	}
	at = plan.Plus(at, step.Object)
	offset := plan.Load{Addr: plan.Plus(plan.Load{Addr: at, Size: uint8(wordSize)}, step.Slot), Size: uint8(wordSize)}
	return loc.Memory(plan.Combine(plan.Add, at, plan.Bits(offset, 0, 8*wordSize, true)))
}
