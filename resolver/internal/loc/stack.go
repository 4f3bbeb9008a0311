package loc

import (
	godwarf "debug/dwarf"
	"encoding/binary"
	"fmt"
	"strings"

	"probescript/internal/plan"
)

// entry is a value on the stack. Only the bits of its type are meaningful, and those above may hold anything.
type entry struct {
	e plan.Expr
	// bits is 0 for the generic type, which is as wide as an address.
	bits          int
	signed, float bool
	// masked says that the last operation kept only its low 8, 16 or 32 bits.
	masked bool
}

func (m *machine) width(x entry) int {
	if x.bits == 0 {
		return m.word
	}
	return x.bits
}

func (m *machine) push(e plan.Expr) { m.pushAs(e, entry{}) }

func (m *machine) pushAs(e plan.Expr, like entry) {
	like.e, like.masked = m.bounded(e), false
	m.stack = append(m.stack, like)
}

func (m *machine) bounded(e plan.Expr) plan.Expr {
	if !plan.Within(e, maxNodes, maxNesting) {
		m.fail(Unsupported("its location takes more than %d operations", maxNodes))
		return plan.Const(0)
	}
	return e
}

func (m *machine) pop() entry {
	x := m.pick(0)
	m.stack = m.stack[:max(0, len(m.stack)-1)]
	return x
}

func (m *machine) pick(depth int) entry {
	if depth >= len(m.stack) {
		m.fail(Unsupported("its location is malformed"))
		return entry{e: plan.Const(0)}
	}
	return m.stack[len(m.stack)-1-depth]
}

func (m *machine) extended(x entry, signed bool) plan.Expr {
	if x.float {
		m.fail(Unsupported("its location computes with floating-point numbers"))
	}
	return plan.Bits(x.e, 0, m.width(x), signed)
}

// address returns an entry as an address, with the bits above its type cleared. A register or a load plus a small
// offset is left as it is, so that common addresses stay plain sums.
func (m *machine) address(x entry) plan.Expr {
	base, offset := plan.SplitOffset(x.e)
	switch base.(type) {
	case plan.Reg, plan.Load:
		if offset == int64(int32(offset)) {
			return x.e
		}
	}
	return m.extended(x, false)
}

func (m *machine) shuffle(op byte) bool {
	switch op {
	case opDup:
		m.stack = append(m.stack, m.pick(0))
	case opOver:
		m.stack = append(m.stack, m.pick(1))
	case opPick:
		m.stack = append(m.stack, m.pick(int(m.in.U8())))
	case opDrop:
		m.pop()
	case opSwap:
		top, second := m.pop(), m.pop()
		m.stack = append(m.stack, top, second)
	case opRot:
		top, second, third := m.pop(), m.pop(), m.pop()
		m.stack = append(m.stack, top, third, second)
	default:
		return false
	}
	return true
}

// operation is a binary operation, in its forms for unsigned and for signed operands.
type operation struct {
	unsigned, signed plan.Op
	// genericSigned says how it takes operands of the generic type.
	genericSigned, swapped, compares bool
}

var operations = map[byte]operation{
	0x1a: {unsigned: plan.And, signed: plan.And},
	0x1b: {unsigned: plan.DivU, signed: plan.DivS, genericSigned: true},
	0x1c: {unsigned: plan.Sub, signed: plan.Sub},
	0x1d: {unsigned: plan.ModU, signed: plan.ModS},
	0x1e: {unsigned: plan.Mul, signed: plan.Mul},
	0x21: {unsigned: plan.Or, signed: plan.Or},
	0x22: {unsigned: plan.Add, signed: plan.Add},
	0x24: {unsigned: plan.Shl, signed: plan.Shl},
	0x25: {unsigned: plan.ShrU, signed: plan.ShrU},
	0x26: {unsigned: plan.ShrS, signed: plan.ShrS},
	0x27: {unsigned: plan.Xor, signed: plan.Xor},
	0x29: {unsigned: plan.Eq, signed: plan.Eq, compares: true},
	0x2a: {unsigned: plan.LeU, signed: plan.LeS, genericSigned: true, compares: true, swapped: true},
	0x2b: {unsigned: plan.LtU, signed: plan.LtS, genericSigned: true, compares: true, swapped: true},
	0x2c: {unsigned: plan.LeU, signed: plan.LeS, genericSigned: true, compares: true},
	0x2d: {unsigned: plan.LtU, signed: plan.LtS, genericSigned: true, compares: true},
	0x2e: {unsigned: plan.Ne, signed: plan.Ne, compares: true},
}

func (m *machine) arithmetic(op byte) bool {
	switch op {
	case opPlusUconst:
		x := m.pop()
		m.pushAs(plan.Plus(m.integer(x), int64(m.in.ULEB())), x)
	case opNeg:
		x := m.pop()
		m.pushAs(plan.Combine(plan.Sub, plan.Const(0), m.integer(x)), x)
	case opNot:
		x := m.pop()
		m.pushAs(plan.Combine(plan.Xor, m.integer(x), ^plan.Const(0)), x)
	case opAbs:
		x := m.pop()
		v := m.extended(x, true)
		m.pushAs(plan.If(plan.Combine(plan.LtS, v, plan.Const(0)), plan.Combine(plan.Sub, plan.Const(0), v), v), x)
	default:
		o, ok := operations[op]
		if ok {
			m.binary(o)
		}
		return ok
	}
	return true
}

// integer returns an entry for an operation whose result does not depend on the bits above its type, so it does not
// extend the entry.
func (m *machine) integer(x entry) plan.Expr {
	if x.float {
		return m.extended(x, false)
	}
	return x.e
}

func (m *machine) binary(o operation) {
	y, x := m.pop(), m.pop()
	signed, op := x.signed || x.bits == 0 && o.genericSigned, o.unsigned
	if signed {
		op = o.signed
	}
	var a, b plan.Expr
	switch op {
	case plan.Add, plan.Sub, plan.Mul, plan.And, plan.Or, plan.Xor:
		a, b = m.integer(x), m.integer(y)
	case plan.Shl, plan.ShrU, plan.ShrS:
		a, b = m.extended(x, op == plan.ShrS), m.extended(y, false)
		m.checkShift(op, x, y)
	default:
		a, b = m.extended(x, signed), m.extended(y, signed)
	}
	if o.swapped {
		a, b = b, a
	}
	if o.compares {
		x = entry{}
	}
	m.pushAs(plan.Combine(op, a, b), x)
	mask, _ := b.(plan.Const)
	m.stack[len(m.stack)-1].masked = op == plan.And && (mask == 0xff || mask == 0xffff || mask == 0xffffffff && m.word == 64)
}

// checkShift refuses the shifts that are compilers' mistakes. gcc 12 extracts some bit-fields with negative counts,
// and LLVM 14 shifts a narrow signed value after masking its sign away.
func (m *machine) checkShift(op plan.Op, x, count entry) {
	if n, constant := count.e.(plan.Const); constant && int64(n) < 0 || op == plan.ShrS && x.masked {
		m.fail(OptimizedOut("the compiler's formula for it shifts wrongly"))
	}
}

// typed runs the operations that refer to the unit: its base types and its table of addresses.
func (m *machine) typed(op byte) bool {
	switch op {
	case opAddrx:
		m.linkAddress(m.unit.Addr(m.in.ULEB()))
	case opConstx:
		value, _ := m.unit.Addr(m.in.ULEB())
		m.push(plan.Const(value))
	case opConstType:
		t := m.baseType()
		var word [8]byte
		copy(word[:], m.in.Bytes(uint64(m.in.U8())))
		m.pushAs(plan.Const(binary.LittleEndian.Uint64(word[:])), t)
	case opRegvalType:
		l := Register(m.frame.CPU(), m.register())
		t := m.baseType()
		value, err := l.Word(m.width(t), false)
		m.pushPlus(value, err, 0)
		m.pushAs(m.pop().e, t)
	case opDerefType:
		value := m.load(int(m.in.U8()))
		m.pushAs(value, m.baseType())
	case opConvert:
		x, t := m.pop(), m.baseType()
		if t.float != x.float || t.float && t.bits != x.bits {
			m.fail(Unsupported("its location computes with floating-point numbers"))
		}
		m.pushAs(plan.Bits(x.e, 0, m.width(x), x.signed), t)
	case opReinterpret:
		m.pushAs(m.pop().e, m.baseType())
	case opGNUVariableValue:
		m.in.Skip(uint64(m.unit.ReferenceSize()))
		m.pushPlus(nil, OptimizedOut("the compiler did not keep it here"), 0)
	default:
		return false
	}
	return true
}

// baseType reads the operand that names a type, and returns an entry of that type.
func (m *machine) baseType() entry {
	const float, signed, signedChar = 4, 5, 6
	offset := m.in.ULEB()
	if offset == 0 {
		return entry{}
	}
	t := m.unit.DIEAt(offset)
	size, _ := t.Attr(godwarf.AttrByteSize).Uint()
	encoding, _ := t.Attr(godwarf.AttrEncoding).Uint()
	bits := 8 * size
	if exact, ok := t.Attr(godwarf.AttrBitSize).Uint(); ok {
		bits = exact
	} else if t.Name() == "DW_ATE_unsigned_1" || t.Name() == "DW_ATE_signed_1" { // LLVM's types for a single bit
		bits = 1
	} else if strings.HasPrefix(t.Name(), "DW_ATE_") && !strings.HasSuffix(t.Name(), fmt.Sprint("_", bits)) {
		// LLVM 14 has such widths in what it works out for the counters of rewritten loops, and that is often wrong.
		m.fail(OptimizedOut("the compiler's formula for it has the type %s", t.Name()))
	}
	if bits < 1 || bits > 64 {
		m.fail(Unsupported("its location computes with %d-bit numbers", bits))
		return entry{}
	}
	return entry{bits: int(bits), signed: encoding == signed || encoding == signedChar, float: encoding == float}
}
