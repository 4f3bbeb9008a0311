package offload

import (
	"math"
	"math/big"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/plan"
	"probescript/lua/internal/vm"
)

// number is an integer in a word. The word is signed if the interval may be negative.
type number struct {
	expr plan.Expr
	interval
}

// quotient is x / y, which only math.floor makes an integer. y is a constant above 0.
type quotient struct{ x, y number }

// constant returns n as a number. Unless its interval fits, it can only be compared.
func constant(n *big.Int) number {
	return number{plan.Const(new(big.Int).And(n, unsigned.high).Uint64()), interval{n, n}}
}

// exactly returns the exact value of a known number. An infinity gives a number outside the range of a word, and NaN
// gives nil.
func exactly(k known) *big.Rat {
	f, _ := vm.ToFloat(k.LValue)
	if word, ok := vm.ToBits(k.LValue); ok && f >= 0 {
		return new(big.Rat).SetUint64(word)
	}
	if f < 0 && f > -1<<65 { // from 2^53 on, the integer may be more precise than f
		if word, ok := vm.ToBits(vm.Arithmetic(lua.OP_UNM, k.LValue, k.LValue)); ok {
			return new(big.Rat).Neg(new(big.Rat).SetUint64(word))
		}
	}
	return new(big.Rat).SetFloat64(min(max(f, -math.MaxFloat64), math.MaxFloat64))
}

// integer returns a number that has been read, for arithmetic.
func (p *path) integer(v symbol) number {
	switch v := v.(type) {
	case number:
		return v
	case known:
		if r := exactly(v); r != nil && r.IsInt() && constant(r.Num()).fits() {
			f, _ := vm.ToFloat(v.LValue)
			p.signedZero = p.signedZero || f == 0 && math.Signbit(f)
			return constant(r.Num())
		}
		p.refuse("%v is not an integer of 64 bits", v.LValue)
	}
	p.refuse("/ may give a fraction; math.floor(x / y) would not")
	return number{}
}

// operand reads what must be a number.
func (p *path) operand(v symbol) symbol {
	v = p.plain(v)
	switch kind(v) {
	case lua.LTString:
		p.refuse("it computes with a string")
	case lua.LTNumber:
	default:
		p.fail()
	}
	return v
}

func (p *path) arithmetic(op int, left, right symbol) symbol {
	left, right = p.operand(left), p.operand(right)
	if a, ok := left.(known); ok {
		if b, ok := right.(known); ok {
			return known{vm.Arithmetic(op, a.LValue, b.LValue)}
		}
	}
	x, y := p.integer(left), p.integer(right)
	p.signedZero = p.signedZero || op == lua.OP_UNM || op == lua.OP_MUL && (x.mayBeNegative() || y.mayBeNegative())
	switch op {
	case lua.OP_ADD:
		return p.sum(plan.Add, (*big.Int).Add, x, y)
	case lua.OP_SUB:
		return p.sum(plan.Sub, (*big.Int).Sub, x, y)
	case lua.OP_UNM:
		return p.sum(plan.Sub, (*big.Int).Sub, constant(new(big.Int)), x)
	case lua.OP_MUL:
		return p.product(x, y)
	case lua.OP_MOD:
		return p.remainder(x, y)
	case lua.OP_POW:
		p.refuse("it takes a power")
	}
	if _, fixed := y.expr.(plan.Const); !fixed || y.low.Sign() <= 0 {
		p.refuse("it divides by something other than a constant above 0")
	}
	return quotient{x, y}
}

// sum adds or subtracts. A word wraps to the right result wherever that fits in one.
func (p *path) sum(op plan.Op, exact func(z, x, y *big.Int) *big.Int, x, y number) number {
	if !x.combine(y.interval, exact).fits() {
		half := intervalOf(-1<<62+1, 1<<62-1)
		x, y = p.narrow(x, half), p.narrow(y, half)
	}
	return number{p.let(plan.Combine(op, x.expr, y.expr)), x.combine(y.interval, exact)}
}

func (p *path) product(x, y number) number {
	if !x.combine(y.interval, (*big.Int).Mul).fits() {
		if x.magnitude().Cmp(y.magnitude()) < 0 {
			x, y = y, x
		}
		if _, fixed := y.expr.(plan.Const); !fixed {
			y = p.narrow(y, intervalOf(-1<<32, 1<<32))
		}
		most := new(big.Int).Quo(signed.high, greatest(y.magnitude(), big.NewInt(1))).Int64()
		x = p.narrow(x, intervalOf(-most, most))
	}
	return number{p.let(plan.Combine(plan.Mul, x.expr, y.expr)), x.combine(y.interval, (*big.Int).Mul)}
}

// remainder takes the sign of y (manual §2.5.1).
func (p *path) remainder(x, y number) number {
	zero := constant(new(big.Int))
	p.requireNumber(plan.Not(isEqual(y, zero)))
	bounds := interval{least(y.low, zero.low), greatest(y.high, zero.low)}
	if !x.mayBeNegative() && !y.mayBeNegative() {
		return number{p.let(plan.Combine(plan.ModU, x.expr, y.expr)), bounds}
	}
	x, y = p.narrow(x, signed), p.narrow(y, signed)
	rest := p.let(plan.Combine(plan.ModS, x.expr, y.expr))
	otherSign := plan.Both(rest, plan.Combine(plan.LtS, plan.Combine(plan.Xor, rest, y.expr), plan.Const(0)))
	return number{p.let(plan.If(otherSign, plan.Combine(plan.Add, rest, y.expr), rest)), bounds}
}

// floor rounds a quotient down.
func (p *path) floor(q quotient) number {
	bounds := q.x.combine(q.y.interval, (*big.Int).Div)
	if !q.x.mayBeNegative() {
		return number{p.let(plan.Combine(plan.DivU, q.x.expr, q.y.expr)), bounds}
	}
	// For a negative x, floor(x / y) is ^(^x / y).
	sign := p.let(plan.Combine(plan.ShrS, q.x.expr, plan.Const(63)))
	flipped := plan.Combine(plan.DivU, plan.Combine(plan.Xor, q.x.expr, sign), q.y.expr)
	return number{p.let(plan.Combine(plan.Xor, flipped, sign)), bounds}
}

// narrow sends the hits for which n lies outside an interval.
func (p *path) narrow(n number, to interval) number {
	p.requireNumber(plan.Not(plan.Combine(plan.Or, isLess(n, constant(to.low)), isLess(constant(to.high), n))))
	return number{n.expr, interval{greatest(n.low, to.low), least(n.high, to.high)}}
}

// isLess returns 1 where x < y, and otherwise 0.
func isLess(x, y number) plan.Expr {
	switch {
	case x.high.Cmp(y.low) < 0:
		return plan.Const(1)
	case x.low.Cmp(y.high) >= 0:
		return plan.Const(0)
	case x.within(signed) && y.within(signed):
		return plan.Combine(plan.LtS, x.expr, y.expr)
	}
	return plan.If(isNegative(x), plan.Const(1), plan.If(isNegative(y), plan.Const(0), plan.Combine(plan.LtU, x.expr, y.expr)))
}

func isEqual(x, y number) plan.Expr {
	same := plan.Combine(plan.Eq, x.expr, y.expr)
	switch {
	case x.high.Cmp(y.low) < 0 || y.high.Cmp(x.low) < 0:
		return plan.Const(0)
	case x.within(signed) && y.within(signed):
		return same
	}
	return plan.If(plan.Combine(plan.Or, isNegative(x), isNegative(y)), plan.Const(0), same)
}

func isNegative(n number) plan.Expr {
	if !n.mayBeNegative() {
		return plan.Const(0)
	}
	return plan.Combine(plan.LtS, n.expr, plan.Const(0))
}

// bound returns an operand of a comparison as an integer, rounded up or down if it is a constant. NaN is refused.
func (p *path) bound(v symbol, up bool) number {
	p.dependOnNumbers()
	k, ok := v.(known)
	if !ok || exactly(k) == nil {
		return p.integer(v)
	}
	r := exactly(k)
	whole := new(big.Int).Div(r.Num(), r.Denom())
	if up && !r.IsInt() {
		whole.Add(whole, big.NewInt(1))
	}
	return constant(whole)
}

func (p *path) equalNumbers(x, y symbol) bool {
	return p.test(isEqual(p.bound(x, false), p.bound(y, false))) && p.test(isEqual(p.bound(x, true), p.bound(y, true)))
}

func (p *path) lessNumbers(orEqual bool, x, y symbol) bool {
	if a, ok := x.(known); ok {
		if b, ok := y.(known); ok {
			return vm.Less(orEqual, a.LValue, b.LValue)
		}
	}
	if orEqual {
		return !p.test(isLess(p.bound(y, false), p.bound(x, true)))
	}
	return p.test(isLess(p.bound(x, false), p.bound(y, true)))
}
