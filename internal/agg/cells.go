package agg

import (
	"math"
	"slices"

	"probescript/internal/plan"
)

// Cells sum up the values of one key. Which of them are kept depends on the aggregation's kind.
type Cells struct {
	Count         uint64
	Sum, Min, Max Number
	// Fractions is set once a value was not an integer.
	Fractions   bool
	log, linear tally
}

// tally is the buckets that are not empty, in order.
type tally []bucketCount

type bucketCount struct {
	bucket int32
	count  uint64
}

func (t *tally) add(bucket int32, count uint64) {
	at, found := slices.BinarySearchFunc(*t, bucket, func(b bucketCount, bucket int32) int { return int(b.bucket - bucket) })
	if !found {
		*t = slices.Insert(*t, at, bucketCount{bucket: bucket})
	}
	(*t)[at].count += count
}

func (c *Cells) add(a *plan.Aggregation, values *Run) {
	if a.Kind >= plan.AggregateSum {
		c.Sum, c.Fractions = c.Sum.Plus(values.Sum), c.Fractions || values.Sum.real != 0
	}
	if a.Kind >= plan.AggregateStats {
		c.widen(values.Min, values.Max)
	}
	if a.Kind == plan.AggregateHist {
		c.log.add(values.Min.logBucket(), values.Count)
		if a.Linear.Step != 0 {
			c.linear.add(a.Linear.Bucket(values.Min.floor()), values.Count)
		}
	}
	c.Count += values.Count
}

func (c *Cells) widen(least, greatest Number) {
	if c.Count == 0 || least.Compare(c.Min) < 0 {
		c.Min = least
	}
	if c.Count == 0 || greatest.Compare(c.Max) > 0 {
		c.Max = greatest
	}
}

// Merge adds the values that other has seen. c shares no memory with it afterwards.
func (c *Cells) Merge(other *Cells) {
	if other.Count == 0 {
		return
	}
	c.widen(other.Min, other.Max)
	c.Count, c.Sum, c.Fractions = c.Count+other.Count, c.Sum.Plus(other.Sum), c.Fractions || other.Fractions
	for _, b := range other.log {
		c.log.add(b.bucket, b.count)
	}
	for _, b := range other.linear {
		c.linear.add(b.bucket, b.count)
	}
}

// Average returns the mean of cells that are not empty.
func (c *Cells) Average() float64 { return c.Sum.Float() / float64(c.Count) }

// Percentile returns, within 2%, the least value of a histogram that at least p percent of its values do not exceed.
// The least and the greatest value are exact, and so are integers under 64. The cells must not be empty.
func (c *Cells) Percentile(p float64) Number {
	const slack = 1 - 1e-15 // 99.9 is a little more as a double, which must not cost a rank
	rank := uint64(math.Ceil(p * float64(c.Count) / 100 * slack))
	if rank <= 1 {
		return c.Min
	}
	if rank >= c.Count {
		return c.Max
	}
	at := 0
	for ; rank > c.log[at].count; at++ {
		rank -= c.log[at].count
	}
	middle := Real(c.middle(c.log[at].bucket))
	if middle.Compare(c.Min) < 0 {
		return c.Min
	}
	if middle.Compare(c.Max) > 0 {
		return c.Max
	}
	return middle
}

// middle returns the value that stands for a log-linear bucket.
func (c *Cells) middle(bucket int32) float64 {
	const parts = 1 << plan.LogBits
	switch {
	case bucket == 0:
		return 0
	case bucket < 0:
		return -c.middle(-bucket)
	}
	above := bucket - plan.LogOne
	middle := math.Ldexp(1+(float64(above&(parts-1))+0.5)/parts, int(above>>plan.LogBits))
	if c.Fractions {
		return middle
	}
	return math.Floor(middle)
}

// Bucket is a bar of a histogram. It holds the values from Low up to, but without, High; or, if Mirrored, from above
// Low up to and with High. An end that is open is infinite.
type Bucket struct {
	Low, High float64
	Mirrored  bool
	Count     uint64
}

// Buckets returns a histogram's bars in order, from the first that holds a value to the last.
func (c *Cells) Buckets(linear plan.Linear) []Bucket {
	counts, bounds := c.linear, func(bar int32) Bucket { return linearBar(linear, bar) }
	if linear.Step == 0 {
		counts, bounds = nil, powerBar
		for _, b := range c.log {
			counts.add(powerOf(b.bucket), b.count)
		}
	}
	var bars []Bucket
	for i, b := range counts {
		for i > 0 && counts[0].bucket+int32(len(bars)) < b.bucket {
			bars = append(bars, bounds(counts[0].bucket+int32(len(bars))))
		}
		bars = append(bars, bounds(b.bucket))
		bars[len(bars)-1].Count = b.count
	}
	return slices.DeleteFunc(bars, func(b Bucket) bool { return b.Mirrored && b.High == 0 && b.Count == 0 })
}

func linearBar(l plan.Linear, bar int32) Bucket {
	switch bar {
	case 0:
		return Bucket{Low: math.Inf(-1), High: float64(l.Min)}
	case l.Bucket(l.Max):
		return Bucket{Low: float64(l.Max), High: math.Inf(1)}
	}
	low := l.Min + int64(bar-1)*l.Step
	return Bucket{Low: float64(low), High: float64(low + l.Step)}
}

// powerOf returns the bar of a log-linear bucket: 0 for [0, 1), 1 for [1, 2), 2 for [2, 4), and below them -1 for the
// negative fractions, -2 for (-2, -1] and so on.
func powerOf(bucket int32) int32 {
	if bucket < 0 {
		return -1 - powerOf(-bucket)
	}
	return max(0, (bucket-plan.LogOne)>>plan.LogBits+1)
}

func powerBar(bar int32) Bucket {
	switch {
	case bar < 0:
		mirror := powerBar(-1 - bar)
		return Bucket{Low: -mirror.High, High: 0 - mirror.Low, Mirrored: true}
	case bar == 0:
		return Bucket{High: 1}
	}
	return Bucket{Low: math.Ldexp(1, int(bar-1)), High: math.Ldexp(1, int(bar))}
}
