package offload

import (
	"encoding/binary"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/plan"
	"probescript/internal/render"
	"probescript/internal/value"
)

// formatted is the text that hex or texts gives for a number or a field. It can only be a key: the kernel counts by the
// value, which is formatted when the counts are merged.
type formatted struct {
	of   symbol
	kind value.Kind
}

// allFormatted is texts(e).
type allFormatted struct{}

// format calls the builtin of this name, if it is hex or texts.
func (p *path) format(builtin string, args []symbol) (text symbol, ok bool) {
	if len(args) != 1 {
		return nil, false
	}
	if _, isEvent := args[0].(event); builtin == "texts" && isEvent {
		return allFormatted{}, true
	}
	if builtin != "hex" {
		return nil, false
	}
	v := p.plain(args[0])
	if kind(v) == lua.LTNil {
		return none, true
	}
	return formatted{p.integer(p.argument([]symbol{v}, 0)), value.KindPointer}, true
}

// formattedField is a member of texts(e).
func (p *path) formattedField(name string) symbol {
	if !slices.ContainsFunc(p.Point.Fields, func(f plan.Field) bool { return f.Name == name }) {
		return none
	}
	return formatted{p.field(name), value.KindInt} // the only number is a duration
}

func (t *tallyBuilder) formattedPart(s formatted) func(key []uint64) lua.LValue {
	if n, ok := s.of.(number); ok {
		word := t.word(n.expr)
		return func(key []uint64) lua.LValue { return textOf(value.Value{Kind: s.kind, Bits: word(key)}) }
	}
	f := s.of.(field)
	switch shape := f.shape.(type) {
	case plan.Missing, plan.Known:
		text := textOf(shape.Decode(plan.Record{}))
		return func([]uint64) lua.LValue { return text }
	case plan.Scalar:
		w, why := t.takeWord(f, shape)
		word, fault := t.word(w), t.word(why)
		return func(key []uint64) lua.LValue { return textOf(decodeWord(shape, word(key), fault(key))) }
	case plan.Text:
		text, why := t.takeText(f, shape)
		if c := t.Point.Plan.Captures[shape.Capture]; shape.UntilNUL && text.long == nil && c.Len != plan.Const(c.Max) {
			t.refuse("e.%s is an array that max_string cuts", f.name)
		}
		t.checkArray(shape)
		bytes, fault := t.textPart(text, plan.Const(1)), t.word(why)
		return func(key []uint64) lua.LValue {
			return textOf(decodeText(shape, bytes(key).String(), plan.Fault(fault(key))))
		}
	}
	t.refuse("e.%s is neither an integer nor a string", f.name)
	return nil
}

// textOf returns a value as texts gives it.
func textOf(v value.Value) lua.LValue { return lua.LString(render.Text(nil, v)) }

// decodeText gives the value that an event would have for a string.
func decodeText(shape plan.Text, text string, fault plan.Fault) value.Value {
	if shape.UntilNUL && fault == plan.Truncated { // it fills its array
		fault = plan.OK
	}
	const start = 9
	data := append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))<<32|start), byte(fault))
	return plan.Text{}.Decode(plan.Record{Captures: 1, Data: append(data, text...)})
}
