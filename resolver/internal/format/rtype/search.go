package rtype

import (
	"iter"
	"reflect"
	"strings"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/wire"
)

// Open returns the table in a source. How it encodes names and offsets is learned from a type that every program has:
// runtime.stack, whose fields are the words lo and hi.
func Open(s Source) (*Table, error) {
	for _, fixedLengths := range []bool{s.Release == 16, s.Release != 16} {
		t := &Table{Source: s, fixedLengths: fixedLengths}
		for d := range t.Named() {
			if d.Name != "runtime.stack" || d.Package != "runtime" {
				continue
			}
			fields, err := t.Fields(d)
			if err != nil || len(fields) != 2 || fields[0].Name != "lo" || fields[1].Name != "hi" {
				break
			}
			switch int(fields[1].Offset) {
			case 2 * s.WordSize:
				t.offsetShift = 1
				return t, nil
			case s.WordSize:
				return t, nil
			}
		}
	}
	return nil, wire.Errorf(section, 0, "the runtime's own types are not among them")
}

// Named yields the descriptors of the named types, by address.
//
// Heuristic: scanning for descriptors. The runtime lists only unnamed types, and those do not lead to a type that is
// merely put in an interface. So we try each word of the table. Other constants lie there too, and may even hold another
// Go program, so a candidate counts only if something else in the table confirms it.
func (t *Table) Named() iter.Seq[Descriptor] {
	const wanted = flagNamed | flagExtraStar | flagUncommon
	return t.scan(func(flags uint8, _ reflect.Kind) bool { return flags&wanted == wanted }, t.isConfirmed)
}

// Composite yields the descriptors of the unnamed maps, pointers and slices, by address. It scans as Named does, and the
// names of a candidate's parts must add up to its own.
func (t *Table) Composite() iter.Seq[Descriptor] {
	isWanted := func(flags uint8, kind reflect.Kind) bool {
		return flags&flagNamed == 0 && (kind == reflect.Map || kind == reflect.Pointer || kind == reflect.Slice)
	}
	return t.scan(isWanted, func(d Descriptor) bool {
		elem, err := t.At(d.Elem)
		prefix := "*"
		switch d.Kind {
		case reflect.Slice:
			prefix = "[]"
		case reflect.Map:
			key, _ := t.At(d.Key)
			prefix = "map[" + key.Name + "]"
		}
		return err == nil && d.Name == prefix+elem.Name
	})
}

// scan tries each word of the table whose flags and kind are wanted.
func (t *Table) scan(isWanted func(flags uint8, kind reflect.Kind) bool, isConfirmed func(Descriptor) bool) iter.Seq[Descriptor] {
	return func(yield func(Descriptor) bool) {
		flagsAt := 2*t.WordSize + 4
		for i := int(-t.Base % addr.Link(t.WordSize)); i+flagsAt+3 < len(t.Data); i += t.WordSize {
			if head := t.Data[i+flagsAt:]; head[1] != head[2] || !isAlignment(head[1]) || !isWanted(head[0], reflect.Kind(head[3]&kindMask)) {
				continue
			}
			if d, err := t.At(t.Base + addr.Link(i)); err == nil && isConfirmed(d) && !yield(d) {
				return
			}
		}
	}
}

// isConfirmed reports whether the pointer to a named type points back to it. Without one, its name must agree with the
// path of its package, or with its kind if it is predeclared.
func (t *Table) isConfirmed(d Descriptor) bool {
	if d.pointer != 0 {
		pointer, err := t.At(d.pointer)
		return err == nil && pointer.Kind == reflect.Pointer && pointer.Elem == d.At
	}
	if name, _, qualified := strings.Cut(d.Name, "."); qualified {
		return name != "" && strings.Contains(strings.ReplaceAll(d.Package, "-", ""), name)
	}
	return d.Name == d.Kind.String()
}
