package plan

import "probescript/internal/value"

// Role says how the records of a point become events. A call's return may need more from its entry than slots can
// carry. Then both make records, and the trace holds the first until the second comes.
type Role uint8

const (
	// Alone is a point each of whose records is an event.
	Alone Role = iota
	// Begins is an entry. Its last three captures are the call's key, the time, and whether it came by tail calls from
	// one in progress with that key, so that both will end at once.
	Begins
	// Ends is a return. Its first three captures are the call's key, the time of its entry, and the time.
	Ends
)

// Call identifies one call in a process.
type Call struct{ Key, Entered uint64 }

// Begun returns the call that a record of a Begins point starts, and whether an earlier one goes on around it.
func (r Record) Begun() (call Call, continues bool) {
	call.Key, _ = r.Word(r.Captures - 3)
	call.Entered, _ = r.Word(r.Captures - 2)
	flag, _ := r.Word(r.Captures - 1)
	return call, flag != 0
}

// Ended returns the call that a record of an Ends point ends: the last to begin with its key.
func (r Record) Ended() (call Call) {
	call.Key, _ = r.Word(0)
	call.Entered, _ = r.Word(1)
	return call
}

// Unpaired describes the records of a return whose last capture is not 0. Several calls were then in progress with one key,
// and it is not known which has returned. Such a record is an event by itself, whatever the point's Role.
type Unpaired struct {
	// Keeps is the index of the one field that needs nothing from the entry, or -1.
	Keeps int
}

// Is reports whether a record is one of them. The receiver may be nil.
func (u *Unpaired) Is(r Record) bool {
	if u == nil {
		return false
	}
	flag, fault := r.Word(r.Captures - 1)
	return flag != 0 || fault != OK
}

// Decode returns the value of the point's field i in one of its records.
func (p *Point) Decode(i int, r Record) value.Value {
	if p.Unpaired.Is(r) && i != p.Unpaired.Keeps {
		return value.Value{Why: value.Reason{Code: value.CodeUnsupported, Sentence: "several calls were in progress at one stack address, so it is not known which has returned"}}
	}
	return p.Fields[i].Shape.Decode(r)
}

// FromEntry is a value of a return that lies in the record of its entry.
type FromEntry struct{ Shape }

// Decode implements Shape.
func (f FromEntry) Decode(r Record) value.Value { return f.Shape.Decode(*r.Entry) }

// Duration is the nanoseconds from the record of an entry to that of its return.
type Duration struct{}

// Decode implements Shape.
func (Duration) Decode(r Record) value.Value {
	call, _ := r.Entry.Begun()
	now, _ := r.Word(2)
	return value.Value{Kind: value.KindInt, Bits: now - call.Entered}
}

// Elapsed returns the Duration as an expression, for the plan of a point that Ends one call.
func (p *Plan) Elapsed() Expr { return Combine(Sub, p.Captures[2].From, p.Captures[1].From) }

// OfLastEntry is a value of a return that was read through slots, which only the last call with a key still has.
type OfLastEntry struct{ Shape }

// Decode implements Shape.
func (o OfLastEntry) Decode(r Record) value.Value {
	if r.Entry != nil {
		if call, _ := r.Entry.Begun(); call != r.Ended() {
			return value.Value{Why: value.Reason{Code: value.CodeUnsupported, Sentence: "the call ended by tail calls that entered its function again"}}
		}
	}
	return o.Shape.Decode(r)
}
