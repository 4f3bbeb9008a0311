package types

import (
	godwarf "debug/dwarf"
	"fmt"
	"slices"
	"strings"
	"sync"

	"probescript/internal/arch"
	"probescript/resolver/internal/format/dwarf"
)

// Reader reads the types of one file. One goroutine at a time may use it and its types.
type Reader struct {
	cpu   *arch.CPU
	data  *dwarf.Data
	known map[dwarf.DIE]*Type
	depth int
	hints Hints
	// passed caches the classes that are known not to be passed ByReference, since one class may contain another many
	// times.
	passed map[dwarf.DIE]Passing
}

// LongDouble is the format of a long double of 16 bytes on x86, which DWARF does not give.
type LongDouble uint8

// The formats.
const (
	UnknownLongDouble LongDouble = iota
	X87
	Binary128
)

// Hints answer the questions about types that DWARF leaves open.
type Hints struct {
	// LongDouble returns the format of long double in a unit.
	LongDouble func(*dwarf.Unit) LongDouble
	// IsBox reports whether a Rust pointer type of this name owns what it points to, and so is shown as that.
	IsBox func(name string) bool
	// Libc is the C library that the file uses.
	Libc Libc
}

// NewReader returns a Reader of the types in data.
func NewReader(c *arch.CPU, data *dwarf.Data, hints Hints) *Reader {
	return &Reader{cpu: c, data: data, hints: hints, known: map[dwarf.DIE]*Type{}, passed: map[dwarf.DIE]Passing{}}
}

// Of returns the type of a variable or a member, or that of a function's result.
func (r *Reader) Of(d dwarf.DIE) *Type {
	t := r.Read(d.Type())
	if t.Kind == Pointer && isUnderConstruction(d) {
		return t.PointerToExact(t.Elem().Tag)
	}
	return t
}

var damaged = named("(a type that nests too deeply)", Type{Kind: Opaque, Size: Unknown})

// Read returns the type that d describes.
func (r *Reader) Read(d dwarf.DIE) *Type {
	if !d.Valid() {
		return VoidType
	}
	t, ok := r.known[d]
	if !ok {
		if r.depth >= 4*MaxNesting {
			return damaged
		}
		r.depth++
		t = r.read(d)
		r.depth--
		r.known[d] = t
	}
	return t
}

// Named returns a type by a name such as "req_t", "ns::T" or "struct req". If several units define it, near is
// preferred.
func (r *Reader) Named(name string, near *dwarf.Unit) (*Type, bool) {
	var tags []dwarf.Tag
	if keyword, rest, ok := strings.Cut(name, " "); ok && keywordTags[keyword] != nil {
		tags, name = keywordTags[keyword], rest
	}
	var best dwarf.DIE
	for _, d := range r.data.Types(func(n string) bool { return n == name || strings.HasSuffix(name, "::"+n) }, tags...) {
		if full := d.QualifiedName(); full == name || strings.HasSuffix(full, "::"+name) && !strings.HasSuffix(name, ">") {
			if !best.Valid() || d.Unit() == near && best.Unit() != near {
				best = d
			}
		}
	}
	if !best.Valid() && strings.Contains(name, "<") {
		best = r.instanceNamed(name, near, templateDepth)
	}
	if !best.Valid() && !strings.HasSuffix(name, ">") {
		best = r.goNamed(name)
	}
	return r.Read(best), best.Valid()
}

// goNamed finds a Go type by the last part of its package's path, as in "http.Request", unless two packages fit.
func (r *Reader) goNamed(name string) dwarf.DIE {
	found := r.data.Types(func(n string) bool {
		return n == name || strings.HasSuffix(n, "/"+name) && !strings.ContainsAny(n, "*[( ")
	})
	if len(found) == 0 || slices.ContainsFunc(found, func(d dwarf.DIE) bool { return d.Name() != found[0].Name() }) {
		return dwarf.DIE{}
	}
	return found[0]
}

var keywordTags = map[string][]dwarf.Tag{
	"struct": {godwarf.TagStructType, godwarf.TagClassType},
	"class":  {godwarf.TagStructType, godwarf.TagClassType},
	"union":  {godwarf.TagUnionType},
	"enum":   {godwarf.TagEnumerationType},
}

// languageOf returns the family of the unit that holds d.
func languageOf(d dwarf.DIE) Language {
	switch d.Origin().Unit().Language {
	case dwarf.LangGo:
		return Go
	case dwarf.LangRust:
		return Rust
	}
	return C
}

func number(d dwarf.DIE, attr dwarf.Attr) int64 {
	if n, ok := d.Attr(attr).Int(); ok && n >= 0 && n < 1<<48 {
		return n
	}
	return Unknown
}

func (r *Reader) read(d dwarf.DIE) *Type {
	t := &Type{Kind: Opaque, Lang: languageOf(d), Size: number(d, godwarf.AttrByteSize), WordSize: r.cpu.WordSize, Libc: r.hints.Libc}
	switch d.Tag() {
	case godwarf.TagTypedef, godwarf.TagConstType, godwarf.TagVolatileType, godwarf.TagRestrictType, godwarf.TagAtomicType:
		*t = *r.Of(d)
		t.Atomic = t.Atomic || d.Tag() == godwarf.TagAtomicType
		if t.Lang == Go {
			r.goTypedef(d, t)
		}
	case godwarf.TagBaseType:
		r.base(d, t)
	case godwarf.TagPointerType, godwarf.TagReferenceType, godwarf.TagRvalueReferenceType:
		t.Kind, t.Size, t.elem = Pointer, int64(r.cpu.WordSize), func() *Type { return r.Of(d) }
		name := d.Name()
		if d.Tag() != godwarf.TagPointerType || t.Lang == Rust && (strings.HasPrefix(name, "&") || r.hints.IsBox(name)) {
			t.Kind = Reference
		}
	case godwarf.TagUnspecifiedType:
		if d.Name() == "decltype(nullptr)" {
			t.Kind, t.Size = Pointer, int64(r.cpu.WordSize)
		}
	case godwarf.TagSubroutineType:
		if t.Lang == Go { // a func value
			t.Kind, t.Size = Pointer, int64(r.cpu.WordSize)
		}
	case godwarf.TagEnumerationType:
		r.enum(d, t)
	case godwarf.TagStructType, godwarf.TagClassType, godwarf.TagUnionType:
		r.aggregate(d, t)
	case godwarf.TagArrayType:
		const attrGNUVector = 0x2107
		t = r.array(d)
		t.Vector = d.Own(attrGNUVector).Flag()
	}
	if tag := d.Tag(); (tag == godwarf.TagTypedef || tag == godwarf.TagBaseType) && isWideChar(d.Name(), t) {
		t.WideChar = true
	}
	const bigEndian = 1 // DW_END_big, which gcc's scalar_storage_order gives
	if number(d, godwarf.AttrEndianity) == bigEndian {
		t.Kind, t.bigEndian = Opaque, true
	}
	t.name = sync.OnceValue(func() string { return spell(d, MaxNesting) })
	return t
}

// base reads a base type, by its encoding (DWARF 5, section 7.8).
func (r *Reader) base(d dwarf.DIE, t *Type) {
	const address, boolean, complexFloat, float, signed, signedChar, unsigned, unsignedChar, utf = 1, 2, 3, 4, 5, 6, 7, 8, 0x10
	name := d.Name()
	switch encoding := number(d, godwarf.AttrEncoding); encoding {
	case boolean:
		t.Kind = Bool
	case complexFloat:
		half := Floating(int(t.Size / 2))
		r.floatFormat(d, half)
		t.Kind, t.elem = Complex, func() *Type { return half }
	case float:
		t.Kind = Float
		r.floatFormat(d, t)
	case address, signed, signedChar, unsigned, unsignedChar, utf:
		t.Kind, t.Signed, t.Char = Int, encoding == signed || encoding == signedChar, (name == "char" || name == "char8_t") && t.Size == 1
	}
	if t.Size == 0 { // Rust's () and !
		t.Kind = Struct
	}
}

// floatFormat tells apart the floats of one size, for which DWARF has only their names. One that is not known is Opaque.
func (r *Reader) floatFormat(d dwarf.DIE, t *Type) {
	name := d.Name()
	is := func(names ...string) bool {
		return slices.ContainsFunc(names, func(n string) bool { return strings.HasSuffix(name, n) })
	}
	switch isX86 := r.cpu == arch.AMD64 || r.cpu == arch.I386; {
	case t.Size == 2 && !is("_Float16", "__fp16", "f16") || t.Size == 2 && is("bf16"):
		t.Kind = Opaque
	case t.Size <= 8 || !isX86:
	case is("128", "(kind=16)"):
	case is("_Float64x", "__float80", "(kind=10)") || t.Size == 12:
		t.Extended = true
	case is("long double"):
		format := r.hints.LongDouble(d.Unit())
		if t.Extended = format == X87; format == UnknownLongDouble {
			t.Kind = Opaque
		}
	default:
		t.Kind = Opaque
	}
}

func (r *Reader) enum(d dwarf.DIE, t *Type) {
	t.Kind, t.Enumerators = Int, map[uint64]string{}
	if under := r.Of(d); under.Kind == Int {
		t.Signed, t.Size = under.Signed, under.Size
	}
	if t.Size < 1 || t.Size > 8 {
		return
	}
	values := map[string]uint64{}
	var names []string
	for e := range d.Children() {
		if value := e.Own(godwarf.AttrConstValue); e.Tag() == godwarf.TagEnumerator {
			n, _ := value.Int()
			t.Signed = t.Signed || !d.Type().Valid() && value.Signed() && n < 0
			values[e.Name()], names = uint64(n), append(names, e.Name())
		}
	}
	for _, name := range names {
		shift := 64 - 8*t.Size
		value := values[name] << shift >> shift
		if t.Signed {
			value = uint64(int64(value<<shift) >> shift)
		}
		if _, taken := t.Enumerators[value]; !taken {
			t.Enumerators[value] = name
		}
	}
}

func brackets(count int64) string {
	if count == Unknown {
		return "[]"
	}
	return fmt.Sprintf("[%d]", count)
}

// spell names a type as the source does.
func spell(d dwarf.DIE, depth int) string {
	switch {
	case !d.Valid():
		return "void"
	case depth == 0:
		return "…"
	}
	inner := func() string { return spell(d.Type(), depth-1) }
	keyword := map[dwarf.Tag]string{
		godwarf.TagStructType: "struct", godwarf.TagClassType: "class", godwarf.TagUnionType: "union",
		godwarf.TagEnumerationType: "enum", godwarf.TagConstType: "const", godwarf.TagVolatileType: "volatile",
	}[d.Tag()]
	if d.Name() != "" {
		name := fullName(d, min(depth, templateDepth))
		if keyword != "" && d.Origin().Unit().Language.IsC() {
			return keyword + " " + name
		}
		return name
	}
	switch d.Tag() {
	case godwarf.TagPointerType:
		return starred(inner())
	case godwarf.TagReferenceType:
		return inner() + " &"
	case godwarf.TagRvalueReferenceType:
		return inner() + " &&"
	case godwarf.TagConstType, godwarf.TagVolatileType:
		if d.Type().Tag() == godwarf.TagPointerType {
			return inner() + keyword
		}
		return keyword + " " + strings.TrimPrefix(inner(), keyword+" ")
	case godwarf.TagArrayType:
		name := inner()
		for _, sub := range dimensions(d) {
			name += brackets(countOf(sub))
		}
		return name
	case godwarf.TagSubroutineType:
		return inner() + " ()"
	case godwarf.TagRestrictType, godwarf.TagAtomicType:
		return inner()
	}
	return strings.TrimSpace(keyword + " {…}")
}
