package dwarf

import "debug/dwarf"

// Tag is the tag of a DIE. The standard ones are in debug/dwarf.
type Tag = dwarf.Tag

// Attr is the name of an attribute. The standard ones are in debug/dwarf.
type Attr = dwarf.Attr

// The call sites of GCC before DWARF 5.
const (
	TagGNUCallSite      Tag  = 0x4109
	AttrGNUAllCallSites Attr = 0x2117
)

const (
	attrMIPSLinkageName Attr = 0x2007
	attrGNUDwoName      Attr = 0x2130
	attrGNUDwoID        Attr = 0x2131
	attrGNURangesBase   Attr = 0x2132
	attrGNUAddrBase     Attr = 0x2133
	attrGNULocviews     Attr = 0x2137
	attrGNUEntryView    Attr = 0x2138
)

// Language is a DW_LANG code (DWARF 5, section 7.12).
type Language uint16

// The languages that have one code each. C and C++ have several.
const (
	LangGo       Language = 0x16
	LangRust     Language = 0x1c
	LangAssembly Language = 0x8001
)

// IsFortran reports whether l is some version of Fortran.
func (l Language) IsFortran() bool {
	return l == 0x07 || l == 0x08 || l == 0x0e || l == 0x22 || l == 0x23 || l == 0x2d
}

// CountsFromOne reports whether an array's lower bound is 1 where none is given: in Fortran, Ada, COBOL, Pascal, Modula,
// PL/I and Julia.
func (l Language) CountsFromOne() bool {
	switch l {
	case 0x03, 0x05, 0x06, 0x09, 0x0a, 0x0d, 0x0f, 0x17, 0x1f, 0x2e, 0x2f:
		return true
	}
	return l.IsFortran()
}

// IsC reports whether l is some version of C.
func (l Language) IsC() bool {
	return l == 0x01 || l == 0x02 || l == 0x0c || l == 0x1d || l == 0x2c || l == 0x3e
}
