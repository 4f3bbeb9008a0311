package tracefs

import (
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// ownArgs counts the arguments that an event has besides those of a layout: the probe's number, the scrubbers'
// canary, the thread's name, and a last string that shows whether there was room for the others.
const ownArgs = 4

// format is how many arguments of each type an event has. The kernel wants all its probes to agree in that, so
// each is padded to it with arguments that read no memory.
type format map[string]int

var paddable = map[string]int{"u8": 1, "u16": 2, "u32": 4, "u64": 8, stringType: 4, earlyType: 4} // with their sizes

func formatOf(l *layout) format {
	f := format{}
	for _, a := range l.args {
		f[a.typ]++
	}
	return f
}

// join returns the least format that serves for both, if there is one within the limits.
func (f format) join(g format) (format, bool) {
	both, count, fixed := maps.Clone(f), 0, 0
	for typ, n := range g {
		both[typ] = max(both[typ], n)
	}
	for typ, n := range both {
		size, ok := paddable[typ]
		if !ok {
			if f[typ] != g[typ] {
				return nil, false
			}
			_, _ = fmt.Sscanf(typ, "u64[%d]", &size)
			size *= 8
		}
		count, fixed = count+n, fixed+n*size
	}
	return both, count <= maxArgs && fixed <= maxFixed
}

// field is an argument of an event.
type field struct {
	name, text string
	// arg is its index in the layout, or -1.
	arg      int
	isString bool
	offset   int
}

// fields lists the arguments of the probe with this number and layout. The kernel fetches them in order: so values
// come between their witnesses, and witnesses before the strings that may use up the room.
func (f format) fields(number int, l *layout) []field {
	fields := []field{{text: fmt.Sprintf(`\%d:u32`, number), arg: -1}, {text: `\0:u32`, arg: -1}}
	if l.scrubbed {
		fields[1].text = unreadCanary
	}
	own := formatOf(l)
	take := func(typ string, witness bool) {
		for i, a := range l.args {
			if a.typ == typ && a.witness == witness {
				fields = append(fields, field{text: a.text, arg: i, isString: typ == stringType})
			}
		}
	}
	take(earlyType, false)
	fields = append(fields, slices.Repeat([]field{{text: control, arg: -1}}, f[earlyType]-own[earlyType])...)
	for _, typ := range slices.Sorted(maps.Keys(f)) {
		if strings.HasPrefix(typ, "u") {
			take(typ, false)
			fields = append(fields, slices.Repeat([]field{{text: `\0:` + typ, arg: -1}}, f[typ]-own[typ])...)
		}
	}
	comm := field{text: "$comm", arg: -1, isString: true}
	fields = append(fields, slices.Repeat([]field{comm}, 1+f[stringType]-own[stringType])...)
	take(stringType, true)
	take(stringType, false)
	fields = append(fields, comm)
	for i := range fields {
		fields[i].name = fmt.Sprint("a", i)
	}
	return fields
}

// source is a probe as one event records it.
type source struct {
	*probe
	// layout is what the probe had when the event was made.
	layout *layout
	batch  *batch
	number uint32
	// counted is how many hits the kernel had passed over at the last look.
	counted uint64
	// fixed and strings are its fields, in order. The first two are its number and the canary, and the first and the
	// last string are the thread's name. A tracepoint has none.
	fixed, strings []field
}

// numberIn returns the number of the probe that made an entry of the source's event.
func (s *source) numberIn(raw []byte) uint32 {
	return binary.LittleEndian.Uint32(raw[s.fixed[0].offset:])
}

// span reads a string's __data_loc.
func (f field) span(raw []byte) (start, length int) {
	loc := binary.LittleEndian.Uint32(raw[f.offset:])
	return int(loc & 0xffff), int(loc >> 16)
}

// text returns string i of an entry, with its NUL. It ends where the next begins: its own length is not to be
// trusted, since some kernels leave all the remaining room in it when a pointer on the way cannot be read.
func (s *source) text(raw []byte, i int) []byte {
	start, _ := s.strings[i].span(raw)
	end, _ := s.strings[i+1].span(raw)
	return raw[start:end]
}

// unpack finds the value of each argument of the layout in an entry, and reuses the memory of values.
//
// The kernel measures all the strings, counts one of over 4095 bytes as empty, and then copies each into all the
// room that is left. So a string that is cut takes the last of it, and leaves none for the thread's name at the end.
func (s *source) unpack(raw []byte, values []value) []value {
	values = slices.Grow(values[:0], len(s.layout.args))[:len(s.layout.args)]
	for _, f := range s.fixed {
		if f.arg >= 0 {
			values[f.arg] = value{data: raw[f.offset:][:s.layout.args[f.arg].size]}
		}
	}
	last := len(s.strings) - 1
	if last < 0 {
		return values
	}
	_, left := s.strings[last].span(raw)
	cut := left == 0
	for i := last - 1; s.strings[i].arg >= 0; i-- {
		v := value{data: s.text(raw, i), cut: cut}
		_, v.length = s.strings[i].span(raw)
		if cut && len(v.data) > 0 {
			v.data, cut = v.data[:len(v.data)-1], false
		}
		values[s.strings[i].arg] = v
	}
	return values
}
