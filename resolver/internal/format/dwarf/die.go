package dwarf

import (
	"debug/dwarf"
	"fmt"
	"slices"
	"strings"

	"probescript/resolver/internal/format/wire"
)

const (
	// maxOrigins bounds a chain of abstract origins and specifications. Real ones have up to four links.
	maxOrigins = 16
	// maxQualifiers bounds the namespaces and classes around a name.
	maxQualifiers = 256
)

// DIE is a handle on a debugging information entry. It is comparable. The zero DIE is not Valid, and its methods give
// zero values.
type DIE struct {
	unit   *Unit
	offset uint64
}

// Valid reports whether d is an entry.
func (d DIE) Valid() bool { return d.unit != nil }

// Unit returns the unit that holds d.
func (d DIE) Unit() *Unit { return d.unit }

func (d DIE) String() string { return fmt.Sprintf("%v %q at %#x", d.Tag(), d.Name(), d.offset) }

// open returns d's layout, or nil, and puts c at its first attribute.
func (d DIE) open(c *wire.Cursor) *abbrev {
	if !d.Valid() {
		return nil
	}
	*c = d.unit.cursor(d.offset)
	a := d.unit.readAbbrev(c)
	if a == nil {
		c.Failf("a DIE should be here")
		d.unit.file.check(c.Err())
	}
	return a
}

func (d DIE) abbrev() *abbrev { return d.open(new(wire.Cursor)) }

// Tag returns d's tag.
func (d DIE) Tag() Tag {
	if a := d.abbrev(); a != nil {
		return a.tag
	}
	return 0
}

// Own returns an attribute that d itself has.
func (d DIE) Own(attr Attr) Value {
	var c wire.Cursor
	a, u := d.open(&c), d.unit
	if a == nil {
		return Value{}
	}
	for i := range a.fields {
		f := &a.fields[i]
		if f.attr != attr {
			continue
		}
		u.skipFields(&c, a.fields[:i])
		v := Value{unit: u}
		if v.form, v.number, v.data = f.form.read(&c, u.Encoding); !u.file.check(c.Err()) {
			return Value{}
		}
		if f.form == formImplicitConst {
			v.number = uint64(f.implicit)
		}
		return v
	}
	if u.skeleton != nil && d.offset == u.root {
		return u.skeleton.Root().Own(attr)
	}
	return Value{}
}

// Attr returns an attribute of d, or else of the DIEs that it completes: its abstract origin, its specification, or
// the type that its signature names. DW_AT_declaration is never inherited (DWARF 5, section 2.13.2).
func (d DIE) Attr(attr Attr) Value {
	if attr == dwarf.AttrDeclaration {
		return d.Own(attr)
	}
	for links := 0; d.Valid(); d, links = d.inheritsFrom(links), links+1 {
		if v := d.Own(attr); v.Present() {
			return v
		}
	}
	return Value{}
}

// inheritsFrom returns the next DIE in a chain of origins and specifications. links counts those already followed.
func (d DIE) inheritsFrom(links int) DIE {
	if a := d.abbrev(); a == nil || !a.inherits {
		return DIE{}
	}
	if links == maxOrigins {
		d.unit.failf(d.offset, "the DIE's chain of origins does not end")
		return DIE{}
	}
	for _, attr := range [...]Attr{dwarf.AttrAbstractOrigin, dwarf.AttrSpecification, dwarf.AttrSignature} {
		if v := d.Own(attr); v.Present() {
			return v.Ref()
		}
	}
	return DIE{}
}

// Origin returns the last DIE that d inherits from, or d. All copies of a function in a unit have one origin.
func (d DIE) Origin() DIE {
	for links := 0; ; links++ {
		next := d.inheritsFrom(links)
		if !next.Valid() {
			return d
		}
		d = next
	}
}

// Type returns the DIE that DW_AT_type leads to, which is not Valid for void. A stub is replaced by the type in its
// type unit.
func (d DIE) Type() DIE {
	t := d.Attr(dwarf.AttrType).Ref()
	if signature := t.Own(dwarf.AttrSignature); signature.Present() {
		return signature.Ref()
	}
	return t
}

// IsDeclaration reports whether d only declares what is defined elsewhere.
func (d DIE) IsDeclaration() bool { return d.Own(dwarf.AttrDeclaration).Flag() }

// Name returns the unqualified name, or "".
func (d DIE) Name() string { return d.Attr(dwarf.AttrName).Text() }

// LinkageName returns the mangled name, or "".
func (d DIE) LinkageName() string {
	return d.Attr(dwarf.AttrLinkageName).or(d.Attr(attrMIPSLinkageName)).Text()
}

// QualifiedName returns the name behind those of its namespaces and classes, as in "std::vector<int>::size". What is
// local to a function is qualified only up to that function.
func (d DIE) QualifiedName() string {
	parts := []string{d.Name()}
	for range maxQualifiers {
		d = d.Origin().Parent()
		tag := d.Tag()
		if !isNamespace(tag) && !isAggregate(tag) {
			slices.Reverse(parts)
			return strings.Join(parts, "::")
		}
		switch name := d.Name(); {
		case name != "":
			parts = append(parts, name)
		case isNamespace(tag):
			parts = append(parts, "(anonymous namespace)")
		default:
			parts = append(parts, "(anonymous)")
		}
	}
	d.unit.failf(d.offset, "a name has more than %d qualifiers", maxQualifiers)
	return ""
}

func isNamespace(tag Tag) bool { return tag == dwarf.TagNamespace || tag == dwarf.TagModule }

func isAggregate(tag Tag) bool {
	return tag == dwarf.TagStructType || tag == dwarf.TagClassType || tag == dwarf.TagUnionType || tag == dwarf.TagEnumerationType
}

// DeclFile returns the path of the file that declares d, or "".
func (d DIE) DeclFile() string { return d.Attr(dwarf.AttrDeclFile).fileName() }

// DeclLine returns the line that declares d, or 0.
func (d DIE) DeclLine() int { return position(d.Attr(dwarf.AttrDeclLine).number) }

// CallFile returns the path of the file that holds an inlined call, or "".
func (d DIE) CallFile() string { return d.Attr(dwarf.AttrCallFile).fileName() }

// CallLine returns the line of an inlined call, or 0.
func (d DIE) CallLine() int { return position(d.Attr(dwarf.AttrCallLine).number) }

func (v Value) fileName() string {
	index, ok := v.Uint()
	if !ok {
		return ""
	}
	if files := v.unit.Files(); index < uint64(len(files)) {
		return files[index]
	}
	return ""
}
