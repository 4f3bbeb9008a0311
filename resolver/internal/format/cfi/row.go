package cfi

import (
	"probescript/internal/addr"
	"probescript/internal/arch"
)

// Row is the rules for one range of a function.
type Row struct {
	// Range is the code that the row covers. FDE.Range is the whole function.
	Range addr.Range
	FDE   FDE
	CFA   CFA
	// Rules are those of the registers that have one, by register.
	Rules []Rule
	// SignedReturn says that the return address carries an arm64 authentication code in its high bits.
	SignedReturn bool
}

// CFA is the rule for the canonical frame address: the value of Expr if that is not nil, and otherwise Reg plus Offset.
type CFA struct {
	Reg    arch.Reg
	Offset int64
	Expr   []byte
}

// RuleKind says where the caller's value of a register is.
type RuleKind uint8

// The kinds of rule. An expression starts with the CFA on its stack.
const (
	Unspecified   RuleKind = iota // the ABI decides: a register that a callee saves is unchanged
	Undefined                     // lost; for the return address, this is the outermost frame
	SameValue                     // unchanged
	AtOffset                      // in memory at the CFA plus Offset
	ValOffset                     // it is the CFA plus Offset
	InRegister                    // in register Other
	AtExpression                  // in memory at the value of Expr
	ValExpression                 // it is the value of Expr
)

// Rule says how to recover the caller's value of Reg.
type Rule struct {
	Reg, Other arch.Reg
	Kind       RuleKind
	Offset     int64
	Expr       []byte
}

// Rule returns the rule for a register.
func (r Row) Rule(reg arch.Reg) Rule {
	for _, rule := range r.Rules {
		if rule.Reg == reg {
			return rule
		}
	}
	return Rule{Reg: reg}
}
