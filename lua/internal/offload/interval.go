package offload

import (
	"math"
	"math/big"
	"slices"
)

// interval is the range of values that an integer may have. Its ends are shared, and must not be modified.
type interval struct{ low, high *big.Int }

var (
	signed   = intervalOf(math.MinInt64, math.MaxInt64)
	unsigned = interval{new(big.Int), new(big.Int).SetUint64(math.MaxUint64)}
)

func intervalOf(low, high int64) interval { return interval{big.NewInt(low), big.NewInt(high)} }

// intervalOfType returns the range of an integer of size bytes.
func intervalOfType(isSigned bool, size int) interval {
	switch {
	case size < 1 || size > 4:
		if isSigned {
			return signed
		}
		return unsigned
	case isSigned:
		return intervalOf(-1<<(8*size-1), 1<<(8*size-1)-1)
	}
	return intervalOf(0, 1<<(8*size)-1)
}

func (s interval) within(outer interval) bool {
	return s.low.Cmp(outer.low) >= 0 && s.high.Cmp(outer.high) <= 0
}

// fits reports whether a word can hold the values, as signed or as unsigned.
func (s interval) fits() bool { return s.within(signed) || s.within(unsigned) }

func (s interval) mayBeNegative() bool { return s.low.Sign() < 0 }

// magnitude is the greatest absolute value.
func (s interval) magnitude() *big.Int {
	return greatest(new(big.Int).Abs(s.low), new(big.Int).Abs(s.high))
}

// combine returns the interval of an operation whose extremes lie at those of its operands.
func (s interval) combine(t interval, op func(z, x, y *big.Int) *big.Int) interval {
	ends := []*big.Int{
		op(new(big.Int), s.low, t.low), op(new(big.Int), s.low, t.high),
		op(new(big.Int), s.high, t.low), op(new(big.Int), s.high, t.high),
	}
	return interval{least(ends...), greatest(ends...)}
}

func least(all ...*big.Int) *big.Int    { return slices.MinFunc(all, (*big.Int).Cmp) }
func greatest(all ...*big.Int) *big.Int { return slices.MaxFunc(all, (*big.Int).Cmp) }
