package plan

import "probescript/internal/arch"

// Expr computes a 64-bit word, or a [Fault]. Operands are evaluated from left to right, and the first fault is
// the result. Expressions have no effects, and are comparable: equal trees are equal as Go values and as map keys.
//
// A new kind of node needs this interface's method and an entry in [Examples]. Tests then fail until the interpreter and
// each back end handle it, or refuse it.
type Expr interface {
	// mapOperands returns a copy of the node in which each operand has been passed through change, from left to right.
	// Every walk and rewrite of expressions is built on it.
	mapOperands(change func(Expr) Expr) Expr
}

// Fault is why an expression or a capture has no value.
type Fault uint8

// The faults. They are stored in records, a byte each.
const (
	OK          Fault = iota
	Null              // a pointer on the way was null, or an address lay in the first page
	Unreadable        // no memory could be read there
	Truncated         // the bytes are right, but there were more
	Unsupported       // this back end cannot read it
	Unset             // a slot was empty, or the plan chose not to read
	Undefined         // a division by zero
	Absent            // there is no such thing: a search found nothing, or a value is of another variant
	Unfinished        // a search ran out of rounds
	Damaged           // the links or the count of a data structure do not add up, or it changed while it was read
	Unwound           // the bytes of a Stack are a chain of callers, and no copy
)

// NullPage is the size of the addresses at which a read is Null, without being tried.
const NullPage = 4096

type (
	// Const is itself.
	Const uint64

	// Reg is a register before the instruction runs, zero-extended from the CPU's word; of a vector register, the
	// low 64 bits. The program counter is the instruction's own address, so a global is PC plus a constant and no
	// plan needs a table of load biases. It is Unsupported where the back end cannot see the register.
	Reg arch.Reg

	// Now is the time of the hit, in nanoseconds of CLOCK_MONOTONIC.
	Now struct{}

	// Payload is the address of a tracepoint's record, which is laid out as its format file says. The first 8 bytes, the
	// common fields, may hold anything. The address itself means nothing to a user.
	Payload struct{}

	// Fail is a fault other than OK and Truncated.
	Fail Fault

	// Load is the Size bytes (1, 2, 4 or 8) at Addr, little-endian and zero-extended.
	Load struct {
		Addr Expr
		Size uint8
	}

	// Binary is X Op Y.
	Binary struct {
		Op   Op
		X, Y Expr
	}

	// Extract is Bits bits of X, from bit Shift up, extended to 64. Bits is at least 1, and Shift+Bits at most 64.
	Extract struct {
		X           Expr
		Shift, Bits uint8
		Signed      bool
	}

	// Select is Then if If is not 0, and otherwise Else. A fault in the other arm does not matter.
	Select struct{ If, Then, Else Expr }

	// NonNull is X, or the fault Null if X is 0.
	NonNull struct{ X Expr }

	// Try is X, or Else if X faults.
	Try struct{ X, Else Expr }

	// Saved is the value or the fault that an [Update] stored, or the fault Unset.
	Saved struct {
		Slot  Slot
		Frame Expr
	}
)

// Op is an operation on two 64-bit words. Arithmetic wraps.
type Op uint8

// The operations. Shifts take their count modulo 64. Comparisons give 1 or 0. Signed division rounds toward zero,
// and a division by zero is the fault Undefined.
const (
	Add Op = iota
	Sub
	Mul
	DivU
	DivS
	ModU
	ModS
	And
	Or
	Xor
	Shl
	ShrU
	ShrS
	Eq
	Ne
	LtU
	LtS
	LeU
	LeS
	// NumOps counts the operations.
	NumOps
)

// Apply computes x op y.
func (op Op) Apply(x, y uint64) (uint64, Fault) {
	if y == 0 && op >= DivU && op <= ModS {
		return 0, Undefined
	}
	switch op {
	case Add:
		return x + y, OK
	case Sub:
		return x - y, OK
	case Mul:
		return x * y, OK
	case DivU:
		return x / y, OK
	case DivS:
		return uint64(int64(x) / int64(y)), OK
	case ModU:
		return x % y, OK
	case ModS:
		return uint64(int64(x) % int64(y)), OK
	case And:
		return x & y, OK
	case Or:
		return x | y, OK
	case Xor:
		return x ^ y, OK
	case Shl:
		return x << (y % 64), OK
	case ShrU:
		return x >> (y % 64), OK
	case ShrS:
		return uint64(int64(x) >> (y % 64)), OK
	}
	if op.holds(x, y) {
		return 1, OK
	}
	return 0, OK
}

func (op Op) holds(x, y uint64) bool {
	switch op {
	case Eq:
		return x == y
	case Ne:
		return x != y
	case LtU:
		return x < y
	case LtS:
		return int64(x) < int64(y)
	case LeU:
		return x <= y
	default:
		return int64(x) <= int64(y)
	}
}

// Apply takes the bits out of x.
func (e Extract) Apply(x uint64) uint64 {
	x <<= 64 - e.Shift - e.Bits
	if e.Signed {
		return uint64(int64(x) >> (64 - e.Bits))
	}
	return x >> (64 - e.Bits)
}
