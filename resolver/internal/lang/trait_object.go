package lang

import "probescript/internal/plan"

// TraitObject is the view of a pointer to a Rust dyn Trait, whose vtable says what type the value has.
type TraitObject struct {
	// Vtable and Data are the addresses of the table and of the value.
	Vtable, Data plan.Expr
	// Trait is the name of the principal trait, without its generic arguments.
	Trait string
	// Borrowed says that it is a reference, which unlike a Box may come from a constant.
	Borrowed bool
	// Format, if it is set, makes this the view of the value's text, and not of its type and its members.
	Format Formatter
}

func (TraitObject) view() {}
