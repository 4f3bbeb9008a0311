package offload

import (
	"math/big"

	"probescript/internal/plan"
)

// function is a function of the standard library that has no effects.
type function func(p *path, args []symbol) symbol

func library() map[string]map[string]function {
	return map[string]map[string]function{
		"bit": {
			"band": bitwise(plan.And), "bor": bitwise(plan.Or), "bxor": bitwise(plan.Xor),
			"lshift": shift(plan.Shl), "rshift": shift(plan.ShrU),
		},
		"math": {"floor": mathFloor},
	}
}

func (p *path) argument(args []symbol, i int) symbol {
	p.dependOnNumbers()
	if i >= len(args) {
		p.fail()
	}
	return p.operand(args[i])
}

func bitwise(op plan.Op) function {
	return func(p *path, args []symbol) symbol {
		result := number{p.integer(p.argument(args, 0)).expr, unsigned}
		for i := 1; i < len(args); i++ {
			n := p.integer(p.argument(args, i))
			result.expr = p.let(plan.Combine(op, result.expr, n.expr))
			if op == plan.And && !n.mayBeNegative() {
				result.high = least(result.high, n.high)
			}
		}
		return result
	}
}

func shift(op plan.Op) function {
	return func(p *path, args []symbol) symbol {
		x, count := p.integer(p.argument(args, 0)), p.integer(p.argument(args, 1))
		if !count.within(intervalOf(0, 63)) {
			p.refuse("the count of a shift may lie outside 0 to 63")
		}
		result := number{p.let(plan.Combine(op, x.expr, count.expr)), unsigned}
		if op == plan.ShrU {
			result.high = new(big.Int).Rsh(result.high, uint(count.low.Uint64()))
		}
		return result
	}
}

func mathFloor(p *path, args []symbol) symbol {
	x := p.argument(args, 0)
	if q, ok := x.(quotient); ok {
		return p.floor(q)
	}
	return p.integer(x)
}
