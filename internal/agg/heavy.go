package agg

import (
	"cmp"
	"hash/crc32"
	"math"
	"slices"
)

// A Map that has more keys than MaxKeys shows the heaviest. It keeps rows for some more, and evicts the lightest when
// those are used up, as the Space-Saving algorithm does: a key that comes back is taken to be as heavy as it can have
// been, so that no heavy key stays out for good.

// minKept rows survive an eviction, however small MaxKeys is. Until the first eviction all figures are exact, and none
// depends on how the updates were batched.
const minKept = 4096

func (d *Description) kept() int { return max(d.MaxKeys, minKept) }

func (d *Description) isFull(rows int) bool { return rows-d.kept() >= d.kept()/2 }

// load is how heavy some updates are: their number, and the magnitude of their sum.
type load struct {
	count uint64
	sum   float64
}

func (l load) plus(other load) load { return load{l.count + other.count, l.sum + other.sum} }

// entry is a row in a Map.
type entry struct {
	Row
	key string
	// serial numbers the entries in the order of their making.
	serial uint64
	// earlier is the most that was evicted for this key.
	earlier load
}

func (e *entry) held() load { return load{e.Count, math.Abs(e.Sum.Float())} }

func (e *entry) atMost() load { return e.held().plus(e.earlier) }

// evictions has, for each hash, the greatest load that was evicted for any key with that hash. It is nil until then.
type evictions []load

func (v evictions) slot(key []byte) *load { return &v[uint64(crc32.ChecksumIEEE(key))%uint64(len(v))] }

func (v evictions) of(key []byte) load {
	if v == nil {
		return load{}
	}
	return *v.slot(key)
}

// ranked returns the entries, heaviest first: by their share of the updates plus their share of the sums. So a key is
// heavy if it is frequent or large. Of equal ones the older is first.
func (m *Map) ranked(weigh func(*entry) load) []*entry {
	entries := make([]*entry, 0, len(m.rows))
	for _, e := range m.rows {
		entries = append(entries, e)
	}
	slices.SortFunc(entries, func(a, b *entry) int { return cmp.Compare(a.serial, b.serial) })
	total := m.evicted
	for _, e := range entries {
		total = total.plus(e.held())
	}
	share := func(e *entry) float64 {
		l := weigh(e)
		return float64(l.count)/float64(max(total.count, 1)) + l.sum/cmp.Or(total.sum, 1)
	}
	slices.SortFunc(entries, func(a, b *entry) int {
		return cmp.Or(cmp.Compare(share(b), share(a)), cmp.Compare(a.serial, b.serial))
	})
	return entries
}

// evict makes room for new keys.
func (m *Map) evict() {
	const slotsPerRow = 4
	if m.evictions == nil {
		m.evictions = make(evictions, slotsPerRow*m.kept()+1)
	}
	for _, e := range m.ranked((*entry).atMost)[m.kept():] {
		slot, l := m.evictions.slot([]byte(e.key)), e.atMost()
		*slot = load{max(slot.count, l.count), max(slot.sum, l.sum)}
		m.evicted = m.evicted.plus(e.held())
		delete(m.rows, e.key)
	}
}

// shown returns the entries that a Snapshot has, and counts the updates that are in none of them.
func (m *Map) shown() (entries []*entry, dropped uint64) {
	dropped = m.evicted.count
	if len(m.rows) <= m.MaxKeys {
		for _, e := range m.rows {
			entries = append(entries, e)
		}
		return entries, dropped
	}
	entries = m.ranked((*entry).held)
	for _, e := range entries[m.MaxKeys:] {
		dropped += e.Count
	}
	return entries[:m.MaxKeys], dropped
}

// dropped is the second result of shown.
func (m *Map) dropped() uint64 {
	if len(m.rows) <= m.MaxKeys {
		return m.evicted.count
	}
	_, dropped := m.shown()
	return dropped
}
