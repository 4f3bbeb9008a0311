package agg

import (
	"math/rand/v2"
	"testing"

	"probescript/internal/bound"
	"probescript/internal/plan"
	"probescript/internal/value"
)

func TestTheHeavyKeysStayWithTrueBounds(t *testing.T) {
	const updates, frequent, large = 300000, 1 << 40, 1 << 41
	random := rand.New(rand.NewPCG(1, 0))
	m := New(Description{Aggregation: plan.Aggregation{Kind: plan.AggregateSum, MaxKeys: 100}})
	counts, key := map[uint64]uint64{}, func(k uint64) []value.Value { return []value.Value{Uint(k).Value()} }
	for n := range updates {
		k, value := random.Uint64N(50000), uint64(1)
		switch {
		case n == updates/2:
			k, value = large, updates
		case n > updates/2 && n%1000 == 0:
			k, value = frequent, 0
		}
		counts[k]++
		m.Add(Uint(value), key(k))
	}
	s := m.Snapshot()
	total, shown := s.Dropped, map[uint64]bool{}
	for _, row := range s.Rows {
		k := row.Keys[0].Bits
		total, shown[k] = total+row.Count, true
		if row.Count > counts[k] || row.Count < counts[k] && row.Bounds.Count != bound.AtLeast {
			t.Errorf("key %d had %d updates, and its row is %+v", k, counts[k], row)
		}
	}
	if len(s.Rows) != m.MaxKeys || total != updates || !shown[frequent] || !shown[large] {
		t.Errorf("%d rows account for %d updates; the frequent key: %v, the large one: %v", len(s.Rows), total, shown[frequent], shown[large])
	}
	for k, want := range counts {
		got, lacks := m.Get(key(k)).Count, m.evictions.of(m.key).count
		if got > want || got+lacks < want || got < want && m.Why(key(k)).Kind != bound.AtLeast {
			t.Fatalf("key %d had %d updates; it has %d, and lacks up to %d", k, want, got, lacks)
		}
	}
}
