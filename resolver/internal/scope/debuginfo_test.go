package scope

import (
	godwarf "debug/dwarf"
	"fmt"
	"slices"
	"strings"

	"probescript/internal/arch"
)

// This file writes made-up DWARF 4 as assembler directives.

// die is a debugging information entry.
type die struct {
	tag      godwarf.Tag
	label    string
	attrs    []attribute
	children []*die
}

// attribute is a name, a form, and the directives that write the value on some CPU.
type attribute struct {
	name  godwarf.Attr
	form  int
	value func(*arch.CPU) string
}

// The forms, from DWARF 5, section 7.5.6.
const formAddr, formData1, formString, formSdata, formRef4, formSecOffset, formExprloc, formFlag = 0x01, 0x0b, 0x08, 0x0d, 0x13, 0x17, 0x18, 0x0c

// part adds an attribute or a child to a DIE.
type part func(*die)

func all(parts ...part) part {
	return func(d *die) {
		for _, p := range parts {
			if p != nil {
				p(d)
			}
		}
	}
}

func child(tag godwarf.Tag, parts ...part) part {
	return func(d *die) {
		c := &die{tag: tag}
		all(parts...)(c)
		d.children = append(d.children, c)
	}
}

// attr sets an attribute, in place of any earlier one of that name. With a nil value it only removes that one.
func attr(name godwarf.Attr, form int, value func(*arch.CPU) string) part {
	return func(d *die) {
		d.attrs = slices.DeleteFunc(d.attrs, func(a attribute) bool { return a.name == name })
		if value != nil {
			d.attrs = append(d.attrs, attribute{name, form, value})
		}
	}
}

func fixed(name godwarf.Attr, form int, format string, args ...any) part {
	return attr(name, form, func(*arch.CPU) string { return fmt.Sprintf(format, args...) })
}

func text(name godwarf.Attr, s string) part { return fixed(name, formString, ".asciz %q", s) }
func number(name godwarf.Attr, n int) part  { return fixed(name, formSdata, ".sleb128 %d", n) }
func flag(name godwarf.Attr) part           { return fixed(name, formFlag, ".byte 1") }
func ref(name godwarf.Attr, label string) part {
	return fixed(name, formRef4, ".long .L%s-.Lunit0", label)
}
func label(name string) part   { return func(d *die) { d.label = name } }
func named(name string) part   { return text(godwarf.AttrName, name) }
func typed(name string) part   { return ref(godwarf.AttrType, name) }
func copyOf(label string) part { return ref(godwarf.AttrAbstractOrigin, label) }

func declaredAt(line int) part {
	return all(number(godwarf.AttrDeclFile, 1), number(godwarf.AttrDeclLine, line))
}

// between gives a DIE the code between two labels.
func between(low, high string) part {
	return all(fixed(godwarf.AttrLowpc, formAddr, ".dc.a %s", low), fixed(godwarf.AttrHighpc, formAddr, ".dc.a %s", high))
}

func computed(name godwarf.Attr, ops string) part {
	return attr(name, formExprloc, func(c *arch.CPU) string { return ".uleb128 3f-2f; 2: " + expression(c, ops) + "; 3:" })
}

// located sets a location. That is "" for none, an expression, or a list such as "f..a: reg di; a..end: reg bx". A bound
// of a list is a label, and may have a view, as in "a@1".
func located(where string) part {
	if where == "" {
		return nil
	}
	if !strings.Contains(where, ":") {
		return computed(godwarf.AttrLocation, where)
	}
	const attrGNULocviews = 0x2137
	list := func(each func(c *arch.CPU, low, high []string, ops string) string, before, after string) func(*arch.CPU) string {
		return func(c *arch.CPU) string {
			out := ".long 1f; .pushsection .debug_loc; 1: " + before
			for entry := range strings.SplitSeq(where, "; ") {
				bounds, ops, _ := strings.Cut(entry, ": ")
				low, high, _ := strings.Cut(bounds, "..")
				out += each(c, strings.Split(low+"@0", "@"), strings.Split(high+"@0", "@"), ops)
			}
			return out + after + ".popsection"
		}
	}
	entry := func(c *arch.CPU, low, high []string, ops string) string {
		return fmt.Sprintf(".dc.a %s, %s; .short 3f-2f; 2: %s; 3: ", low[0], high[0], expression(c, ops))
	}
	views := func(_ *arch.CPU, low, high []string, _ string) string {
		return fmt.Sprintf(".uleb128 %s, %s; ", low[1], high[1])
	}
	return all(
		attr(godwarf.AttrLocation, formSecOffset, list(entry, ".dc.a -1, 0; ", ".dc.a 0, 0; ")),
		attr(attrGNULocviews, formSecOffset, list(views, "", "")))
}

// expression assembles DWARF operations, as in "breg sp 8, deref". "entry di" is the entry value of a register.
func expression(c *arch.CPU, ops string) string {
	var out []string
	for op := range strings.SplitSeq(ops, ", ") {
		words := append(strings.Fields(op), "", "")
		row, _ := c.Named(words[1])
		directives, ok := map[string]string{
			"addr":             ".byte 0x03; .dc.a " + words[1],
			"deref":            ".byte 0x06",
			"reg":              fmt.Sprintf(".byte 0x90, %d", row.Reg),
			"breg":             fmt.Sprintf(".byte 0x70+%d; .sleb128 %s", row.Reg, words[2]),
			"fbreg":            ".byte 0x91; .sleb128 " + words[1],
			"piece":            ".byte 0x93, " + words[1],
			"call_frame_cfa":   ".byte 0x9c",
			"stack_value":      ".byte 0x9f",
			"implicit_pointer": ".byte 0xa0; .long .L" + words[1] + "-.Lunit0; .byte 0",
			"entry":            fmt.Sprintf(".byte 0xa3, 2, 0x90, %d", row.Reg),
		}[words[0]]
		if words[0] == "reg" && row.Reg < 32 {
			directives = fmt.Sprintf(".byte 0x50+%d", row.Reg)
		}
		if !ok {
			directives = fmt.Sprintf(".error %q", "unknown operation "+op)
		}
		out = append(out, directives)
	}
	return strings.Join(out, "; ")
}

func param(name, typ, where string, more ...part) part {
	return child(godwarf.TagFormalParameter, named(name), typed(typ), declaredAt(1), located(where), all(more...))
}

func variable(name, typ, where string, more ...part) part {
	return child(godwarf.TagVariable, named(name), typed(typ), declaredAt(1), located(where), all(more...))
}

// longs returns n parameters that have no locations, and only take up registers.
func longs(n int) part { return all(slices.Repeat([]part{param("n", "long", "")}, n)...) }

func baseType(name string, size, encoding int) part {
	return child(godwarf.TagBaseType, label(name), named(name), number(godwarf.AttrByteSize, size), number(godwarf.AttrEncoding, encoding))
}

func structType(name string, size int, parts ...part) part {
	return child(godwarf.TagStructType, label(name), named(name), number(godwarf.AttrByteSize, size), all(parts...))
}

func member(name, typ string, offset int) part {
	return child(godwarf.TagMember, named(name), typed(typ), number(godwarf.AttrDataMemberLoc, offset))
}

func arrayType(name string, bounds ...part) part {
	return child(godwarf.TagArrayType, label(name), typed("long"), child(godwarf.TagSubrangeType, bounds...))
}

const encodingFloat, encodingSigned, passByReference = 4, 5, 4

// commonTypes are in every program, each under its name as a label.
var commonTypes = all(
	baseType("char", 1, encodingSigned), baseType("int", 4, encodingSigned), baseType("long", 8, encodingSigned), baseType("int128", 16, encodingSigned),
	baseType("float", 4, encodingFloat), baseType("double", 8, encodingFloat),
	child(godwarf.TagPointerType, label("pointer"), typed("long")),
	child(godwarf.TagPointerType, label("pairPointer"), typed("pair")),
	structType("empty", 0),
	structType("small", 8, member("a", "int", 0), member("b", "int", 4)),
	structType("pair", 16, member("a", "long", 0), member("b", "long", 8)),
	structType("padded", 16, member("a", "char", 0), member("b", "long", 8)),
	structType("doubles", 16, member("a", "double", 0), member("b", "double", 8)),
	structType("gapped", 16, member("a", "float", 0), member("b", "double", 8)),
	structType("big", 24, member("a", "long", 0), member("b", "long", 8), member("c", "long", 16)),
	structType("nontrivial", 8, number(godwarf.AttrCalling, passByReference), member("a", "long", 0)),
	arrayType("noLongs", number(godwarf.AttrCount, 0)), arrayType("twoLongs", number(godwarf.AttrCount, 2)),
)

// debugInfo returns the directives for the children of root, which are units. References may lead only into the first.
func debugInfo(c *arch.CPU, root *die) string {
	var out strings.Builder
	abbreviations := 0
	var write func(*die)
	write = func(d *die) {
		if abbreviations++; d.label != "" {
			fmt.Fprintf(&out, ".L%s:\n", d.label)
		}
		fmt.Fprintf(&out, ".uleb128 %d; .pushsection .debug_abbrev; .uleb128 %[1]d, %d, 1\n", abbreviations, d.tag)
		for _, a := range d.attrs {
			fmt.Fprintf(&out, ".uleb128 %d, %d\n", a.name, a.form)
		}
		out.WriteString(".byte 0, 0; .popsection\n")
		for _, a := range d.attrs {
			out.WriteString(a.value(c) + "\n")
		}
		for _, inner := range d.children {
			write(inner)
		}
		out.WriteString(".byte 0\n")
	}
	for i, unit := range root.children {
		fmt.Fprintf(&out, ".section .debug_info; .Lunit%d: .long 9f-8f; 8: .short 4; .long 0; .byte %d\n", i, c.WordSize)
		write(unit)
		out.WriteString("9:\n")
	}
	return out.String() + ".section .debug_abbrev; .byte 0\n"
}
