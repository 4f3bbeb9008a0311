package types

import (
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
	"sync"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/rtype"
)

// GoReader reads the types of a Go program from its runtime's descriptors. It gives them the names and the shapes that
// Go's linker gives them in DWARF, so that nothing else needs to know where a type came from. One goroutine at a time
// may use it and its types.
type GoReader struct {
	table *rtype.Table
	mapOf MapMaker
	known map[addr.Link]*Type
	// Declared returns the descriptors of the named types. The slice is shared.
	Declared func() []rtype.Descriptor
}

// MapMaker returns the type of a map, given its key, its element, and the bucket or group that holds several of them.
type MapMaker func(name string, key, elem, group func() *Type, wordSize int) *Type

// NewGoReader returns a reader of the types in a table.
func NewGoReader(table *rtype.Table, mapOf MapMaker) *GoReader {
	declared := sync.OnceValue(func() []rtype.Descriptor { return slices.Collect(table.Named()) })
	return &GoReader{table: table, mapOf: mapOf, known: map[addr.Link]*Type{}, Declared: declared}
}

// Named returns the descriptors that a name may mean. It gives the package by its whole path, as in "net/http.Request",
// or else by its name or the end of its path.
func (r *GoReader) Named(name string) []rtype.Descriptor {
	var exact, short []rtype.Descriptor
	for _, d := range r.Declared() {
		if full := d.FullName(); full == name {
			exact = append(exact, d)
		} else if d.Name == name || strings.HasSuffix(full, "/"+name) {
			short = append(short, d)
		}
	}
	if exact != nil {
		return exact
	}
	return short
}

// Composite yields the unnamed maps, pointers and slices, with their names.
func (r *GoReader) Composite() iter.Seq2[string, addr.Link] {
	return func(yield func(string, addr.Link) bool) {
		for d := range r.table.Composite() {
			if !yield(r.spell(d, new(MaxNesting)), d.At) {
				return
			}
		}
	}
}

// Descriptor returns the descriptor at an address.
func (r *GoReader) Descriptor(at addr.Link) (rtype.Descriptor, error) { return r.table.At(at) }

var damagedGo = named("(a type whose descriptor is damaged)", Type{Kind: Opaque, Lang: Go, Size: Unknown})

// Read returns the type whose descriptor lies at an address. It is Opaque if that is damaged.
func (r *GoReader) Read(at addr.Link) *Type {
	t, ok := r.known[at]
	if !ok {
		t = damagedGo
		if d, err := r.table.At(at); err == nil {
			t = r.read(d)
		}
		r.known[at] = t
	}
	return t
}

func (r *GoReader) read(d rtype.Descriptor) *Type {
	budget := MaxNesting
	name, word := r.spell(d, &budget), r.table.WordSize
	t := named(name, Type{Lang: Go, Size: d.Size, WordSize: word})
	elem := func() *Type { return r.Read(d.Elem) }
	length := named("int", Type{Kind: Int, Lang: Go, Size: int64(word), Signed: true})
	switch d.Kind {
	case reflect.Bool:
		t.Kind = Bool
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		t.Kind, t.Signed = Int, true
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64, reflect.Uintptr:
		t.Kind = Int
	case reflect.Float32, reflect.Float64:
		t.Kind = Float
	case reflect.Complex64, reflect.Complex128:
		t.Kind, t.elem = Complex, func() *Type { return Floating(int(d.Size / 2)) }
	case reflect.Pointer:
		t.Kind, t.elem = Pointer, elem
	case reflect.UnsafePointer, reflect.Func:
		t.Kind = Pointer
	case reflect.Map:
		return r.mapOf(name, func() *Type { return r.Read(d.Key) }, elem, func() *Type { return r.Read(d.Group) }, word)
	case reflect.Chan:
		t.Kind, t.GoKind, t.elem = Pointer, d.Kind, sync.OnceValue(r.channel)
	case reflect.Array:
		of, err := r.table.At(d.Elem)
		if err != nil || of.Size*d.Count != d.Size {
			return damagedGo
		}
		t.Kind, t.Count, t.Size, t.elem = Array, d.Count, arraySize(&Type{Size: of.Size}, d.Count), elem
	case reflect.Struct:
		t.Kind, t.Tag, t.GoKind, t.layout = Struct, name, d.Kind, sync.OnceValue(func() *Layout { return r.layout(d) })
	case reflect.String:
		t.GoKind = d.Kind
		r.words(t, name, func() []Member {
			return []Member{{Name: "str", Type: r.pointerTo(named("uint8", Type{Kind: Int, Lang: Go, Size: 1}))}, {Name: "len", Type: length}}
		})
	case reflect.Slice:
		t.GoKind = d.Kind
		r.words(t, name, func() []Member {
			return []Member{{Name: "array", Type: r.pointerTo(elem())}, {Name: "len", Type: length}, {Name: "cap", Type: length}}
		})
	case reflect.Interface:
		r.describeInterface(t, d.Count > 0)
	}
	return t
}

// channel returns what a channel points to.
func (r *GoReader) channel() *Type {
	if found := r.Named("runtime.hchan"); len(found) == 1 {
		return r.Read(found[0].At)
	}
	return VoidType
}

// words makes t a struct whose members take one word each.
func (r *GoReader) words(t *Type, tag string, members func() []Member) {
	t.Kind, t.Tag, t.layout = Struct, tag, sync.OnceValue(func() *Layout {
		l := &Layout{Members: members()}
		for i := range l.Members {
			l.Members[i].Bit = int64(8 * i * r.table.WordSize)
		}
		return l
	})
}

func (r *GoReader) pointerTo(elem *Type) *Type {
	return PointerTo(elem, r.table.WordSize).Renamed("*" + elem.String())
}

// describeInterface makes t a runtime.iface, or a runtime.eface if it has no methods. Of an itab it gives the two words
// that every release begins it with.
func (r *GoReader) describeInterface(t *Type, hasMethods bool) {
	word := r.table.WordSize
	address := named("unsafe.Pointer", Type{Kind: Pointer, Lang: Go, Size: int64(word)})
	tag, first := "runtime.eface", Member{Name: "_type", Type: address}
	if hasMethods {
		itab := named("runtime.itab", Type{Lang: Go, Size: int64(2 * word), WordSize: word})
		r.words(itab, itab.String(), func() []Member { return []Member{{Name: "inter", Type: address}, {Name: "_type", Type: address}} })
		tag, first = "runtime.iface", Member{Name: "tab", Type: r.pointerTo(itab)}
	}
	t.GoKind = reflect.Struct
	r.words(t, tag, func() []Member { return []Member{first, {Name: "data", Type: address}} })
}

func (r *GoReader) layout(d rtype.Descriptor) *Layout {
	fields, err := r.table.Fields(d)
	if err != nil {
		return &Layout{Incomplete: true}
	}
	l := &Layout{Align: Unknown}
	for _, f := range fields {
		t := r.Read(f.Type)
		if f.Offset+t.Size > d.Size {
			t = damagedGo
		}
		l.Members = append(l.Members, Member{Name: f.Name, Type: t, Bit: 8 * f.Offset, Artificial: f.Name == "_"})
	}
	return l
}

// spell names a type with the paths of its packages. An unnamed struct, function or interface keeps the short names.
func (r *GoReader) spell(d rtype.Descriptor, budget *int) string {
	if *budget--; d.Named || *budget < 0 {
		return d.FullName()
	}
	part := func(at addr.Link) string {
		inner, err := r.table.At(at)
		if err != nil {
			return damagedGo.String()
		}
		return r.spell(inner, budget)
	}
	switch d.Kind {
	case reflect.Pointer:
		return "*" + part(d.Elem)
	case reflect.Slice:
		return "[]" + part(d.Elem)
	case reflect.Array:
		return brackets(d.Count) + part(d.Elem)
	case reflect.Map:
		return fmt.Sprintf("map[%s]%s", part(d.Key), part(d.Elem))
	case reflect.Chan:
		direction, _, _ := strings.Cut(d.Name, " ")
		return direction + " " + part(d.Elem)
	}
	return d.Name
}
