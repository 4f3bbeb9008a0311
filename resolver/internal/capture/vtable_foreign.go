package capture

import (
	"cmp"
	"slices"
	"strings"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// cxxFile is a file that plan.Unwinder has found mapped in a process.
type cxxFile interface {
	ClassesAt(pointer addr.Link) []string
	Subclasses(base string) []types.Vtable
}

// foreignObject is the shape of a C++ object whose vtable lies in another file than the probed one. Its class is looked up
// when an event is decoded, and laid over a copy of the object's bytes.
type foreignObject struct {
	// vtable is the vtable pointer, toTop its offset to the top of the object, and bytes the copy from there.
	vtable, toTop, bytes plan.CaptureRef
	// at is the address of the part whose type is declared, and whose shape is static.
	at       plan.Expr
	declared *types.Type
	static   plan.Shape
	// frozen and cases are used under the lock of the builder's Vtables.
	frozen  *Builder
	context context
	cases   map[foreignVtable]plan.Shape
}

type foreignVtable struct {
	file cxxFile
	at   addr.Link
}

// foreign captures the object x, which lies at an address, wherever its vtable is none of the file's own tables.
func (b *Builder) foreign(x Operand, at plan.Expr, static plan.Shape, own []types.Vtable, c context) plan.Shape {
	if c.inList || c.wrapped > 0 {
		return plan.Missing{}
	}
	vtable, elsewhere := b.slot(at, 0), c
	if len(own) > 0 {
		all := addr.Range{Low: own[0].Pointers.Low, High: own[len(own)-1].Pointers.High}
		elsewhere.when = plan.Both(c.when, plan.Not(within(b.Vtables.Link(vtable), all)))
	}
	toTop := b.offsetToTop(vtable)
	top := plan.Combine(plan.Add, at, toTop)
	c.wrapped++
	f := foreignObject{at: at, declared: x.Type, static: static, context: c, cases: map[foreignVtable]plan.Shape{}}
	var vtableErr, toTopErr, bytesErr error
	f.vtable, vtableErr = b.Add(plan.Capture{From: elsewhere.guard(vtable), Guess: true, Symbolic: true})
	f.toTop, toTopErr = b.Add(plan.Capture{From: elsewhere.guard(toTop), Guess: true})
	f.bytes, bytesErr = b.Add(plan.Capture{Kind: plan.Bytes, From: elsewhere.guard(top), Len: mappedLength(top, maxObject), Max: maxObject, Guess: true})
	if cmp.Or(vtableErr, toTopErr, bytesErr) != nil {
		return plan.Missing{}
	}
	f.frozen = b.freeze()
	return f
}

// Decode implements plan.Shape. The value is absent if the class is not found.
func (f foreignObject) Decode(r plan.Record) value.Value {
	vtable, vtableFault := r.Word(f.vtable.Capture)
	toTop, toTopFault := r.Word(f.toTop.Capture)
	copied, bytesFault := r.Bytes(f.bytes.Capture)
	if cmp.Or(vtableFault, toTopFault, bytesFault) != plan.OK || len(copied) == 0 || r.Unwinder == nil {
		return value.Value{}
	}
	found, link := r.Unwinder.FileAt(addr.Runtime(vtable))
	file, ok := found.(cxxFile)
	if !ok {
		return value.Value{}
	}
	return f.shape(foreignVtable{file, link}, int64(toTop)).Decode(r)
}

// shape returns that of the objects with a vtable. Their top lies at a constant from the declared part, so they share the
// captures of that part's strings and containers. The place of a virtual base is not captured.
func (f foreignObject) shape(of foreignVtable, toTop int64) plan.Shape {
	f.frozen.Vtables.Lock()
	defer f.frozen.Vtables.Unlock()
	if shape, ok := f.cases[of]; ok {
		return shape
	}
	var shape plan.Shape = plan.Missing{}
	switch t := f.class(of); {
	case t == nil:
	case t.Tag == f.declared.Tag:
		shape = f.static
	case f.declared.Size-toTop <= maxObject && !slices.ContainsFunc(t.Fields(), func(m types.Member) bool { return m.Via != nil }):
		top, c := plan.Plus(f.at, toTop), f.context
		c.block, f.frozen.shapes = block{f.bytes, top, maxObject}, 0
		shape = f.frozen.shape(lang.InMemory(t, top), c)
	}
	f.cases[of] = shape
	return shape
}

// class returns the class of a vtable, or nil. The file that holds the table need not describe it: the dynamic linker
// copies a library's vtable into a program that constructs the class. The probed file's class of that name is then the same,
// unless it is local to a function or a unit.
func (f foreignObject) class(of foreignVtable) *types.Type {
	if v, ok := vtableAt(of.file.Subclasses(f.declared.Tag), of.at); ok {
		return v.Type()
	}
	names := of.file.ClassesAt(of.at)
	for _, v := range f.frozen.Vtables.Subclasses(f.declared.Tag) {
		if slices.Equal(v.Names, names) && !strings.Contains(names[0], "(") {
			return v.Type()
		}
	}
	return nil
}
