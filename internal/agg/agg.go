// Package agg keeps aggregations: counts, sums, statistics and histograms, by key.
//
// A [Map] holds the [Cells] of each key, as its plan.Aggregation describes them. Values are [Number]s, which are exact
// for integers. Outputs work on a [Snapshot], so that none of them holds up the updates.
package agg

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"sync"

	"probescript/internal/plan"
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
	Keys []plan.Value
	Cells
}

// Missed counts the updates that an aggregation does not hold.
type Missed struct {
	// Dropped were for keys past MaxKeys. Skipped had no number to add.
	Dropped, Skipped uint64
}

// Map is a live aggregation. Any goroutine may call its methods. Keys are nil, booleans, numbers, strings and stacks,
// in the form that plan.AppendKey asks for; no method keeps the slice that it is given.
type Map struct {
	Description

	mu           sync.Mutex
	rows         map[string]*Row
	key          []byte
	missed, ever Missed
}

// New returns an empty aggregation.
func New(d Description) *Map { return &Map{Description: d, rows: map[string]*Row{}} }

// find leaves the encoded key in m.key.
func (m *Map) find(keys []plan.Value) *Row {
	m.key = m.key[:0]
	for i := range keys {
		m.key = plan.AppendKey(m.key, &keys[i])
	}
	return m.rows[string(m.key)]
}

// Add adds a value, which a count ignores. It allocates only for a new key, or a histogram's new bucket.
func (m *Map) Add(value Number, keys []plan.Value) { m.AddAll(Run{1, value, value, value}, keys) }

// Run is some values, of which only the parts that the aggregation's kind keeps need be set. For a histogram they all
// lie in one plan.LogBucket, and in one bucket of its Linear.
type Run struct {
	Count         uint64
	Sum, Min, Max Number
}

// AddAll is Add for each value of a run.
func (m *Map) AddAll(values Run, keys []plan.Value) {
	m.mu.Lock()
	defer m.mu.Unlock()
	row := m.find(keys)
	if row == nil {
		if len(m.rows) >= m.MaxKeys {
			m.missed.Dropped += values.Count
			m.ever.Dropped += values.Count
			return
		}
		row = &Row{Keys: slices.Clone(keys)}
		m.rows[string(m.key)] = row
	}
	row.add(&m.Aggregation, &values)
}

// Skip counts updates that had no number.
func (m *Map) Skip(updates uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.missed.Skipped += updates
	m.ever.Skipped += updates
}

// Get returns a copy of a key's cells. They are empty for a key that is not there.
func (m *Map) Get(keys []plan.Value) (cells Cells) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if row := m.find(keys); row != nil {
		cells.Merge(&row.Cells)
	}
	return cells
}

// Delete forgets a key.
func (m *Map) Delete(keys []plan.Value) {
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
	m.rows, m.missed = map[string]*Row{}, Missed{}
}

// EverMissed counts from the aggregation's making, across every Clear.
func (m *Map) EverMissed() Missed {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.ever
}

// Snapshot is an aggregation at one moment.
type Snapshot struct {
	Description
	// Rows are sorted by Weight, largest first, and then by key.
	Rows []Row
	// Missed counts since the last Clear.
	Missed
}

// Snapshot copies the aggregation.
func (m *Map) Snapshot() *Snapshot {
	m.mu.Lock()
	s := &Snapshot{Description: m.Description, Rows: make([]Row, 0, len(m.rows)), Missed: m.missed}
	for _, row := range m.rows {
		s.Rows = append(s.Rows, *row)
		last := &s.Rows[len(s.Rows)-1]
		last.log, last.linear = slices.Clone(row.log), slices.Clone(row.linear)
	}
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
func compareKeys(a, b plan.Value) int {
	switch {
	case a.Kind != b.Kind:
		return cmp.Compare(a.Kind, b.Kind)
	case a.Stack != nil:
		return slices.Compare(a.Stack[:], b.Stack[:])
	case a.Kind == plan.KindFloat:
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
