package agg

import (
	"flag"
	"math"
	"math/big"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"probescript/internal/plan"
)

func init() { _ = flag.Set("rapid.seed", "1") } // the command line can still give another

func histogram(linear plan.Linear, values []Number) Cells {
	m := New(Description{Aggregation: plan.Aggregation{Kind: plan.AggregateHist, MaxKeys: 1, Linear: linear}})
	for _, value := range values {
		m.Add(value, nil)
	}
	return m.Get(nil)
}

var integers = rapid.OneOf(
	rapid.Map(rapid.Int64(), Int), rapid.Map(rapid.Uint64(), Uint), rapid.Map(rapid.Int64Range(-200, 200), Int),
)

var numbers = rapid.OneOf(
	integers, rapid.Map(rapid.Float64Range(-1e300, 1e300), Real), rapid.Map(rapid.Float64Range(-3, 3), Real),
)

func TestPercentilesAgainstSortedData(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.OneOf(rapid.SliceOfN(integers, 1, 2000), rapid.SliceOfN(numbers, 1, 2000)).Draw(t, "values")
		cells := histogram(plan.Linear{}, values)
		var sorted []float64
		for _, value := range values {
			sorted = append(sorted, value.Float())
		}
		slices.Sort(sorted)
		for permille := 0; permille <= 1000; permille++ {
			want := sorted[max(0, (permille*len(sorted)+999)/1000-1)]
			got := cells.Percentile(float64(permille) / 10).Float()
			exact := permille%1000 == 0 || !cells.Fractions && math.Abs(want) < 64
			if math.Abs(got-want) > 0.02*math.Abs(want) || exact && got != want {
				t.Fatalf("percentile %v is %v, want %v", float64(permille)/10, got, want)
			}
		}
	})
}

func TestSumsAreExactAndMergeInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want, values := new(big.Int), []Number(nil)
		for _, bits := range rapid.SliceOfN(rapid.Uint64(), 1, 50).Draw(t, "bits") {
			want.Add(want, new(big.Int).SetUint64(bits)).Add(want, big.NewInt(int64(bits)))
			values = append(values, Uint(bits), Int(int64(bits)))
		}
		cut := rapid.IntRange(0, len(values)).Draw(t, "cut")
		whole, first, merged := histogram(plan.Linear{}, values), histogram(plan.Linear{}, values[:cut]), histogram(plan.Linear{}, values[cut:])
		merged.Merge(&first)
		if merged.Sum.String() != want.String() || merged.Min != whole.Min || merged.Max != whole.Max || !slices.Equal(merged.log, whole.log) {
			t.Fatalf("merged %+v, whole %+v, want the sum %v", merged, whole, want)
		}
	})
}

func TestEachBucketCountsTheValuesWithinItsEnds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(numbers, 1, 200).Draw(t, "values")
		linear := rapid.SampledFrom([]plan.Linear{{}, {Min: -100, Max: 50, Step: 15}, {Min: 0, Max: 3, Step: 1}}).Draw(t, "linear")
		cells, total := histogram(linear, values), uint64(0)
		for _, b := range cells.Buckets(linear) {
			want := uint64(0)
			for _, value := range values {
				exact := new(big.Float).SetFloat64(value.real)
				if value.real == 0 {
					exact.SetPrec(64).SetString(value.String())
				}
				low, high := exact.Cmp(big.NewFloat(b.Low)), exact.Cmp(big.NewFloat(b.High))
				if !b.Mirrored && low >= 0 && high < 0 || b.Mirrored && low > 0 && high <= 0 && exact.Sign() < 0 {
					want++
				}
			}
			if total += b.Count; b.Count != want {
				t.Fatalf("%+v should count %d", b, want)
			}
		}
		if total != uint64(len(values)) {
			t.Fatalf("the buckets hold %d of %d values", total, len(values))
		}
	})
}
