package asmtest

import (
	"debug/dwarf"
	"fmt"
	"strconv"
	"strings"
)

type compiler struct {
	producer string
	language int
}

// The values of DW_AT_language.
const langCXX, langC, langGo, langRust, langAssembly = 0x04, 0x0c, 0x16, 0x1c, 0x8001

// compilers are the names that may follow "unit". They optimize unless the name says otherwise.
var compilers = map[string]compiler{
	"gcc":          {"GNU C17 12.2.0 -O2", langC},
	"gcc -O0":      {"GNU C17 12.2.0 -O0", langC},
	"gcc -flto":    {"GNU GIMPLE 12.2.0 -O2", langC},
	"g++":          {"GNU C++17 12.2.0 -O2", langCXX},
	"clang":        {"clang version 14.0.6", langC},
	"clang++":      {"clang version 14.0.6", langCXX},
	"go":           {"Go cmd/compile go1.22.0; regabi", langGo},
	"rustc":        {"clang LLVM (rustc version 1.80.0)", langRust},
	"future rustc": {"clang LLVM (rustc version 1.999.0)", langRust},
	"as":           {"GNU AS 2.40", langAssembly},
}

// unit is a compilation unit.
type unit struct {
	compiler
	root      *die
	low, high string
	// named holds the functions and the types.
	named map[string]*die

	// rows is the line program so far, and line and isStmt are its registers.
	rows   []string
	line   int
	isStmt bool
	// advanced says that an instruction has been added since the last row.
	advanced bool
}

// die is a debugging information entry. Addresses in it are assembler labels.
type die struct {
	tag      dwarf.Tag
	attrs    []attr
	children []*die
	// ranges holds the start and the end of each range in turn.
	ranges []string
	// line is that of a function's declaration, and call identifies an inlined call within its caller.
	line, call string
}

// attr has a value of type bool, int, string, *die, address, expression or locationList.
type attr struct {
	name  dwarf.Attr
	value any
}

type (
	address      string
	expression   string
	locationList struct{ low, high string }
)

func (d *die) set(name dwarf.Attr, value any) *die {
	d.attrs = append(d.attrs, attr{name, value})
	return d
}

func (d *die) add(tag dwarf.Tag, name string) *die {
	child := &die{tag: tag}
	d.children = append(d.children, child)
	return child.set(dwarf.AttrName, name)
}

func newUnit(name, low string) (*unit, error) {
	c, known := compilers[name]
	if !known {
		return nil, fmt.Errorf("no compiler %q", name)
	}
	u := &unit{compiler: c, root: &die{tag: dwarf.TagCompileUnit}, low: low, high: low, named: map[string]*die{}, line: 1, advanced: true}
	u.addTypes()
	return u, nil
}

func (u *unit) hasFrontiers() bool { return strings.HasSuffix(u.producer, " -O2") }

// addTypes adds int, long, ptr, the typedef word, and the structs pair and triple (of longs) and ints (of three).
func (u *unit) addTypes() {
	const signed = 5
	add := func(tag dwarf.Tag, name string, size int) *die {
		u.named[name] = u.root.add(tag, name).set(dwarf.AttrByteSize, size)
		return u.named[name]
	}
	add(dwarf.TagBaseType, "int", 4).set(dwarf.AttrEncoding, signed)
	long := add(dwarf.TagBaseType, "long", 8).set(dwarf.AttrEncoding, signed)
	add(dwarf.TagPointerType, "ptr", 8).set(dwarf.AttrType, long)
	u.named["word"] = u.root.add(dwarf.TagTypedef, "word").set(dwarf.AttrType, long)
	addStruct := func(name, member string, size, count int) {
		d := add(dwarf.TagStructType, name, size*count)
		for i := range count {
			d.add(dwarf.TagMember, "abc"[i:i+1]).set(dwarf.AttrType, u.named[member]).set(dwarf.AttrDataMemberLoc, size*i)
		}
	}
	addStruct("pair", "long", 8, 2)
	addStruct("triple", "long", 8, 3)
	addStruct("ints", "int", 4, 3)
}

// describe applies options to the DIE of a function or of an inlined call.
func (u *unit) describe(d *die, symbol string, options []string) error {
	const (
		declColumn                   = 5
		allCallSites, entryView      = 0x2117, 0x2138 // GNU extensions
		inRDI, fromFrameBase, theCFA = ".byte 0x55", ".byte 0x91; .sleb128 ", ".byte 0x9c"
		entryValueOfRDI              = ".byte 0xf3, 1, 0x55, 0x9f"
		noCall                       = 3
	)
	parent, name := u.root, symbol
	for _, option := range options {
		key, value, _ := strings.Cut(option, "=")
		number, _ := strconv.Atoi(value)
		switch key {
		case "name": // name=NAME: its name in the source, when the symbol is a linkage name
			name = value
			d.set(dwarf.AttrLinkageName, symbol)
		case "of": // of=NAME: its abstract origin
			if u.named[value] == nil {
				return fmt.Errorf("%s has not been declared", value)
			}
			d.set(dwarf.AttrAbstractOrigin, u.named[value])
			d.line, name = u.named[value].line, ""
		case "in": // in=NAME: the function that it is nested in
			parent = u.named[value]
		case "inlined": // DW_AT_inline says that some call of it was inlined
			d.set(dwarf.AttrInline, 1)
		case "artificial":
			d.set(dwarf.AttrArtificial, true)
		case "trampoline":
			d.set(dwarf.AttrTrampoline, true)
		case "virtual":
			d.set(dwarf.AttrVirtuality, 1)
		case "nocall": // DW_CC_nocall: the optimizer has changed its calling convention
			d.set(dwarf.AttrCalling, noCall)
		case "returns": // returns=TYPE
			d.set(dwarf.AttrType, u.named[value])
		case "param": // param=NAME: a long parameter in %rdi
			d.add(dwarf.TagFormalParameter, value).set(dwarf.AttrType, u.named["long"]).set(dwarf.AttrLocation, expression(inRDI))
		case "slot": // slot=OFFSET: the long parameter x, at this offset from the CFA
			d.add(dwarf.TagFormalParameter, "x").set(dwarf.AttrType, u.named["long"]).set(dwarf.AttrLocation, expression(fromFrameBase+value))
		case "entryvalue": // the long parameter x, which is described by the value of %rdi on entry
			d.add(dwarf.TagFormalParameter, "x").set(dwarf.AttrType, u.named["long"]).set(dwarf.AttrLocation, expression(entryValueOfRDI))
		case "live": // live=A-B: a variable that has a location between two labels
			low, high, _ := strings.Cut(value, "-")
			d.add(dwarf.TagVariable, "v").set(dwarf.AttrType, u.named["long"]).set(dwarf.AttrLocation, locationList{".L" + low, ".L" + high})
		case "code": // code=A-B: for a decl, the code of another function that it claims too
			low, high, _ := strings.Cut(value, "-")
			d.ranges = []string{".L" + low, ".L" + high}
		case "label": // label=LINE: a label in its source
			d.add(dwarf.TagLabel, "again").set(dwarf.AttrDeclLine, number)
		case "entry": // entry=LABEL: DW_AT_entry_pc
			d.set(dwarf.AttrEntrypc, address(".L"+value))
		case "view": // view=N: the location view of the entry
			d.set(entryView, number)
		case "column": // column=N: the column of an inlined call
			d.set(dwarf.AttrCallColumn, number)
		case "called": // called=LINE: it is an inlined call, made at this line
			d.tag = dwarf.TagInlinedSubroutine
			d.set(dwarf.AttrCallFile, 1).set(dwarf.AttrCallLine, number)
		default:
			line, err := strconv.Atoi(option)
			if err != nil {
				return fmt.Errorf("no option %q", option)
			}
			d.line = option
			d.set(dwarf.AttrDeclFile, 1).set(dwarf.AttrDeclLine, line).set(dwarf.AttrDeclColumn, declColumn).set(dwarf.AttrPrototyped, true)
		}
	}
	if d.call != "" { // its caller holds it already
		return nil
	}
	if name != "" {
		u.named[symbol] = d.set(dwarf.AttrName, name)
	}
	if d.ranges != nil {
		d.set(dwarf.AttrFrameBase, expression(theCFA)).set(allCallSites, !strings.HasSuffix(u.producer, "-O0"))
	}
	parent.children = append(parent.children, d)
	return nil
}

// addRow adds a row to the line program (DWARF 4, section 6.2.5).
func (u *unit) addRow(label, position string, isStmt bool) {
	var line, column int
	fmt.Sscanf(position, "%d:%d", &line, &column) //nolint:errcheck // the column may be left out
	if u.advanced {                               // to set the address resets the view
		u.rows = append(u.rows, setAddress(label))
	}
	if isStmt != u.isStmt {
		u.rows = append(u.rows, ".byte 6") // DW_LNS_negate_stmt
	}
	// DW_LNS_advance_line, DW_LNS_set_column and DW_LNS_copy.
	u.rows = append(u.rows, fmt.Sprintf(".byte 3; .sleb128 %d; .byte 5; .uleb128 %d; .byte 1", line-u.line, column))
	u.line, u.isStmt, u.advanced = line, isStmt, false
}

func (u *unit) endPrologue() { u.rows = append(u.rows, ".byte 10") }

func setAddress(label string) string { return ".byte 0, 2f-1f; 1: .byte 2; .dc.a " + label + "; 2:" }
