package asmtest

import (
	"debug/dwarf"
	"fmt"
	"strings"
)

// writer writes the sections of DWARF 4 as assembly. Each DIE gets an abbreviation of its own.
type writer struct {
	strings.Builder
	addressSize int
	// labels counts the labels that have been made, and abbrevs the abbreviations.
	labels, abbrevs int
}

// The forms of attributes (DWARF 4, section 7.5.4).
const formAddr, formString, formFlag, formUdata, formRefAddr, formSecOffset, formExprloc = 0x01, 0x08, 0x0c, 0x0f, 0x10, 0x17, 0x18

// sectionOffset is a label in another debug section.
type sectionOffset string

func (w *writer) emit(section, format string, args ...any) {
	fmt.Fprintf(w, ".section %s\n%s\n", section, fmt.Sprintf(format, args...))
}

// label returns a new label for the end of a section so far.
func (w *writer) label(section string) sectionOffset {
	w.labels++
	w.emit(section, ".Ldebug%d:", w.labels)
	return sectionOffset(fmt.Sprintf(".Ldebug%d", w.labels))
}

func (w *writer) unit(u *unit, dir string) {
	lines := w.label(".debug_line")
	// The header has no is_stmt by default, the twelve standard opcodes, no directories and one file.
	w.emit(".debug_line", `.long 9f-8f; 8: .short 4; .long 7f-6f; 6: .byte 1, 1, 0, 0, 1, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1, 0`)
	w.emit(".debug_line", `.asciz "t.c"; .byte 0, 0, 0, 0; 7:`)
	w.emit(".debug_line", "%s\n%s\n.byte 0, 1, 1; 9:", strings.Join(u.rows, "\n"), setAddress(u.high))

	u.root.set(dwarf.AttrName, "t.c").set(dwarf.AttrCompDir, dir).set(dwarf.AttrProducer, u.producer).set(dwarf.AttrLanguage, u.language)
	u.root.set(dwarf.AttrStmtList, lines).set(dwarf.AttrLowpc, address("0"))
	u.root.ranges = []string{u.low, u.high}
	w.emit(".debug_info", ".long 9f-8f; 8: .short 4; .long %s; .byte %d", w.label(".debug_abbrev"), w.addressSize)
	w.die(u.root)
	w.emit(".debug_info", "9:")
	w.emit(".debug_abbrev", ".byte 0")
}

func (w *writer) die(d *die) {
	if d.ranges != nil {
		d.set(dwarf.AttrRanges, w.label(".debug_ranges"))
		w.emit(".debug_ranges", ".dc.a %s, 0, 0", strings.Join(d.ranges, ", "))
	}
	w.abbrevs++
	w.emit(".debug_abbrev", ".uleb128 %d, %d, 1", w.abbrevs, d.tag)
	w.emit(".debug_info", ".Ldie%p: .uleb128 %d", d, w.abbrevs)
	for _, a := range d.attrs {
		form, text := w.encode(a.value)
		w.emit(".debug_abbrev", ".uleb128 %d, %d", a.name, form)
		w.emit(".debug_info", "%s", text)
	}
	w.emit(".debug_abbrev", ".byte 0, 0")
	for _, child := range d.children {
		w.die(child)
	}
	w.emit(".debug_info", ".byte 0")
}

func (w *writer) encode(value any) (form int, text string) {
	switch v := value.(type) {
	case bool:
		if v {
			return formFlag, ".byte 1"
		}
		return formFlag, ".byte 0"
	case int:
		return formUdata, fmt.Sprint(".uleb128 ", v)
	case string:
		return formString, fmt.Sprintf(".asciz %q", v)
	case *die:
		return formRefAddr, fmt.Sprintf(".long .Ldie%p", v)
	case address:
		return formAddr, ".dc.a " + string(v)
	case sectionOffset:
		return formSecOffset, ".long " + string(v)
	case expression:
		return formExprloc, ".byte 2f-1f; 1: " + string(v) + "; 2:"
	case locationList:
		list := w.label(".debug_loc")
		w.emit(".debug_loc", ".dc.a %s, %s; .short 1; .byte 0x50; .dc.a 0, 0", v.low, v.high) // DW_OP_reg0
		return w.encode(list)
	}
	panic(fmt.Sprintf("an attribute of type %T", value))
}
