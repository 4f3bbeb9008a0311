package plan

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"

	"probescript/internal/value"
)

// Field is one named value of an event.
type Field struct {
	Name  string
	Shape Shape
}

// Shape says which captures hold a value, and how to read them.
type Shape interface {
	Decode(r Record) value.Value
}

// CaptureRef is the capture that a shape reads.
type CaptureRef struct {
	Capture int
	// Bits, unless it is 0, says that the value is this many bits of a Bytes capture, from the bit Bit up.
	Bit, Bits int
	// Hidden names the register that the capture needs and the kernel does not show, if there is one.
	Hidden string
}

// word returns the source as a word.
func (s CaptureRef) word(r Record, signed bool) (uint64, Fault) {
	if s.Bits == 0 {
		return r.Word(s.Capture)
	}
	part, fault := s.bytes(r)
	if fault != OK {
		return 0, fault
	}
	var padded [16]byte
	copy(padded[:], part)
	shift := s.Bit % 8
	word := binary.LittleEndian.Uint64(padded[:])>>shift | binary.LittleEndian.Uint64(padded[8:])<<(64-shift)
	return Extract{Bits: uint8(s.Bits), Signed: signed}.Apply(word), OK
}

// bytes returns the bytes that hold the source.
func (s CaptureRef) bytes(r Record) ([]byte, Fault) {
	all, fault := r.Bytes(s.Capture)
	if s.Bits == 0 || fault != OK && fault != Truncated {
		return all, fault
	}
	start, end := r.element+s.Bit/8, r.element+(s.Bit+s.Bits+7)/8
	if end > len(all) {
		return nil, Truncated
	}
	return all[start:end], OK
}

// RecordFull is the reason of a capture that found no room.
var RecordFull = value.Reason{Code: value.CodeTruncated, Sentence: fmt.Sprintf("the event was full, at %d KiB; capture less before it, or lower max_string or max_items", MaxRecord>>10)}

// absent explains a fault of the source.
func (s CaptureRef) absent(fault Fault) value.Value {
	why := value.Reason{Code: value.CodeOptimizedOut, Sentence: "its value was not recorded on the way here"}
	switch fault {
	case Null:
		why = value.Reason{Code: value.CodeNull, Sentence: "it lies behind a null pointer"}
	case Unreadable:
		why = value.Reason{Code: value.CodeUnreadable, Sentence: "its memory could not be read"}
	case Undefined:
		why = value.Reason{Code: value.CodeUnreadable, Sentence: "its index is out of range, or computing it divides by zero"}
	case Truncated:
		why = RecordFull
	case Absent:
		why = value.Reason{Code: value.CodeAbsent, Sentence: "there is no such key or item, the value is of another variant or type, or the thread has yet to use its library's thread-locals"}
	case Unfinished:
		why = value.Reason{Code: value.CodeTruncated, Sentence: "the search was given up before it had seen every entry"}
	case Damaged:
		why = Changed
	case Unsupported:
		why = value.Reason{Code: value.CodeUnsupported, Sentence: "this back end cannot read it here; bpf reads more than tracefs, and ptrace more than bpf"}
		if s.Hidden != "" {
			why.Sentence = fmt.Sprintf("in %s, which only --backend ptrace can read", s.Hidden)
		}
	}
	return value.Value{Why: why}
}

// Missing is a value that is known to be absent before any hit.
type Missing value.Reason

// Decode implements Shape.
func (m Missing) Decode(Record) value.Value { return value.Value{Why: value.Reason(m)} }

// Scalar is a Word that holds an integer, a pointer, a boolean or a float.
type Scalar struct {
	CaptureRef
	Kind value.Kind
	// Size is the width in bytes. An integer is already extended to 64 bits.
	Size int
	// Names are the enumerators, by value.
	Names map[uint64]string
}

// Decode implements Shape.
func (s Scalar) Decode(r Record) value.Value {
	word, fault := s.word(r, s.Kind == value.KindInt)
	if fault != OK {
		return s.absent(fault)
	}
	return s.value(word)
}

func (s Scalar) value(word uint64) value.Value {
	switch {
	case s.Kind == value.KindFloat && s.Size == 2:
		word = math.Float64bits(halfFloat(uint16(word)))
	case s.Kind == value.KindFloat && s.Size == 4:
		word = math.Float64bits(float64(math.Float32frombits(uint32(word))))
	case s.Kind == value.KindBool && word != 0:
		word = 1
	}
	if name, ok := s.Names[word]; ok {
		return value.Value{Kind: value.KindEnum, Bits: word, Text: name}
	}
	return value.Value{Kind: s.Kind, Bits: word}
}

// Text is a CString or Bytes capture that holds a string.
type Text struct {
	CaptureRef
	// UntilNUL says that the bytes are an array, in which a NUL ends the string.
	UntilNUL bool
	// Max is that of the capture.
	Max int
}

// Decode implements Shape.
func (t Text) Decode(r Record) value.Value {
	text, fault := t.bytes(r)
	if end := bytes.IndexByte(text, 0); t.UntilNUL && end >= 0 {
		text, fault = text[:end], OK
	}
	v := value.Value{Kind: value.KindString, Text: string(text)}
	switch fault {
	case OK:
	case Truncated:
		v.Why = t.cut(r, len(text))
	default:
		return t.absent(fault)
	}
	return v
}

// cut explains why only some bytes were kept.
func (t Text) cut(r Record, kept int) value.Reason {
	if kept == 0 && len(r.Data)+t.Max > MaxRecord {
		return RecordFull
	}
	return cutText(kept)
}

func cutText(kept int) value.Reason {
	return value.Reason{Code: value.CodeTruncated, Sentence: fmt.Sprintf("only its first %d bytes were captured; see max_string", kept)}
}

// IsUnsigned reports whether a shape is known never to give a negative number.
func IsUnsigned(s Shape) bool {
	switch s := s.(type) {
	case Scalar:
		return s.Kind == value.KindUint || s.Kind == value.KindPointer
	case Known:
		return s.Kind == value.KindUint || s.Kind == value.KindInt && int64(s.Bits) >= 0
	case FromEntry:
		return IsUnsigned(s.Shape)
	case OfLastEntry:
		return IsUnsigned(s.Shape)
	case Missing:
		return true
	}
	return false
}
