// Package agg keeps aggregations: counts, sums, statistics and histograms, by key.
//
// A [Map] holds the [Cells] of each key, as its plan.Aggregation describes them. Values are [Number]s, which are exact
// for integers. Outputs work on a [Snapshot], so that none of them holds up the updates. heavy.go chooses among
// too many keys, and gaps.go says how figures may be off.
package agg

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"sync"

	"probescript/internal/bound"
	"probescript/internal/plan"
	"probescript/internal/value"
)

// Description is all that is fixed about an aggregation.
type Description struct {
	plan.Aggregation
	Name string
	// Unit is that of the values, or empty.
	Unit string
	// KeyNames name the first parts of the keys.
	KeyNames []string
}

// Row is a key and its cells.
type Row struct {
	Keys []value.Value
	Cells
	// Bounds are set in a Snapshot.
	Bounds Bounds
}

// Missed counts the updates that an aggregation does not hold.
type Missed struct {
	// Dropped are in no row, since there were more keys than MaxKeys. Skipped had no number to add.
	Dropped, Skipped uint64
}

// Map is a live aggregation. Any goroutine may call its methods. Keys are nil, booleans, numbers, strings and stacks,
// in the form that plan.AppendKey asks for; no method keeps the slice that it is given.
type Map struct {
	Description

	mu   sync.Mutex
	rows map[string]*entry
	key  []byte
	made uint64 // entries
	gaps Gaps
	// negative says that a value was ever below 0.
	negative bool
	// These count since the last Clear.
	skipped   uint64
	evicted   load
	evictions evictions
	// cleared counts up to the last Clear, and ever is what EverMissed last gave.
	cleared, ever Missed
}

// New returns an empty aggregation.
func New(d Description) *Map { return &Map{Description: d, rows: map[string]*entry{}} }

// find leaves the encoded key in m.key.
func (m *Map) find(keys []value.Value) *entry {
	m.key = m.key[:0]
	for i := range keys {
		m.key = plan.AppendKey(m.key, &keys[i])
	}
	return m.rows[string(m.key)]
}

// Add adds a value, which a count ignores. It allocates only for a new key, or a histogram's new bucket.
func (m *Map) Add(value Number, keys []value.Value) { m.AddAll(Run{1, value, value, value}, keys) }

// Run is some values, of which only the parts that the aggregation's kind keeps need be set, and Min if it is negative.
// For a histogram they all lie in one plan.LogBucket, and in one bucket of its Linear.
type Run struct {
	Count         uint64
	Sum, Min, Max Number
}

// AddAll is Add for each value of a run.
func (m *Map) AddAll(values Run, keys []value.Value) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.negative = m.negative || values.Min.high < 0 || values.Min.real < 0
	m.enter(keys).add(&m.Aggregation, &values)
}

// Include gives a key of a count or a sum a row, if it has none.
func (m *Map) Include(keys []value.Value) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.enter(keys)
}

func (m *Map) enter(keys []value.Value) *entry {
	e := m.find(keys)
	if e == nil {
		if m.isFull(len(m.rows)) {
			m.evict()
		}
		m.made++
		e = &entry{Row: Row{Keys: slices.Clone(keys)}, key: string(m.key), serial: m.made, earlier: m.evictions.of(m.key)}
		m.rows[e.key] = e
	}
	return e
}

// Skip counts updates that had no number.
func (m *Map) Skip(updates uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.skipped += updates
}

// Get returns a copy of a key's cells. They are empty for a key that is not there.
func (m *Map) Get(keys []value.Value) (cells Cells) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if row := m.find(keys); row != nil {
		cells.Merge(&row.Cells)
	}
	return cells
}

// Delete forgets a key.
func (m *Map) Delete(keys []value.Value) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.find(keys) != nil {
		delete(m.rows, string(m.key))
	}
}

// Clear forgets all keys.
func (m *Map) Clear() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.cleared = Missed{m.cleared.Dropped + m.dropped(), m.cleared.Skipped + m.skipped}
	m.rows, m.skipped, m.evicted, m.evictions = map[string]*entry{}, 0, load{}, nil
}

// EverMissed counts from the aggregation's making, across every Clear. It never falls.
func (m *Map) EverMissed() Missed {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ever = Missed{max(m.ever.Dropped, m.cleared.Dropped+m.dropped()), m.cleared.Skipped + m.skipped}
	return m.ever
}

// Snapshot is an aggregation at one moment.
type Snapshot struct {
	Description
	// Rows are sorted by Weight, largest first, and then by key.
	Rows []Row
	// Missed counts since the last Clear.
	Missed
	Gaps
	// Whole holds for the figures of all keys together.
	Whole Bounds
}

// Snapshot copies the aggregation.
func (m *Map) Snapshot() *Snapshot {
	m.mu.Lock()
	entries, dropped := m.shown()
	s := &Snapshot{Description: m.Description, Rows: make([]Row, len(entries)), Missed: Missed{dropped, m.skipped}, Gaps: m.gaps}
	for i, e := range entries {
		row := &s.Rows[i]
		*row = e.Row
		row.log, row.linear, row.Bounds = slices.Clone(e.log), slices.Clone(e.linear), m.bounds(e)
	}
	updates := m.gaps.Any().Kind
	if dropped > 0 {
		updates = max(updates, bound.AtLeast)
	}
	s.Whole = m.boundsFor(updates)
	m.mu.Unlock()
	slices.SortFunc(s.Rows, func(a, b Row) int {
		if order := s.Weight(&b.Cells).Compare(s.Weight(&a.Cells)); order != 0 {
			return order
		}
		return slices.CompareFunc(a.Keys, b.Keys, compareKeys)
	})
	return s
}

// Weight returns what ranks a key: a count's count, and any other kind's sum.
func (d *Description) Weight(c *Cells) Number {
	if d.Kind == plan.AggregateCount {
		return Uint(c.Count)
	}
	return c.Sum
}

// Width returns the most parts that a key has.
func (s *Snapshot) Width() (width int) {
	for i := range s.Rows {
		width = max(width, len(s.Rows[i].Keys))
	}
	return width
}

// compareKeys orders keys of one kind by value. Negative integers are a kind of their own, before the others.
func compareKeys(a, b value.Value) int {
	switch {
	case a.Kind != b.Kind:
		return cmp.Compare(a.Kind, b.Kind)
	case a.Stack != nil:
		return slices.Compare(a.Stack[:], b.Stack[:])
	case a.Kind == value.KindFloat:
		return cmp.Compare(math.Float64frombits(a.Bits), math.Float64frombits(b.Bits))
	}
	return cmp.Or(cmp.Compare(a.Bits, b.Bits), cmp.Compare(a.Text, b.Text))
}

// Labels returns a name for each part of the keys: its KeyName, or else key1, key2 and so on. No two are equal.
func (s *Snapshot) Labels() []string {
	labels := slices.Clone(s.KeyNames)
	for width := s.Width(); len(labels) < width; {
		name := "key" + strconv.Itoa(len(labels)+1)
		for slices.Contains(labels, name) {
			name += "_"
		}
		labels = append(labels, name)
	}
	return labels
}
