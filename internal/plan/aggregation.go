package plan

import (
	"encoding/binary"
	"math/bits"

	"probescript/internal/value"
)

// AggregationKind says which cells an aggregation keeps for each key.
type AggregationKind uint8

// The kinds, each with the cells of the one before it and more. Every cell is an integer that is updated, and merged
// with another of its key, by an addition, a minimum or a maximum: the order of updates never matters.
const (
	AggregateCount AggregationKind = iota // a count
	AggregateSum                          // a sum
	AggregateStats                        // a minimum and a maximum
	AggregateHist                         // a count for each LogBucket, and for each bucket of Linear if that is set
)

// String returns the name by which scripts know the kind.
func (k AggregationKind) String() string { return [...]string{"count", "sum", "stats", "hist"}[k] }

// Aggregation describes a map from keys, laid out by [AppendKey], to cells.
type Aggregation struct {
	Kind AggregationKind
	// MaxKeys bounds the keys that are shown, which are the heaviest.
	MaxKeys int
	// Linear, unless its Step is 0, is a histogram's buckets. Otherwise they are the powers of two.
	Linear Linear
}

// AppendKey appends one part of a key: a byte for its kind, and then a stack's id, a string after its length, or else
// Bits. Equal numbers must come as one kind: KindInt only below 0, KindFloat only where no integer would do.
func AppendKey(key []byte, part *value.Value) []byte {
	key = append(key, byte(part.Kind))
	switch {
	case part.Stack != nil:
		return append(key, part.Stack[:]...)
	case part.Kind == value.KindString:
		return append(binary.LittleEndian.AppendUint64(key, uint64(len(part.Text))), part.Text...)
	}
	return binary.LittleEndian.AppendUint64(key, part.Bits)
}

// Linear is buckets of one width that cover [Min, Max). Step divides Max - Min, which does not overflow.
type Linear struct{ Min, Max, Step int64 }

// Bucket returns the bucket of n: 0 below Min, 1 for the first step, and one past the last step from Max up.
func (l Linear) Bucket(n int64) int32 {
	if n < l.Min {
		return 0
	}
	return 1 + int32(uint64(min(n, l.Max)-l.Min)/uint64(l.Step))
}

// The log-linear buckets cut each power of two into 2^LogBits equal parts, so a bucket's middle is within 1/64 of all
// its values.
const (
	LogBits = 5
	// LogOne is the bucket of 1. The buckets between it and 0 are for fractions, down to the least double, 2^-1074.
	LogOne = 1075 << LogBits
)

// LogBucket returns the log-linear bucket of a magnitude, from the place of its first bit and the bits that follow.
// That of 0 is 0, and a negative number's is the negative of its magnitude's, so buckets sort as their values do.
func LogBucket(magnitude uint64) int32 {
	if magnitude == 0 {
		return 0
	}
	power := bits.Len64(magnitude) - 1
	return LogOne + int32(power)<<LogBits + int32(magnitude<<(64-power)>>(64-LogBits))
}
