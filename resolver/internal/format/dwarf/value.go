package dwarf

import (
	"fmt"

	"probescript/internal/addr"
)

// Class is the kind of an attribute's value (DWARF 5, section 7.5.5).
type Class uint8

// The classes.
const (
	Absent Class = iota
	Address
	Block // bytes or an expression; also a constant of 16 bytes
	Constant
	Flag
	Reference
	String
	Pointer // into another section, such as to a location list
)

// Value is the value of an attribute. The zero Value is Absent. An accessor for another class gives its zero.
type Value struct {
	unit   *Unit
	data   []byte
	number uint64
	form   form
}

// Present reports whether there is such an attribute.
func (v Value) Present() bool { return v.unit != nil }

// Unit returns the unit that holds the attribute, in which an expression is to be read.
func (v Value) Unit() *Unit { return v.unit }

func (v Value) or(other Value) Value {
	if v.Present() {
		return v
	}
	return other
}

// Class tells the kind of value. Before DWARF 4, a pointer to a list is a Constant; Locations tells them apart.
func (v Value) Class() Class {
	switch v.form {
	case formAddr, formAddrx, formAddrx1, formAddrx2, formAddrx3, formAddrx4, formGNUAddrIndex:
		return Address
	case formBlock, formBlock1, formBlock2, formBlock4, formExprloc, formData16:
		return Block
	case formData1, formData2, formData4, formData8, formSdata, formUdata, formImplicitConst:
		return Constant
	case formFlag, formFlagPresent:
		return Flag
	case formRef1, formRef2, formRef4, formRef8, formRefUdata, formRefAddr, formRefSig8, formRefSup4, formRefSup8, formGNURefAlt:
		return Reference
	case formString, formStrp, formLineStrp, formStrpSup, formGNUStrpAlt, formStrx, formStrx1, formStrx2, formStrx3, formStrx4, formGNUStrIndex:
		return String
	case formSecOffset, formLoclistx, formRnglistx:
		return Pointer
	}
	return Absent
}

// Uint returns a Constant. One of a Signed form is sign-extended, and any other zero-extended.
func (v Value) Uint() (uint64, bool) {
	if v.Class() != Constant {
		return 0, false
	}
	return v.number, true
}

// Int returns the same bits as Uint.
func (v Value) Int() (int64, bool) {
	n, ok := v.Uint()
	return int64(n), ok
}

// Signed reports whether a Constant's form says that it is signed.
func (v Value) Signed() bool { return v.form == formSdata || v.form == formImplicitConst }

// Flag reports whether v is a Flag that is set.
func (v Value) Flag() bool { return v.Class() == Flag && v.number != 0 }

// Block returns the bytes of a Block.
func (v Value) Block() []byte {
	if v.form == formString {
		return nil
	}
	return v.data
}

// Address returns an Address as it is recorded, even a linker's tombstone.
func (v Value) Address() (addr.Link, bool) {
	switch {
	case v.form == formAddr:
		return addr.Link(v.number), true
	case v.Class() == Address:
		return v.unit.Addr(v.number)
	}
	return 0, false
}

// Text returns a String.
func (v Value) Text() string { return string(v.text()) }

func (v Value) text() []byte {
	u := v.unit
	switch v.form {
	case formString:
		return v.data
	case formStrp:
		return u.file.stringAt(secStr, v.number)
	case formLineStrp:
		return u.file.stringAt(secLineStr, v.number)
	case formStrpSup, formGNUStrpAlt:
		if alternate := u.alternate(); alternate != nil {
			return alternate.stringAt(secStr, v.number)
		}
	case formStrx, formStrx1, formStrx2, formStrx3, formStrx4, formGNUStrIndex:
		if offset, ok := u.tableEntry(secStrOffsets, u.strOffsetsBase, v.number, u.OffsetSize); ok {
			return u.file.stringAt(secStr, offset)
		}
	}
	return nil
}

// Ref returns the DIE that a Reference leads to, in whichever unit or file it is.
func (v Value) Ref() DIE {
	u := v.unit
	switch v.form {
	case formRef1, formRef2, formRef4, formRef8, formRefUdata:
		return u.DIEAt(v.number)
	case formRefAddr:
		return u.file.dieAt(v.number)
	case formRefSup4, formRefSup8, formGNURefAlt:
		if alternate := u.alternate(); alternate != nil {
			return alternate.dieAt(v.number)
		}
	case formRefSig8:
		if target := u.file.data.signatures[v.number]; target != nil {
			return target.DIEAt(target.typeOffset)
		}
		u.failf(u.start, "the unit refers to type %016x, which no type unit holds", v.number)
	}
	return DIE{}
}

// alternate returns the alternate file, or records that it is missing.
func (u *Unit) alternate() *file {
	d := u.file.data
	switch {
	case d.alternate != nil:
	case d.alternateName == "":
		u.failf(u.start, "the unit refers to an alternate file, but none is named")
	default:
		u.file.check(fmt.Errorf("part of its debug information is in %q, which was not found", d.alternateName))
	}
	return d.alternate
}

// isOffset reports whether v can be an offset into another section.
func (v Value) isOffset() bool {
	return v.form == formSecOffset || (v.form == formData4 || v.form == formData8) && v.unit.Version < 4
}
