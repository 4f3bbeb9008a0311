package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"math"

	"probescript/internal/value"
)

// Struct is a struct, a union or a tuple.
type Struct struct {
	// Anchor, if it is set, is a capture that fails when the whole struct is absent, as behind a null pointer.
	Anchor *CaptureRef
	Fields []Field
	Items  []Shape
	// Cut says that members were left out.
	Cut bool
}

// Decode implements Shape.
func (s Struct) Decode(r Record) value.Value {
	if s.Anchor != nil {
		if fault := r.Fault(s.Anchor.Capture); fault != OK && fault != Truncated {
			return s.Anchor.absent(fault)
		}
	}
	v := value.Value{Kind: value.KindStruct}
	for _, f := range s.Fields {
		v.Members = append(v.Members, value.Member{Name: f.Name, Value: f.Shape.Decode(r)})
	}
	for _, item := range s.Items {
		v.Items = append(v.Items, item.Decode(r))
	}
	if s.Cut {
		v.Why = value.Reason{Code: value.CodeTruncated, Sentence: "it has more members than one event holds; capture those that you need"}
	}
	return v
}

// List is a list whose elements each have captures of their own.
type List struct {
	// Length counts all the elements, of which Items are the first.
	Length CaptureRef
	Items  []Shape
	// Limit says what bounds Items, if max_items does not.
	Limit string
}

// Decode implements Shape.
func (l List) Decode(r Record) value.Value {
	length, fault := l.Length.word(r, false)
	if fault != OK {
		return l.Length.absent(fault)
	}
	v := value.Value{Kind: value.KindList}
	for _, item := range l.Items[:min(length, uint64(len(l.Items)))] {
		v.Items = append(v.Items, item.Decode(r))
	}
	if length > uint64(len(l.Items)) {
		v.Why = cutList(len(l.Items), l.Limit)
	}
	return v
}

func cutList(kept int, limit string) value.Reason {
	return value.Reason{Code: value.CodeTruncated, Sentence: fmt.Sprintf("only its first %d items were captured; %s", kept, cmp.Or(limit, "see max_items"))}
}

// Packed is a list whose elements lie in one Bytes capture.
type Packed struct {
	CaptureRef
	Stride int
	// Item decodes the first element. It reads nothing but that capture.
	Item Shape
	// Limit says what bounds the capture, if max_items does not.
	Limit string
}

// Decode implements Shape.
func (p Packed) Decode(r Record) value.Value {
	data, fault := p.bytes(r)
	if fault != OK && fault != Truncated {
		return p.absent(fault)
	}
	v := value.Value{Kind: value.KindList, Items: make([]value.Value, len(data)/p.Stride)}
	for i := range v.Items {
		v.Items[i] = p.Item.Decode(r)
		r.element += p.Stride
	}
	if fault == Truncated && len(data) == 0 {
		v.Why = RecordFull
	} else if fault == Truncated {
		v.Why = cutList(len(v.Items), p.Limit)
	}
	return v
}

// Spelled is a string whose bytes are the items of a list, because they are not in memory.
type Spelled struct {
	List     Shape
	UntilNUL bool
}

// Decode implements Shape.
func (s Spelled) Decode(r Record) value.Value {
	list := s.List.Decode(r)
	if list.Kind != value.KindList {
		return list
	}
	var text bytes.Buffer
	for _, item := range list.Items {
		if item.Kind == value.KindAbsent {
			return item
		}
		if s.UntilNUL && item.Bits == 0 {
			return value.Value{Kind: value.KindString, Text: text.String()}
		}
		text.WriteByte(byte(item.Bits))
	}
	return value.Value{Kind: value.KindString, Text: text.String(), Why: list.Why}
}

// Choice is one of several shapes, by the value of a tag.
type Choice struct {
	Tag CaptureRef
	// Case returns the shape for a value of the tag.
	Case func(tag uint64) Shape
}

// Decode implements Shape.
func (c Choice) Decode(r Record) value.Value {
	tag, fault := c.Tag.word(r, false)
	if fault != OK {
		return c.Tag.absent(fault)
	}
	return c.Case(tag).Decode(r)
}

// Known is a value that is the same at every hit.
type Known value.Value

// Decode implements Shape.
func (k Known) Decode(Record) value.Value { return value.Value(k) }

// Wide is a number of two words: a 128-bit integer, which has a value when it fits in 64 bits, or a float,
// which is rounded to a double.
type Wide struct {
	Low, High CaptureRef
	Kind      value.Kind
	// Extended marks the x87's float. Any other is IEEE 754's binary128.
	Extended bool
}

// Decode implements Shape.
func (w Wide) Decode(r Record) value.Value {
	low, fault := w.Low.word(r, false)
	if fault != OK {
		return w.Low.absent(fault)
	}
	high, fault := w.High.word(r, false)
	switch {
	case fault != OK:
		return w.High.absent(fault)
	case w.Kind == value.KindFloat && !w.Extended:
		return value.Value{Kind: value.KindFloat, Bits: math.Float64bits(quadFloat(low, high))}
	case w.Kind == value.KindFloat:
		return value.Value{Kind: value.KindFloat, Bits: math.Float64bits(ExtendedFloat(low, uint16(high)))}
	case high == 0:
		return value.Value{Kind: value.KindUint, Bits: low}
	case w.Kind == value.KindInt && high == math.MaxUint64 && int64(low) < 0:
		return value.Value{Kind: value.KindInt, Bits: low}
	}
	return value.Value{Why: value.Reason{Code: value.CodeUnsupported, Sentence: fmt.Sprintf("it does not fit in 64 bits: %#x%016x", high, low)}}
}
