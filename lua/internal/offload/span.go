package offload

import (
	"math"
	"math/big"
	"slices"
)

// span is the least and the greatest value of an integer. Its ends are never changed.
type span struct{ low, high *big.Int }

var (
	signed   = spanOf(math.MinInt64, math.MaxInt64)
	unsigned = span{new(big.Int), new(big.Int).SetUint64(math.MaxUint64)}
)

func spanOf(low, high int64) span { return span{big.NewInt(low), big.NewInt(high)} }

// spanOfType is that of an integer of size bytes.
func spanOfType(isSigned bool, size int) span {
	switch {
	case size < 1 || size > 4:
		if isSigned {
			return signed
		}
		return unsigned
	case isSigned:
		return spanOf(-1<<(8*size-1), 1<<(8*size-1)-1)
	}
	return spanOf(0, 1<<(8*size)-1)
}

func (s span) within(outer span) bool {
	return s.low.Cmp(outer.low) >= 0 && s.high.Cmp(outer.high) <= 0
}

// fits reports whether a word can hold the values, as signed or as unsigned.
func (s span) fits() bool { return s.within(signed) || s.within(unsigned) }

func (s span) mayBeNegative() bool { return s.low.Sign() < 0 }

// magnitude is the greatest absolute value.
func (s span) magnitude() *big.Int {
	return greatest(new(big.Int).Abs(s.low), new(big.Int).Abs(s.high))
}

// combine returns the span of an operation whose extremes lie at those of its operands.
func (s span) combine(t span, op func(z, x, y *big.Int) *big.Int) span {
	ends := []*big.Int{
		op(new(big.Int), s.low, t.low), op(new(big.Int), s.low, t.high),
		op(new(big.Int), s.high, t.low), op(new(big.Int), s.high, t.high),
	}
	return span{least(ends...), greatest(ends...)}
}

func least(all ...*big.Int) *big.Int    { return slices.MinFunc(all, (*big.Int).Cmp) }
func greatest(all ...*big.Int) *big.Int { return slices.MaxFunc(all, (*big.Int).Cmp) }
