package capture

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/types"
)

// The words in front of where a vtable pointer points (Itanium C++ ABI, section 2.5.2).
const offsetToTopSlot, typeInfoSlot = -2, -1

// slot returns the word with this index at an address.
func (b *Builder) slot(at plan.Expr, index int) plan.Expr {
	return plan.Load{Addr: plan.Plus(at, int64(index*b.CPU.WordSize)), Size: uint8(b.CPU.WordSize)}
}

// offsetToTop returns the distance from the part of an object that has a vtable pointer to the start of the whole.
func (b *Builder) offsetToTop(vtable plan.Expr) plan.Expr {
	return plan.Bits(b.slot(vtable, offsetToTopSlot), 0, 8*b.CPU.WordSize, true)
}

// object captures a struct. A C++ object behind a pointer or a reference has the members of its dynamic type. If those are not
// known, it has the members of its static type and is marked as truncated.
func (b *Builder) object(x Operand, c context) (plan.Shape, error) {
	static, err := b.aggregate(x, c)
	at, inMemory := x.Loc.Address()
	if err != nil || !x.Indirect || c.raw || !inMemory || b.Vtables == nil || b.frozen || x.Type.Exact != "" || !x.Type.HasVtable() {
		return static, err
	}
	vtable := b.slot(at, 0)
	s := vtableSwitch{pointer: b.Vtables.Link(vtable), at: at, tables: b.Vtables.Subclasses(x.Type.Tag)}
	s.likely, s.unknown = s.tables, b.foreign(x, at, static, s.tables, c)
	toTop := b.offsetToTop(vtable)
	if slices.ContainsFunc(s.tables, func(v types.Vtable) bool { return v.Shifted }) {
		s.at = plan.Combine(plan.Add, at, toTop)
	} else { // an offset means that a cast was wrong
		s.pointer = plan.If(toTop, plan.Const(0), s.pointer)
	}
	for _, v := range s.tables {
		if v.Names[0] != x.Type.Tag {
			s.maxSize = max(s.maxSize, min(v.Size, maxObject))
		}
	}
	s.size = mappedLength(s.at, s.maxSize)
	s.known = func(b *Builder, v types.Vtable, c context) plan.Shape {
		if t := v.Type(); t.Tag != x.Type.Tag {
			return b.shape(lang.InMemory(t, s.at), c)
		}
		return static
	}
	dynamic, err := b.byVtable(s, c)
	if err != nil {
		dynamic = Missing(err)
	}
	return orStatic(dynamic, static, x.Type), nil
}

// mappedLength returns size, which is at most a page, or the rest of the page if the next page is not mapped.
func mappedLength(at plan.Expr, size int64) plan.Expr {
	const page = 4096
	last := plan.Load{Addr: plan.Plus(at, size-1), Size: 1}
	return plan.Try{X: plan.If(last, plan.Const(size), plan.Const(size)), Else: plan.Combine(plan.Sub, plan.Const(page), plan.Bits(at, 0, 12, false))}
}

// orStatic returns the shape dynamic, or where that has no value, the shape of the static type t, marked as truncated.
func orStatic(dynamic, static plan.Shape, t *types.Type) plan.Shape {
	why := value.Reason{Code: value.CodeTruncated, Sentence: fmt.Sprintf("these are only the members of %s, since those of its dynamic type are not known here", t.Tag)}
	return plan.Derived{Parts: []plan.Shape{dynamic, static}, Compute: func(parts []value.Value) value.Value {
		if parts[0].Kind != value.KindAbsent {
			return parts[0]
		}
		if parts[1].Kind != value.KindAbsent {
			parts[1].Why = why
		}
		return parts[1]
	}}
}

// className captures $type(x) of a C++ object. The name is that of its vtable's symbol, or else the one in its type_info, which
// a class of another file has too.
func (b *Builder) className(x Operand, c context) (plan.Shape, error) {
	const longestName = 1 << 10
	at, inMemory := x.Loc.Address()
	known := b.Vtables
	switch {
	case x.Type.Exact != "":
		name := nameAmong([]string{b.symbolName(x.Type.Exact)})
		if !inMemory {
			return name, nil
		}
		exists, err := b.Add(plan.Capture{From: c.guard(at)}) // the path to it may lead through a null pointer or another variant
		return plan.Choice{Tag: exists, Case: func(uint64) plan.Shape { return name }}, err
	case !inMemory:
		return nil, errNotInMemory
	case known == nil:
		return nil, errNoVtables
	}
	vtable := b.slot(at, 0)
	tag, tagErr := b.Add(plan.Capture{From: c.guard(known.Link(vtable))})
	mangled, err := b.Add(plan.Capture{Kind: plan.CString, From: c.guard(b.slot(b.slot(vtable, typeInfoSlot), 1)), Max: longestName, Guess: true})
	fromTypeInfo := plan.Derived{Parts: []plan.Shape{plan.Text{CaptureRef: mangled, Max: longestName}}, Compute: typeInfoName}
	cases := map[uint64]plan.Shape{}
	return plan.Choice{Tag: tag, Case: func(pointer uint64) plan.Shape {
		known.Lock()
		defer known.Unlock()
		if shape, ok := cases[pointer]; ok {
			return shape
		}
		classes := known.ClassesAt(addr.Link(pointer))
		if classes == nil {
			return fromTypeInfo
		}
		cases[pointer] = nameAmong(classes)
		return cases[pointer]
	}}, cmp.Or(tagErr, err)
}

// symbolName spells a class as its vtable's symbol does. The debug information may spell a template's arguments otherwise.
func (b *Builder) symbolName(class string) string {
	if b.Vtables != nil && strings.Contains(class, "<") {
		for _, v := range b.Vtables.Subclasses(class) {
			if v.Type().Tag == class {
				return v.Names[0]
			}
		}
	}
	return class
}

// typeInfoName demangles the name in a class's type_info. gcc begins that of a class with internal linkage with a star.
func typeInfoName(parts []value.Value) value.Value {
	mangled := strings.TrimPrefix(parts[0].Text, "*")
	name, demangled := strings.CutPrefix(names.Source("_ZTS"+mangled), "typeinfo name for ")
	if isClass := strings.IndexAny(mangled, "123456789NSZ") == 0; demangled && isClass && parts[0].Why == (value.Reason{}) {
		return value.Value{Kind: value.KindString, Text: name}
	}
	return value.Value{Why: value.Reason(loc.Unsupported("its vtable pointer leads to no symbol of this file, and to no type_info"))}
}
