package agg

import (
	"cmp"
	"math"
	"math/big"
	"math/bits"
	"strconv"

	"probescript/internal/plan"
	"probescript/internal/value"
)

// Number is a 128-bit integer plus a double. Integers go to the first, so that no sum of them is rounded or wraps,
// and all other numbers to the second. The zero Number is 0.
type Number struct {
	high int64
	low  uint64
	real float64
}

// Int returns n as a Number.
func Int(n int64) Number { return Number{high: n >> 63, low: uint64(n)} }

// Uint returns n as a Number.
func Uint(n uint64) Number { return Number{low: n} }

// Int128 returns the integer with these halves, in two's complement.
func Int128(high, low uint64) Number { return Number{high: int64(high), low: low} }

// Real returns the finite f as a Number.
func Real(f float64) Number {
	switch {
	case f != math.Trunc(f) || f < -(1<<63) || f >= 1<<64:
		return Number{real: f}
	case f < 0:
		return Int(int64(f))
	}
	return Uint(uint64(f))
}

// Plus returns n + m.
func (n Number) Plus(m Number) Number {
	low, carry := bits.Add64(n.low, m.low, 0)
	return Number{n.high + m.high + int64(carry), low, n.real + m.real}
}

// Compare returns -1, 0 or 1 as n is less than, equal to or greater than m.
func (n Number) Compare(m Number) int {
	switch {
	case n.real != m.real:
		// Rounding must not make ties, or rows would sort differently from one run to the next.
		if x, y := n.Float(), m.Float(); math.Abs(x-y) > 1e-14*math.Abs(x) || math.IsInf(x+y, 0) || math.IsNaN(x+y) {
			return cmp.Compare(x, y)
		}
		return n.exact().Cmp(m.exact())
	case n.high != m.high:
		return cmp.Compare(n.high, m.high)
	}
	return cmp.Compare(n.low, m.low)
}

func (n Number) negative64() bool { return n.high == -1 && int64(n.low) < 0 }

// Float returns n as a double.
func (n Number) Float() float64 {
	if n.negative64() {
		return float64(int64(n.low)) + n.real
	}
	return float64(n.high)*(1<<64) + float64(n.low) + n.real
}

// Value returns n as an integer if it is one of 64 bits, and otherwise as a double.
func (n Number) Value() value.Value {
	switch {
	case n.real == 0 && n.high == 0:
		return value.Value{Kind: value.KindUint, Bits: n.low}
	case n.real == 0 && n.negative64():
		return value.Value{Kind: value.KindInt, Bits: n.low}
	}
	return value.Value{Kind: value.KindFloat, Bits: math.Float64bits(n.Float())}
}

// String gives all the digits of an integer, and those of a double that Lua would print.
func (n Number) String() string {
	if n.real != 0 {
		return strconv.FormatFloat(n.Float(), 'g', 14, 64)
	}
	return n.whole().String()
}

func (n Number) whole() *big.Int {
	whole := big.NewInt(n.high)
	return whole.Lsh(whole, 64).Add(whole, new(big.Int).SetUint64(n.low))
}

func (n Number) exact() *big.Rat {
	sum := new(big.Rat).SetFloat64(n.real)
	return sum.Add(sum, new(big.Rat).SetInt(n.whole()))
}

// floor returns the greatest int64 that is not above n, or the least there is. n is one value, not a sum.
func (n Number) floor() int64 {
	switch {
	case n.real >= 1<<63 || n.high == 0 && n.low > math.MaxInt64:
		return math.MaxInt64
	case n.real != 0:
		return int64(max(math.Floor(n.real), math.MinInt64))
	}
	return int64(n.low)
}

// logBucket extends plan.LogBucket to signs and fractions. n is one value, not a sum.
func (n Number) logBucket() int32 {
	switch {
	case n.real < 0:
		return -Number{real: -n.real}.logBucket()
	case n.real > 0:
		fraction, power := math.Frexp(n.real)
		return plan.LogOne + int32(power-1)<<plan.LogBits + int32((2*fraction-1)*(1<<plan.LogBits))
	case n.high < 0:
		return -plan.LogBucket(-n.low)
	}
	return plan.LogBucket(n.low)
}
