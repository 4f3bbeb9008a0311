package vm

import (
	"math"
	"math/bits"

	lua "github.com/yuin/gopher-lua"
)

// box returns a number whose magnitude is under 2^53 as a value.
func box(f float64) lua.LValue {
	if n := int(f); uint(n) < uint(len(smallNumbers)) && math.Float64bits(float64(n)) == math.Float64bits(f) {
		return smallNumbers[n]
	}
	return lua.LNumber(f)
}

// floatArithmetic is Lua 5.1's own (manual §2.5.1). A result whose magnitude is
// under 2^53 is exact if it and the operands are integers of that size.
func floatArithmetic(op int, x, y float64) float64 {
	switch op {
	case lua.OP_ADD:
		return x + y
	case lua.OP_SUB:
		return x - y
	case lua.OP_MUL:
		return x * y
	case lua.OP_DIV:
		return x / y
	case lua.OP_MOD:
		if a, b := int64(x), int64(y); float64(a) == x && float64(b) == y && b != 0 {
			rest := a % b
			if rest != 0 && rest^b < 0 {
				rest += b
			}
			return float64(rest)
		}
		return x - float64(math.Floor(x/y)*y) // the conversion forbids a fused multiply
	case lua.OP_POW:
		return math.Pow(x, y)
	}
	return -x
}

// arithmetic applies an opcode to two numbers; OP_UNM ignores the second. The
// result is exact when they and it are integers of magnitude under 2^64.
func arithmetic(op int, x, y lua.LValue) lua.LValue {
	a, aOK := toInteger(x)
	b, bOK := toInteger(y)
	if aOK && bOK {
		// Doubles give a zero its sign, so only a sum or a remainder yields one here.
		if c, ok := integerArithmetic(op, a, b); ok && (c.magnitude != 0 || op == lua.OP_ADD || op == lua.OP_SUB || op == lua.OP_MOD) {
			return c.value()
		}
		if op == lua.OP_DIV && a.magnitude >= two53 && b.magnitude != 0 {
			return quotient(a, b)
		}
	}
	f, _ := ToFloat(x)
	g, _ := ToFloat(y)
	return Float(floatArithmetic(op, f, g))
}

// Arithmetic is what an opcode gives for two numbers; OP_UNM ignores the second.
func Arithmetic(op int, x, y lua.LValue) lua.LValue { return arithmetic(op, x, y) }

func integerArithmetic(op int, a, b wide) (wide, bool) {
	switch op {
	case lua.OP_ADD:
		return add(a, b)
	case lua.OP_SUB:
		return add(a, wide{b.magnitude, !b.negative})
	case lua.OP_MUL:
		return multiply(a, b)
	case lua.OP_POW:
		return power(a, b)
	case lua.OP_UNM:
		return wide{a.magnitude, !a.negative}, true
	}
	if b.magnitude == 0 {
		return wide{}, false
	}
	rest := a.magnitude % b.magnitude
	if op == lua.OP_DIV {
		return wide{a.magnitude / b.magnitude, a.negative != b.negative}, rest == 0
	}
	if rest != 0 && a.negative != b.negative {
		rest = b.magnitude - rest
	}
	return wide{rest, b.negative}, true
}

func add(a, b wide) (wide, bool) {
	switch {
	case a.negative == b.negative:
		sum, carry := bits.Add64(a.magnitude, b.magnitude, 0)
		return wide{sum, a.negative}, carry == 0
	case a.magnitude >= b.magnitude:
		return wide{a.magnitude - b.magnitude, a.negative}, true
	}
	return wide{b.magnitude - a.magnitude, b.negative}, true
}

func multiply(a, b wide) (wide, bool) {
	high, low := bits.Mul64(a.magnitude, b.magnitude)
	return wide{low, a.negative != b.negative}, high == 0
}

func power(base, exponent wide) (wide, bool) {
	result, ok := wide{magnitude: 1}, !exponent.negative && exponent.magnitude < 64
	for n := uint64(0); ok && n < exponent.magnitude; n++ {
		result, ok = multiply(result, base)
	}
	return result, ok
}

// quotient divides with a remainder. It never rounds past the floor of the true
// quotient, so that math.floor(address / 4096) is exact.
func quotient(a, b wide) lua.LValue {
	whole, rest := a.magnitude/b.magnitude, a.magnitude%b.magnitude
	negative := a.negative != b.negative
	if whole >= two53/2 { // doubles hold no fraction from here up
		if negative {
			whole++
		}
		return wide{whole, negative}.value()
	}
	low, high := float64(whole), float64(whole+1)
	f := low + float64(rest)/float64(b.magnitude)
	if negative {
		return lua.LNumber(-max(f, math.Nextafter(low, high)))
	}
	return lua.LNumber(min(f, math.Nextafter(high, low)))
}

// Less reports whether the number x is less than y, or with orEqual no greater.
func Less(orEqual bool, x, y lua.LValue) bool { return numberLess(orEqual, x, y) }

// numberLess reports whether x < y, or with orEqual x <= y.
func numberLess(orEqual bool, x, y lua.LValue) bool {
	a, aWide := x.(wide)
	b, bWide := y.(wide)
	if aWide && bWide && a.negative == b.negative {
		if a == b {
			return orEqual
		}
		return (a.magnitude < b.magnitude) != a.negative
	}
	f, _ := ToFloat(x)
	g, _ := ToFloat(y)
	if f == g && aWide != bWide { // rounding met a double that is 2^64 or its negative
		if math.Abs(f) == two64 {
			return aWide == (f > 0)
		}
	}
	return f < g || orEqual && f == g
}
