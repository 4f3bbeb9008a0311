package capture

import (
	"cmp"
	"slices"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

var unknownTraitVtable = Missing(loc.Unsupported("its vtable does not show its type; " +
	"it may be that of the standard library, of another file, or of a trait without methods"))

// traitObject captures a Rust trait object, as the name of its type and its value, or else as its text.
func (b *Builder) traitObject(o lang.TraitObject, c context) (plan.Shape, error) {
	if b.Vtables == nil {
		return nil, errNoVtables
	}
	if c.followed++; c.followed > maxFollowed {
		return nil, errTooDeep
	}
	word, tables := b.CPU.WordSize, b.Vtables.TraitVtables()
	s := vtableSwitch{
		pointer: b.Vtables.Link(o.Vtable), tables: tables, unknown: unknownTraitVtable,
		at: plan.NonNull{X: o.Data}, size: plan.Load{Addr: plan.Plus(o.Vtable, int64(word)), Size: uint8(word)},
	}
	for _, v := range tables {
		s.maxSize = max(s.maxSize, min(v.Size, maxObject))
		if v.Type != nil && slices.Contains(v.Traits, o.Trait) && (o.Format == nil || o.Format(lang.InMemory(v.Type(), s.at)) != nil) {
			s.likely = append(s.likely, v)
		}
	}
	unlessConstant, err := b.unlessConstant(o, c)
	if err != nil {
		return nil, err
	}
	known := func(b *Builder, v types.Vtable, c context) plan.Shape {
		if len(v.Names) > 1 {
			return nameAmong(v.Names)
		}
		if v.Type == nil {
			return unknownTraitVtable
		}
		x := lang.InMemory(v.Type(), s.at)
		if o.Format == nil {
			return plan.Struct{Fields: []plan.Field{{Name: "type", Shape: nameAmong(v.Names)}, {Name: "value", Shape: b.shape(x, c)}}}
		}
		if x.View = o.Format(x); x.View == nil {
			return Missing(loc.Unsupported("only the program's own code can make the text of %v; capture it without :text", x.Type))
		}
		return b.shape(x, c)
	}
	s.known = func(b *Builder, v types.Vtable, c context) plan.Shape { return unlessConstant(v, known(b, v, c)) }
	return b.byVtable(s, c)
}

var constantTraitObject = Missing(loc.Unsupported("it may come from a constant, whose vtable the optimizer may have merged with that of another type"))

// unlessConstant returns a function that withholds the shape for a table wherever the object may be a constant of another type.
func (b *Builder) unlessConstant(o lang.TraitObject, c context) (func(types.Vtable, plan.Shape) plan.Shape, error) {
	tables := b.Vtables.TraitVtables()
	if !o.Borrowed || !slices.ContainsFunc(tables, func(v types.Vtable) bool { return v.Constants != addr.Range{} }) {
		return func(_ types.Vtable, shape plan.Shape) plan.Shape { return shape }, nil
	}
	data, err := b.Add(plan.Capture{From: c.guard(b.Vtables.Link(o.Data))})
	return func(v types.Vtable, shape plan.Shape) plan.Shape {
		return plan.Choice{Tag: data, Case: func(at uint64) plan.Shape {
			if v.Constants.Contains(addr.Link(at)) || v.Size == 0 && v.Constants != (addr.Range{}) {
				return constantTraitObject
			}
			return shape
		}}
	}, err
}

// traitObjectTypeName captures $type(x) of a Rust trait object.
func (b *Builder) traitObjectTypeName(o lang.TraitObject, c context) (plan.Shape, error) {
	if b.Vtables == nil {
		return nil, errNoVtables
	}
	tables := b.Vtables.TraitVtables()
	tag, err := b.Add(plan.Capture{From: c.guard(b.Vtables.Link(o.Vtable))})
	unlessConstant, dataErr := b.unlessConstant(o, c)
	return plan.Choice{Tag: tag, Case: func(pointer uint64) plan.Shape {
		if v, ok := vtableAt(tables, addr.Link(pointer)); ok {
			return unlessConstant(v, nameAmong(v.Names))
		}
		return unknownTraitVtable
	}}, cmp.Or(err, dataErr)
}
