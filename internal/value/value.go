// Package value holds the values of a traced program once they are decoded, and the reasons why some are absent.
package value

import "iter"

// Kind is the kind of a [Value].
type Kind uint8

// The kinds of values, with the fields of Value that each uses.
const (
	KindAbsent  Kind = iota // Why
	KindInt                 // Bits, as an int64
	KindUint                // Bits
	KindPointer             // Bits; shown in hexadecimal
	KindFloat               // Bits, as math.Float64bits gives them
	KindBool                // Bits, 0 or 1
	KindString              // Text
	KindEnum                // Text, the enumerator's name; a string that is shown without quotes
	KindStruct              // Members, and Items for the fields of a tuple
	KindList                // Items
	KindMap                 // Items, in which each key is followed by its value; see Entries
)

// Value is a value of the traced program. It does not share memory with its record.
type Value struct {
	Kind    Kind
	Bits    uint64
	Text    string
	Members []Member
	Items   []Value
	// Stack is set for a list of frames. One that is compact has them only in frames, until it is Expanded.
	Stack  *StackID
	frames *run
	// Why is set for an absent value, and for one that was cut short.
	Why Reason
}

// HasParts reports whether it is a struct, a list or a map.
func (v *Value) HasParts() bool {
	return v.Kind == KindStruct || v.Kind == KindList || v.Kind == KindMap
}

// Entries yields the keys and the values of a map. A key is a whole number, string or the like, and none repeats.
func (v Value) Entries() iter.Seq2[Value, Value] {
	return func(yield func(key, value Value) bool) {
		for i := 0; i+1 < len(v.Items); i += 2 {
			if !yield(v.Items[i], v.Items[i+1]) {
				return
			}
		}
	}
}

// Member is a named part of a struct.
type Member struct {
	Name  string
	Value Value
}

// Code sorts the reasons for scripts.
type Code string

// The codes that a script's why() returns.
const (
	CodeOptimizedOut Code = "optimized_out"
	CodeNull         Code = "null"
	CodeUnreadable   Code = "unreadable"
	CodeTruncated    Code = "truncated"
	CodeUnsupported  Code = "unsupported"
	CodeAbsent       Code = "absent"
)

// Reason says why a value is absent or incomplete. The zero Reason is that of a sound value.
type Reason struct {
	Code     Code
	Sentence string
}
