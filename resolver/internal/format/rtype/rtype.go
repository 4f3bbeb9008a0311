// Package rtype reads the type descriptors by which Go's runtime allocates, compares and reflects, and which stripping
// therefore leaves in a program. It knows the layouts of Go 1.16 to 1.27 (internal/abi/type.go).
//
//	rtype.go   a [Table], and the [Descriptor] at an address
//	search.go  finding the descriptors, and which layout a file uses
package rtype

import (
	"math/bits"
	"reflect"
	"strings"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/wire"
)

const section = "Go's type descriptors"

// Source is the part of a file that holds the descriptors.
type Source struct {
	// Data lies at Base, which is runtime.types. The offsets in descriptors count from there.
	Data []byte
	Base addr.Link
	// Pointer returns what a word holds once the file is relocated.
	Pointer  func(slot addr.Link) addr.Link
	WordSize int
	// Release is as the 21 of Go 1.21.
	Release int
}

// Table is the descriptors of one program or library.
type Table struct {
	Source
	// fixedLengths says that the length of a name takes two bytes, as in Go 1.16, and is not a varint.
	fixedLengths bool
	// offsetShift is 1 where a field's offset shares its word with a flag, as it does before Go 1.19.
	offsetShift int
}

// Descriptor is a decoded abi.Type, with the parts that follow it for its kind.
type Descriptor struct {
	At   addr.Link
	Kind reflect.Kind
	Size int64
	// Name is as %T prints it, with the name of each package and not its path.
	Name string
	// Named says that the type was declared. Package is then the path of its package, or empty if it is predeclared.
	Named   bool
	Package string
	// Direct says that an interface holds such a value itself, and not a pointer to a copy.
	Direct bool
	// Elem is the descriptor of the element of an array, channel, map, pointer or slice. Key and Group are those of a
	// map's key, and of the bucket or group that holds several entries.
	Elem, Key, Group addr.Link
	// Count is that of an array's elements, a struct's fields or an interface's methods.
	Count int64

	fields addr.Link
	// pointer is the descriptor of the pointer to this type, or 0 if the linker dropped it.
	pointer addr.Link
}

// The bits of abi.TFlag. Go 1.26 moved flagDirect there from the kind.
const (
	flagUncommon  = 1 << 0
	flagExtraStar = 1 << 1
	flagNamed     = 1 << 2
	flagDirect    = 1 << 5
	kindMask      = 1<<5 - 1
)

// maxSize is more than any type's size. The runtime itself declares arrays of 2^50 bytes.
const maxSize = 1 << 56

// cursor returns a cursor at an address. One outside the table has failed.
func (t *Table) cursor(at addr.Link) wire.Cursor { return wire.At(section, t.Data, uint64(at-t.Base)) }

func (t *Table) pointer(c *wire.Cursor) addr.Link {
	slot := t.Base + addr.Link(c.Pos())
	c.Skip(uint64(t.WordSize))
	return t.Pointer(slot)
}

func (t *Table) number(c *wire.Cursor) int64 {
	n := c.Uint(t.WordSize)
	if n >= maxSize {
		c.Failf("%d is too large for a size, an offset or a count", n)
	}
	return int64(n)
}

// name reads the abi.Name at an address. A failure becomes that of c.
func (t *Table) name(c *wire.Cursor, at addr.Link) string {
	const longest = 1 << 20
	text := t.cursor(at)
	text.Skip(1) // its flags
	var length uint64
	if t.fixedLengths {
		length = uint64(bits.ReverseBytes16(text.U16()))
	} else {
		length = text.ULEB()
	}
	if length == 0 || length > longest {
		text.Failf("no name begins here")
	}
	name := string(text.Bytes(length))
	c.Fail(text.Err())
	return name
}

// At returns the descriptor at an address.
func (t *Table) At(at addr.Link) (Descriptor, error) {
	c, word := t.cursor(at), uint64(t.WordSize)
	d := Descriptor{At: at, Size: t.number(&c)}
	pointerBytes := t.number(&c)
	c.Skip(4) // the hash
	flags, align, fieldAlign, kind := c.U8(), c.U8(), c.U8(), c.U8()
	d.Kind, d.Named, d.Direct = reflect.Kind(kind&kindMask), flags&flagNamed != 0, (flags|kind)&flagDirect != 0
	if size, fixed := t.sizeOf(d.Kind); fixed && d.Size != size || d.Kind == reflect.Invalid || d.Kind > reflect.UnsafePointer ||
		pointerBytes > d.Size || !isAlignment(align) || align != fieldAlign || d.Direct && uint64(d.Size) != word {
		c.Failf("no type descriptor begins here")
		return Descriptor{}, c.Err()
	}
	c.Skip(2 * word) // the function that compares, and the map of pointers
	if d.Name = t.name(&c, t.Base+addr.Link(c.U32())); !strings.HasPrefix(d.Name, "*") {
		c.Failf("the name of a type lacks the star that it shares with its pointer's")
	} else if flags&flagExtraStar != 0 {
		d.Name = d.Name[1:]
	}
	if offset := int32(c.U32()); offset > 0 {
		d.pointer = t.Base + addr.Link(offset)
	}
	t.readParts(&c, &d)
	if d.Named && flags&flagUncommon != 0 {
		if offset := c.U32(); offset != 0 && strings.Contains(d.Name, ".") {
			d.Package = t.name(&c, t.Base+addr.Link(offset))
		}
	}
	return d, c.Err()
}

func isAlignment(n uint8) bool { return n == 1 || n == 2 || n == 4 || n == 8 }

// sizeOf returns the size of a kind whose types all have the same.
func (t *Table) sizeOf(kind reflect.Kind) (size int64, fixed bool) {
	word := int64(t.WordSize)
	switch kind {
	case reflect.Bool, reflect.Int8, reflect.Uint8:
		return 1, true
	case reflect.Int16, reflect.Uint16:
		return 2, true
	case reflect.Int32, reflect.Uint32, reflect.Float32:
		return 4, true
	case reflect.Int64, reflect.Uint64, reflect.Float64, reflect.Complex64:
		return 8, true
	case reflect.Complex128:
		return 16, true
	case reflect.String, reflect.Interface:
		return 2 * word, true
	case reflect.Slice:
		return 3 * word, true
	case reflect.Array, reflect.Struct:
		return 0, false
	}
	return word, true
}

// readParts reads what a kind adds to abi.Type, and leaves c at the abi.UncommonType.
func (t *Table) readParts(c *wire.Cursor, d *Descriptor) {
	word := uint64(t.WordSize)
	switch d.Kind {
	case reflect.Pointer, reflect.Slice:
		d.Elem = t.pointer(c)
	case reflect.Chan:
		d.Elem = t.pointer(c)
		c.Skip(word) // the direction
	case reflect.Array:
		d.Elem = t.pointer(c)
		c.Skip(word) // the slice of the same element
		d.Count = t.number(c)
	case reflect.Func:
		c.Skip(word) // the counts of parameters and results, with their padding
	case reflect.Struct, reflect.Interface:
		c.Skip(word) // the package of unexported names
		if d.fields, d.Count = t.pointer(c), t.number(c); t.number(c) != d.Count {
			c.Failf("the list of fields or methods has spare room")
		}
	case reflect.Map:
		d.Key, d.Elem, d.Group = t.pointer(c), t.pointer(c), t.pointer(c)
		c.Skip(word) // the hash function
		c.Skip(t.mapTail(c, d.Group))
	}
}

// mapTail returns the size of the sizes, offsets and flags that end a map's descriptor. Go 1.24 and 1.25 can build
// either kind of map, and the name of the group tells which.
func (t *Table) mapTail(c *wire.Cursor, group addr.Link) uint64 {
	word := uint64(t.WordSize)
	of := t.cursor(group)
	of.Skip(4*word + 8)
	name := t.name(&of, t.Base+addr.Link(of.U32()))
	switch c.Fail(of.Err()); {
	case strings.HasPrefix(name, "*map.bucket["):
		return 8
	case t.Release < 27:
		return 4 * word
	}
	return 7 * word
}

// Field is a field of a struct. An embedded one has the name of its type.
type Field struct {
	Name   string
	Type   addr.Link
	Offset int64
}

// Fields returns the fields of a struct.
func (t *Table) Fields(d Descriptor) ([]Field, error) {
	if d.Kind != reflect.Struct || d.Count == 0 {
		return nil, nil
	}
	var fields []Field
	c := t.cursor(d.fields)
	for last := int64(0); int64(len(fields)) < d.Count && c.Err() == nil; {
		f := Field{Name: t.name(&c, t.pointer(&c)), Type: t.pointer(&c), Offset: t.number(&c) >> t.offsetShift}
		if f.Offset < last || f.Offset > d.Size {
			c.Failf("a field of %s is out of place", d.Name)
		}
		fields, last = append(fields, f), f.Offset
	}
	return fields, c.Err()
}

// FullName returns the name of a named type with the path of its package, as DWARF gives it: "net/http.Request".
func (d Descriptor) FullName() string {
	if d.Package == "" || strings.HasPrefix(d.Name, d.Package+".") {
		return d.Name
	}
	_, own, _ := strings.Cut(d.Name, ".")
	return d.Package + "." + own
}
