package plan

import (
	"bytes"
	"math"

	"probescript/internal/value"
)

// Changed is the reason of a value that failed a check of its consistency.
var Changed = value.Reason{Code: value.CodeUnreadable, Sentence: "it changed while it was being read, or is damaged"}

// Check is pairs of captures, from before a value's and from after them. They agree unless another thread has changed the value.
type Check [][2]Reading

// Reading is a whole capture, and whether that is a Word.
type Reading struct {
	Capture int
	IsWord  bool
}

func (c Check) passes(r Record) bool {
	for _, pair := range c {
		before, after := pair[0].Capture, pair[1].Capture
		same := r.Fault(before) == r.Fault(after)
		if pair[0].IsWord {
			x, _ := r.Word(before)
			y, _ := r.Word(after)
			same = same && x == y
		} else {
			x, _ := r.Bytes(before)
			y, _ := r.Bytes(after)
			same = same && bytes.Equal(x, y)
		}
		if !same {
			return false
		}
	}
	return true
}

// lacksRoom reports whether the record was too full for one of the captures.
func (c Check) lacksRoom(r Record) bool {
	for _, pair := range c {
		if r.Fault(pair[0].Capture) == Truncated || r.Fault(pair[1].Capture) == Truncated {
			return true
		}
	}
	return false
}

// Checked is a value that is absent unless it passes a check.
type Checked struct {
	Shape Shape
	Check Check
	// Stale, if it is set, is a Word that fails the check too, unless it is 0 or a fault.
	Stale *CaptureRef
}

// Decode implements Shape.
func (c Checked) Decode(r Record) value.Value {
	var stale uint64
	if c.Stale != nil {
		stale, _ = c.Stale.word(r, false)
	}
	switch {
	case c.Check.lacksRoom(r):
		return value.Value{Why: RecordFull}
	case stale != 0 || !c.Check.passes(r):
		return value.Value{Why: Changed}
	}
	return c.Shape.Decode(r)
}

// Walked is a list or a map whose elements lie in one capture of the kind Elements. The rest of its shapes and references
// are to the captures of one element.
type Walked struct {
	CaptureRef
	// Captures counts those of one element.
	Captures int
	Item     Shape
	// Key is set for a map, whose keys are scalars and do not repeat.
	Key Shape
	// Identity, if it is set, is a Word that differs between elements, unless the walk has gone round a cycle.
	Identity *CaptureRef
	// MaxElements is that of the Walk, and Limit says what it comes from, if max_items does not.
	MaxElements int
	Limit       string
}

// Decode implements Shape.
func (w Walked) Decode(r Record) value.Value {
	fault := r.Fault(w.Capture)
	if fault != OK && fault != Truncated {
		return w.absent(fault)
	}
	count := 0
	for range r.Elements(w.Capture, w.Captures) {
		count++
	}
	var v value.Value
	if w.Key != nil {
		v = w.entries(r, count)
	} else {
		v = w.items(r, count)
	}
	switch {
	case fault == OK || v.Why.Code != "":
	case count == w.MaxElements:
		v.Why = cutList(count, w.Limit)
	default:
		v.Why = cutList(count, "one event cannot hold more, or they lie too far apart")
	}
	return v
}

// items decodes a list of so many elements, up to the first that it has met before.
func (w Walked) items(r Record, count int) value.Value {
	v, visited := value.Value{Kind: value.KindList, Items: make([]value.Value, 0, count)}, make(map[uint64]bool, count)
	for element := range r.Elements(w.Capture, w.Captures) {
		if w.Identity != nil {
			id, _ := w.Identity.word(element, false)
			if visited[id] {
				v.Why = value.Reason{Code: value.CodeTruncated, Sentence: "its links lead back to an earlier item"}
				break
			}
			visited[id] = true
		}
		v.Items = append(v.Items, w.Item.Decode(element))
	}
	return v
}

// entries decodes a map of so many elements.
func (w Walked) entries(r Record, count int) value.Value {
	v, keys := value.Value{Kind: value.KindMap, Items: make([]value.Value, 0, 2*count)}, make(map[mapKey]bool, count)
	for element := range r.Elements(w.Capture, w.Captures) {
		key := w.Key.Decode(element)
		if key.Why.Code != "" || key.Kind == value.KindFloat && math.IsNaN(math.Float64frombits(key.Bits)) {
			v.Why = value.Reason{Code: value.CodeTruncated, Sentence: "an entry is left out, since its key is NaN, longer than max_string, or unreadable"}
			continue
		}
		if keys[mapKey{key.Bits, key.Text}] {
			return value.Value{Why: Changed}
		}
		keys[mapKey{key.Bits, key.Text}], v.Items = true, append(v.Items, key, w.Item.Decode(element))
	}
	return v
}

type mapKey struct {
	bits uint64
	text string
}

// Derived is a value that is computed from others, such as the text of a time.
type Derived struct {
	Parts   []Shape
	Compute func(parts []value.Value) value.Value
}

// Decode implements Shape.
func (d Derived) Decode(r Record) value.Value {
	parts := make([]value.Value, len(d.Parts))
	for i, part := range d.Parts {
		parts[i] = part.Decode(r)
	}
	return d.Compute(parts)
}
