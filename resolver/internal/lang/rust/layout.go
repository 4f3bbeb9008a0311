package rust

import (
	"cmp"
	"slices"

	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// reader takes a container apart. After a step that does not match, its results are mere placeholders, so a recognizer
// can describe the whole layout and ask once, at the end, whether it was there.
type reader struct {
	// unknown says that the layout is not the expected one, and why that a needed word was optimized out.
	unknown bool
	why     error
}

var placeholder = lang.InMemory(types.VoidType, plan.Const(0))

func (r *reader) expect(holds bool) { r.unknown = r.unknown || !holds }

// field follows a path of members.
func (r *reader) field(x lang.Operand, path ...string) lang.Operand {
	for _, name := range path {
		m, ok := x.Type.Field(name)
		if r.expect(ok); !ok {
			return placeholder
		}
		x = x.Field(m)
	}
	return x
}

// param returns a type argument, whose size must be known.
func (r *reader) param(t *types.Type, i int) *types.Type {
	params := t.Layout().Params
	if r.expect(i < len(params) && params[i].Size >= 0); r.unknown {
		return lang.Byte
	}
	return params[i]
}

// word reads an unsigned integer or a pointer, through any wrappers of the same size.
func (r *reader) word(x lang.Operand) plan.Expr {
	r.expect(x.Type.Size > 0 && x.Type.Size <= 8)
	word, why := x.Loc.Word(int(8*x.Type.Size), false)
	if r.why = cmp.Or(r.why, why); why != nil {
		return plan.Const(0)
	}
	return word
}

// pointer returns the plain pointer inside a NonNull, or inside a struct that holds one.
func (r *reader) pointer(x lang.Operand) lang.Operand {
	raw, ok := x.Find("pointer", types.Pointer)
	if r.expect(ok); !ok {
		return placeholder
	}
	return raw
}

// nullable returns the pointer at a path inside an Option, which must be null for None, and the Option's contents.
func (r *reader) nullable(option lang.Operand, path ...string) (pointer, some lang.Operand) {
	layout := option.Type.Layout()
	i := slices.IndexFunc(layout.Variants, func(v types.Variant) bool { return v.Name == "Some" && v.Default })
	if r.expect(i >= 0 && len(layout.Variants) == 2 && layout.Tag != nil && layout.Variants[1-i].Value == 0); r.unknown {
		return placeholder, placeholder
	}
	inside := func(x lang.Operand) (pointer, some lang.Operand) {
		some = r.field(x.Field(layout.Variants[i].Member), "__0")
		return r.pointer(r.field(some, path...)), some
	}
	pointer, _ = inside(lang.InMemory(option.Type, plan.Const(0)))
	r.expect(r.address(pointer) == plan.Expr(plan.Const(layout.Tag.Bit/8)))
	return inside(option)
}

// address returns the address of an operand that lies in memory.
func (r *reader) address(x lang.Operand) plan.Expr {
	at, ok := x.Loc.Address()
	if r.expect(ok); !ok {
		return plan.Const(0)
	}
	return at
}

// view returns the collection, if all that it was made from was there. Lock may be nil.
func (r *reader) view(c lang.Collection, lock *lang.Lock) lang.View {
	switch {
	case r.unknown:
		return nil
	case r.why != nil:
		return lang.Absent{Why: r.why, Elem: c.Value.Type}
	case lock != nil:
		// A writer that is descheduled halfway through an insertion leaves an entry that passes every other check.
		c.Loop.Cursor(plan.If(lock.HasWriter(lock.At), plan.Fail(plan.Damaged), plan.Const(0)))
	}
	c.Loop.Shared = true
	return c
}

// element returns the element of an array that starts at an address.
func element(t *types.Type, first, i plan.Expr) lang.Operand {
	return lang.Sequence{First: lang.InMemory(t, first).Loc, Elem: t}.At(i)
}

// keysOf returns the view of a set, given that of the map that implements it.
func keysOf(view lang.View, key *types.Type) lang.View {
	switch view := view.(type) {
	case lang.Collection:
		view.Key, view.Value = nil, *view.Key
		return view
	case lang.Absent:
		return lang.Absent{Why: view.Why, Elem: key}
	}
	return nil
}
