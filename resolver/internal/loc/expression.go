package loc

import (
	"cmp"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/wire"
)

// Frame is what an expression needs to know of the instruction at which it is evaluated. Its errors are [Absent].
type Frame interface {
	CPU() *arch.CPU
	// Address returns a link address as the process has it.
	Address(at addr.Link) plan.Expr
	CFA() (plan.Expr, error)
	Base() (plan.Expr, error)
	// AtEntry returns what e was when the function was entered.
	AtEntry(e plan.Expr) (plan.Expr, error)
	// Locate returns where a variable is.
	Locate(variable dwarf.DIE) Location
}

// Threaded is a [Frame] that can find thread-local variables.
type Threaded interface {
	// ThreadLocal returns the address of an offset in the running thread's block for this file.
	ThreadLocal(offset uint64) (plan.Expr, error)
}

// The operations, from DWARF 5, section 7.7.1, and GCC's earlier spellings of some.
const (
	opAddr, opDeref                             = 0x03, 0x06
	opConst1u, opConst8s, opConstu, opConsts    = 0x08, 0x0f, 0x10, 0x11
	opDup, opDrop, opOver, opPick               = 0x12, 0x13, 0x14, 0x15
	opSwap, opRot                               = 0x16, 0x17
	opAbs, opNeg, opNot, opPlusUconst           = 0x19, 0x1f, 0x20, 0x23
	opBra, opSkip                               = 0x28, 0x2f
	opLit0, opReg0, opBreg0                     = 0x30, 0x50, 0x70
	opRegx, opFbreg, opBregx, opPiece           = 0x90, 0x91, 0x92, 0x93
	opDerefSize, opNop                          = 0x94, 0x96
	opFormTLSAddress, opCallFrameCFA            = 0x9b, 0x9c
	opBitPiece, opImplicitValue, opStackValue   = 0x9d, 0x9e, 0x9f
	opImplicitPointer, opAddrx, opConstx        = 0xa0, 0xa1, 0xa2
	opEntryValue, opConstType, opRegvalType     = 0xa3, 0xa4, 0xa5
	opDerefType, opConvert, opReinterpret       = 0xa6, 0xa8, 0xa9
	opGNUPushTLSAddress, opGNUUninit            = 0xe0, 0xf0
	opGNUParameterRef, opGNUVariableValue       = 0xfa, 0xfd
	numberedOps, maxSteps, maxNodes, maxNesting = 32, 2000, 400, 24
)

var gnuSpellings = map[byte]byte{
	0xf2: opImplicitPointer, 0xf3: opEntryValue, 0xf4: opConstType, 0xf5: opRegvalType, 0xf6: opDerefType,
	0xf7: opConvert, 0xf9: opReinterpret, 0xfb: opAddrx, 0xfc: opConstx,
}

// Evaluate turns a DWARF location description (DWARF 5, section 2.6) into a location. The unit may be nil for the
// expressions of call frame information, and the stack starts with initial.
func Evaluate(expr []byte, unit *dwarf.Unit, frame Frame, initial ...plan.Expr) Location {
	return (&evaluation{frame: frame, unit: unit, word: 8 * frame.CPU().WordSize, steps: maxSteps}).run(expr, initial...)
}

// evaluation is what an expression shares with its branches, and with the expressions inside it.
type evaluation struct {
	frame Frame
	unit  *dwarf.Unit
	word  int // bits in an address
	steps int // that are left
	// base and cfa are evaluated once, and not in every round of a loop.
	base, cfa answer
}

// answer caches a result from the Frame.
type answer struct {
	e   plan.Expr
	err error
}

func (a *answer) get(ask func() (plan.Expr, error)) (plan.Expr, error) {
	if a.e == nil && a.err == nil {
		a.e, a.err = ask()
	}
	return a.e, a.err
}

func (ev *evaluation) run(expr []byte, initial ...plan.Expr) Location {
	m := machine{evaluation: ev, in: wire.At("a location expression", expr, 0)}
	for _, e := range initial {
		m.push(e)
	}
	var l Location
	for {
		part := m.simple()
		if !m.in.More() && len(l.Pieces) == 0 {
			return part
		}
		var bits, shift uint64
		switch m.in.U8() {
		case opPiece:
			bits = 8 * m.in.ULEB()
		case opBitPiece:
			bits, shift = m.in.ULEB(), m.in.ULEB()
		default:
			return Nowhere(cmp.Or[error](part.Gone(), Unsupported("its location is malformed")))
		}
		if bits > unbounded/maxSteps || shift > unbounded/maxSteps {
			return Nowhere(Unsupported("its location is malformed"))
		}
		for _, p := range part.Part(int64(shift), int64(bits)).Pieces {
			p.Bits = min(p.Bits, int64(bits))
			l.Pieces = append(l.Pieces, p)
		}
		if !m.in.More() {
			return l
		}
		m.stack, m.err = nil, nil
	}
}

// machine runs an expression on a stack of plan expressions. After an error it goes on decoding, so that the
// pieces after a bad one are still found.
type machine struct {
	*evaluation
	in    wire.Cursor
	stack []entry
	err   error
}

func (m *machine) fail(err error) { m.err = cmp.Or(m.err, err) }

// simple runs up to the next piece or the end, and returns the location so described.
func (m *machine) simple() Location {
	var result *Location
	for m.in.More() {
		ahead := m.in
		op := ahead.U8()
		if standard, ok := gnuSpellings[op]; ok {
			op = standard
		}
		if op == opPiece || op == opBitPiece {
			break
		}
		m.in = ahead
		if m.steps--; m.steps < 0 {
			m.in.Failf("it takes more than %d steps", maxSteps)
		}
		if l, ends := m.final(op); ends {
			result = &l
		} else if result != nil && op != opGNUUninit {
			m.fail(Unsupported("its location is malformed"))
		} else {
			m.step(op)
		}
	}
	if err := m.in.Err(); err != nil {
		m.fail(Unsupported("%v", err))
	}
	switch {
	case m.err != nil:
		return Nowhere(m.err)
	case result != nil:
		return *result
	case len(m.stack) == 0:
		return Nowhere(OptimizedOut("the compiler did not keep it here"))
	}
	return Memory(m.address(m.pop()))
}

// final runs an operation that says what kind of location this is.
func (m *machine) final(op byte) (Location, bool) {
	switch {
	case op >= opReg0 && op < opReg0+numberedOps:
		return Register(m.frame.CPU(), arch.Reg(op-opReg0)), true
	case op == opRegx:
		return Register(m.frame.CPU(), m.register()), true
	case op == opImplicitValue:
		return Constant(m.in.Bytes(m.in.ULEB())), true
	case op == opStackValue:
		top := m.pop()
		if _, constant := top.e.(plan.Const); constant && top.bits == 0 {
			return Value(top.e, 64), true
		}
		return Value(top.e, m.width(top)), true
	case op == opImplicitPointer && m.unit != nil:
		target, offset := m.unit.DIEInSection(m.in.Uint(m.unit.ReferenceSize())), m.in.SLEB()
		frame := m.frame
		pointee := func() Location { return frame.Locate(target).Part(8*offset, unbounded) }
		return Location{Pieces: []Piece{{Bits: int64(m.word), Pointee: pointee}}}, true
	case op == opBra:
		return m.branch()
	}
	return Location{}, false
}

// branch follows DW_OP_bra. On a condition that is known only at the hit, it runs both paths and selects.
func (m *machine) branch() (Location, bool) {
	top, distance := m.pop(), m.in.Int(2)
	cond := m.extended(top, false)
	taken := *m
	taken.stack = append([]entry(nil), m.stack...)
	taken.in.MoveTo(m.in.Pos() + uint64(distance))
	if c, known := cond.(plan.Const); known {
		if c != 0 {
			*m = taken
		}
		return m.simple(), true
	}
	a, b := taken.simple(), m.simple()
	if len(a.Pieces) == 1 && len(b.Pieces) == 1 {
		x, y := a.Pieces[0], b.Pieces[0]
		if x.Addr != nil && y.Addr != nil {
			return Memory(m.bounded(plan.If(cond, x.Addr, y.Addr))), true
		}
		if x.Value != nil && y.Value != nil {
			return Value(m.bounded(plan.If(cond, x.Value, y.Value)), int(min(x.Bits, y.Bits))), true
		}
	}
	return Nowhere(cmp.Or[error](a.Gone(), b.Gone(), Unsupported("its location has branches of two kinds"))), true
}

func (m *machine) register() arch.Reg { return arch.Reg(min(m.in.ULEB(), 999)) }

// step runs an operation on the stack (DWARF 5, section 2.5.1).
func (m *machine) step(op byte) {
	switch {
	case op >= opLit0 && op < opLit0+numberedOps:
		m.push(plan.Const(op - opLit0))
	case op >= opBreg0 && op < opBreg0+numberedOps:
		m.based(arch.Reg(op - opBreg0))
	case op >= opConst1u && op <= opConst8s && op&1 == 0:
		m.push(plan.Const(m.in.Uint(1 << ((op - opConst1u) / 2))))
	case op >= opConst1u && op <= opConst8s:
		m.push(plan.Const(m.in.Int(1 << ((op - opConst1u) / 2))))
	case m.leaf(op), m.shuffle(op), m.arithmetic(op), m.unit != nil && m.typed(op):
	default:
		m.fail(Unsupported("its location uses the DWARF operation %#x", op))
		m.in.Skip(m.in.Left())
	}
}

func (m *machine) based(r arch.Reg) {
	value, err := Register(m.frame.CPU(), r).Computed(m.frame.CPU())
	m.pushPlus(value, err, m.in.SLEB())
}

func (m *machine) pushPlus(e plan.Expr, err error, offset int64) {
	if err != nil {
		m.fail(err)
		e = plan.Const(0)
	}
	m.push(plan.Plus(e, offset))
}

func (m *machine) leaf(op byte) bool {
	switch op {
	case opConstu:
		m.push(plan.Const(m.in.ULEB()))
	case opConsts:
		m.push(plan.Const(m.in.SLEB()))
	case opAddr:
		m.linkAddress(addr.Link(m.in.Uint(m.word/8)), true)
	case opBregx:
		m.based(m.register())
	case opFbreg:
		base, err := m.base.get(m.frame.Base)
		m.pushPlus(base, err, m.in.SLEB())
	case opCallFrameCFA:
		cfa, err := m.cfa.get(m.frame.CFA)
		m.pushPlus(cfa, err, 0)
	case opDeref:
		m.push(load(m.address(m.pop()), m.word/8))
	case opDerefSize:
		m.push(m.load(int(m.in.U8())))
	case opEntryValue:
		inner := m.run(m.in.Bytes(m.in.ULEB()))
		value, err := inner.Computed(m.frame.CPU())
		if err == nil {
			value, err = m.frame.AtEntry(value)
		}
		m.pushPlus(value, err, 0)
		if len(inner.Pieces) == 1 && inner.Pieces[0].Addr != nil && !m.isInteger(value) {
			m.stack[len(m.stack)-1].float = true
		}
	case opSkip:
		distance := m.in.Int(2)
		m.in.MoveTo(m.in.Pos() + uint64(distance))
	case opNop:
	case opGNUUninit:
		m.fail(OptimizedOut("it has no value yet"))
	case opGNUParameterRef:
		m.in.Skip(4)
		m.pushPlus(nil, OptimizedOut("the compiler removed this parameter from the call"), 0)
	case opFormTLSAddress, opGNUPushTLSAddress:
		m.threadLocal()
	default:
		return false
	}
	return true
}

// threadLocal turns an offset in the file's thread-local storage into an address.
func (m *machine) threadLocal() {
	offset, constant := m.address(m.pop()).(plan.Const)
	frame, threaded := m.frame.(Threaded)
	if !constant || !threaded {
		m.pushPlus(nil, Unsupported("it is thread-local"), 0)
		return
	}
	at, err := frame.ThreadLocal(uint64(offset))
	m.pushPlus(at, err, 0)
}

// isInteger is false for a value that comes from a floating-point register.
func (m *machine) isInteger(e plan.Expr) bool {
	return e == nil || !plan.Any(e, func(e plan.Expr) bool {
		r, ok := e.(plan.Reg)
		return ok && !m.frame.CPU().KernelShows(arch.Reg(r))
	})
}

func (m *machine) linkAddress(at addr.Link, found bool) {
	if !found || at == 0 || int64(at)<<(64-m.word) == -1<<(64-m.word) {
		m.fail(OptimizedOut("the linker removed it"))
	}
	m.push(m.frame.Address(at))
}

func (m *machine) load(size int) plan.Expr {
	at := m.address(m.pop())
	if size < 1 || size > 8 {
		m.fail(Unsupported("its location reads %d bytes as one number", size))
		return plan.Const(0)
	}
	return load(at, size)
}
