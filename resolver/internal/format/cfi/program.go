package cfi

import (
	"cmp"
	"slices"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/resolver/internal/format/wire"
)

// Call frame instructions (DWARF 5, section 7.24). The first three keep an operand in their low six bits.
const (
	opAdvance = 0x40
	opOffset  = 0x80
	opRestore = 0xc0

	opNop               = 0x00
	opSetLoc            = 0x01
	opAdvance1          = 0x02
	opAdvance2          = 0x03
	opAdvance4          = 0x04
	opOffsetExtended    = 0x05
	opRestoreExtended   = 0x06
	opUndefined         = 0x07
	opSameValue         = 0x08
	opRegister          = 0x09
	opRememberState     = 0x0a
	opRestoreState      = 0x0b
	opDefCFA            = 0x0c
	opDefCFARegister    = 0x0d
	opDefCFAOffset      = 0x0e
	opDefCFAExpression  = 0x0f
	opExpression        = 0x10
	opOffsetExtendedSF  = 0x11
	opDefCFASF          = 0x12
	opDefCFAOffsetSF    = 0x13
	opValOffset         = 0x14
	opValOffsetSF       = 0x15
	opValExpression     = 0x16
	opNegateRAState     = 0x2d
	opGNUArgsSize       = 0x2e
	opGNUNegativeOffset = 0x2f
)

const (
	// maxRules and maxRemembered bound what a damaged program can make us allocate.
	maxRules      = 256
	maxRemembered = 1024
	// noCFA is the CFA's register until the program defines one.
	noCFA = ^arch.Reg(0)
)

type machine struct {
	wire.Cursor
	*cie
	row, initial Row
	remembered   []Row
}

// run visits the FDE's rows until visit returns false. A row's Rules last only until the next.
func (f FDE) run(visit func(Row) bool) error {
	s := f.cie.section
	m := machine{Cursor: wire.At(s.name, s.data[:f.cie.end], f.cie.start), cie: f.cie}
	m.row = Row{FDE: f, Range: f.Range, CFA: CFA{Reg: noCFA}}
	for m.More() {
		m.step()
	}
	if m.Err() != nil {
		return s.wrap(m.Err())
	}
	m.initial, m.Cursor = m.snapshot(), wire.At(s.name, s.data[:f.end], f.start)
	for here := &m.row.Range; here.Low < f.Range.High; here.Low = here.High {
		for here.High = here.Low; here.High == here.Low; {
			if here.High = f.Range.High; m.More() {
				here.High = min(m.step(), f.Range.High)
			}
		}
		if here.High < here.Low {
			m.Failf("the program goes back to %v", here.High)
		}
		if m.row.CFA.Reg == noCFA && m.row.CFA.Expr == nil {
			m.Failf("no CFA is defined at %v", here.Low)
		}
		if m.Err() != nil || !visit(m.row) {
			break
		}
	}
	return s.wrap(m.Err())
}

// step runs one instruction, and returns the address that the program has then come to.
func (m *machine) step() addr.Link {
	here := m.row.Range.Low
	op := m.U8()
	switch low := op & 0x3f; {
	case op&0xc0 == opAdvance:
		return here + addr.Link(uint64(low)*m.codeAlign)
	case op&0xc0 == opOffset:
		m.set(Rule{Reg: arch.Reg(low), Kind: AtOffset, Offset: m.unsignedOffset()})
	case op&0xc0 == opRestore:
		m.set(m.initial.Rule(arch.Reg(low)))
	case op == opSetLoc:
		return m.pointer(&m.Cursor, m.pointers)
	case op == opAdvance1 || op == opAdvance2 || op == opAdvance4:
		return here + addr.Link(m.Uint(1<<(op-opAdvance1))*m.codeAlign)
	case !m.defineCFA(op) && !m.defineRule(op):
		m.changeState(op)
	}
	return here
}

func (m *machine) defineCFA(op uint8) bool {
	switch cfa := &m.row.CFA; op {
	case opDefCFA:
		*cfa = CFA{Reg: m.register(), Offset: int64(m.ULEB())}
	case opDefCFASF:
		*cfa = CFA{Reg: m.register(), Offset: m.signedOffset()}
	case opDefCFARegister:
		cfa.Reg, cfa.Expr = m.register(), nil
	case opDefCFAOffset:
		cfa.Offset = int64(m.ULEB())
	case opDefCFAOffsetSF:
		cfa.Offset = m.signedOffset()
	case opDefCFAExpression:
		cfa.Expr = m.expression()
	default:
		return false
	}
	return true
}

func (m *machine) defineRule(op uint8) bool {
	switch op {
	case opOffsetExtended:
		m.set(Rule{Reg: m.register(), Kind: AtOffset, Offset: m.unsignedOffset()})
	case opOffsetExtendedSF:
		m.set(Rule{Reg: m.register(), Kind: AtOffset, Offset: m.signedOffset()})
	case opGNUNegativeOffset:
		m.set(Rule{Reg: m.register(), Kind: AtOffset, Offset: -m.unsignedOffset()})
	case opValOffset:
		m.set(Rule{Reg: m.register(), Kind: ValOffset, Offset: m.unsignedOffset()})
	case opValOffsetSF:
		m.set(Rule{Reg: m.register(), Kind: ValOffset, Offset: m.signedOffset()})
	case opRestoreExtended:
		m.set(m.initial.Rule(m.register()))
	case opUndefined:
		m.set(Rule{Reg: m.register(), Kind: Undefined})
	case opSameValue:
		m.set(Rule{Reg: m.register(), Kind: SameValue})
	case opRegister:
		m.set(Rule{Reg: m.register(), Kind: InRegister, Other: m.register()})
	case opExpression:
		m.set(Rule{Reg: m.register(), Kind: AtExpression, Expr: m.expression()})
	case opValExpression:
		m.set(Rule{Reg: m.register(), Kind: ValExpression, Expr: m.expression()})
	default:
		return false
	}
	return true
}

func (m *machine) changeState(op uint8) {
	switch last := len(m.remembered) - 1; {
	case op == opNop:
	case op == opGNUArgsSize:
		m.ULEB()
	case op == opNegateRAState:
		m.row.SignedReturn = !m.row.SignedReturn
	case op == opRememberState && last+1 < maxRemembered:
		m.remembered = append(m.remembered, m.snapshot())
	case op == opRestoreState && last >= 0:
		m.remembered[last].Range = m.row.Range
		m.row, m.remembered = m.remembered[last], m.remembered[:last]
	case op == opRememberState || op == opRestoreState:
		m.Failf("remembered and restored states do not pair up")
	default:
		m.Failf("call frame instruction %#x is unknown", op)
	}
}

func (m *machine) snapshot() Row {
	row := m.row
	row.Rules = slices.Clone(row.Rules)
	return row
}

func (m *machine) set(rule Rule) {
	rules := m.row.Rules
	i, found := slices.BinarySearchFunc(rules, rule.Reg, func(r Rule, reg arch.Reg) int { return cmp.Compare(r.Reg, reg) })
	if found {
		rules = slices.Delete(rules, i, i+1)
	}
	if rule.Kind != Unspecified {
		rules = slices.Insert(rules, i, rule)
	}
	if m.row.Rules = rules; len(rules) > maxRules {
		m.Failf("more than %d registers have rules", maxRules)
	}
}

func (m *machine) register() arch.Reg    { return register(&m.Cursor) }
func (m *machine) unsignedOffset() int64 { return int64(m.ULEB()) * m.dataAlign }
func (m *machine) signedOffset() int64   { return m.SLEB() * m.dataAlign }
func (m *machine) expression() []byte    { return m.Bytes(m.ULEB()) }

func register(c *wire.Cursor) arch.Reg {
	n := c.ULEB()
	if n >= uint64(noCFA) {
		c.Failf("there is no register %d", n)
	}
	return arch.Reg(n)
}
