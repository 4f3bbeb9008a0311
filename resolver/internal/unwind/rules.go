package unwind

import (
	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/format/cfi"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/loc"
)

// rules recover a caller's registers from those of its callee (DWARF 5, section 6.4.1).
type rules struct {
	// cfa is the caller's stack pointer, unless that has a rule of its own.
	cfa sum
	// changed are the registers that have a rule. The others are as they were, unless savesNothing.
	changed      []rule
	savesNothing bool
	// returnAddress is the register that then holds the caller's address. signed says that it has an
	// authentication code in its high bits.
	returnAddress arch.Reg
	signed        bool
}

// sum is a register plus an offset, or else the value of expr.
type sum struct {
	reg    arch.Reg
	offset int64
	expr   plan.Expr
}

// rule gives a register's value in the caller. A sum with no expr counts from the CFA.
type rule struct {
	sum
	// saved says that the sum is the address of the value.
	saved bool
}

// linkRegister returns the register in which a call leaves its return address, on a CPU that pushes none.
func linkRegister(c *arch.CPU) arch.Reg {
	row, _ := c.Named("lr")
	return row.Reg
}

// fixedFrame returns the rules of a function whose stack pointer lies size bytes below that at its entry. Where calls
// push nothing, a frame holds the return address in its lowest word, as Go's do.
func fixedFrame(c *arch.CPU, size int64) rules {
	pushed := int64(c.ReturnAddressSize)
	r := rules{cfa: sum{reg: c.SP, offset: size + pushed}, returnAddress: c.PC}
	if pushed > 0 {
		r.changed = []rule{{sum{reg: c.PC, offset: -pushed}, true}}
	} else if r.returnAddress = linkRegister(c); size > 0 {
		r.changed = []rule{{sum{reg: r.returnAddress, offset: -size}, true}}
	}
	return r
}

// compile turns a row's expressions into plans. It is false if the row gives no CFA or no return address.
func compile(c *arch.CPU, row cfi.Row) (rules, bool) {
	r := rules{cfa: sum{reg: row.CFA.Reg, offset: row.CFA.Offset}, returnAddress: row.FDE.ReturnAddress, signed: row.SignedReturn}
	cfa := plan.Plus(plan.Reg(row.CFA.Reg), row.CFA.Offset)
	if row.CFA.Expr != nil {
		cfa = evaluate(c, row.CFA.Expr)
		r.cfa.expr = cfa
	}
	for _, from := range row.Rules {
		to := rule{sum{reg: from.Reg, offset: from.Offset}, from.Kind == cfi.AtOffset || from.Kind == cfi.AtExpression}
		switch from.Kind {
		case cfi.Unspecified, cfi.SameValue:
			continue
		case cfi.Undefined:
			to.expr = plan.Fail(plan.Unset)
		case cfi.InRegister:
			to.expr = plan.Reg(from.Other)
		case cfi.AtExpression, cfi.ValExpression:
			to.expr = evaluate(c, from.Expr, cfa)
		}
		if from.Reg < maxRegisters {
			r.changed = append(r.changed, to)
		}
	}
	_, failed := cfa.(plan.Fail)
	return r, !failed && r.returnAddress < maxRegisters
}

func evaluate(c *arch.CPU, expr []byte, initial ...plan.Expr) plan.Expr {
	e, err := loc.Evaluate(expr, nil, cfiFrame{c}, initial...).Computed(c)
	if err != nil || !plan.Within(e, plan.MaxNodes, plan.MaxDepth) {
		return plan.Fail(plan.Unsupported)
	}
	return e
}

// cfiFrame refuses what an expression of call frame information may not use (DWARF 5, section 6.4.2).
type cfiFrame struct{ cpu *arch.CPU }

var errNotInCFI = loc.Unsupported("call frame information refers to debug information")

func (f cfiFrame) CPU() *arch.CPU                     { return f.cpu }
func (cfiFrame) Address(addr.Link) plan.Expr          { return plan.Fail(plan.Unsupported) }
func (cfiFrame) CFA() (plan.Expr, error)              { return nil, errNotInCFI }
func (cfiFrame) Base() (plan.Expr, error)             { return nil, errNotInCFI }
func (cfiFrame) AtEntry(plan.Expr) (plan.Expr, error) { return nil, errNotInCFI }
func (cfiFrame) Locate(dwarf.DIE) loc.Location        { return loc.Nowhere(errNotInCFI) }
