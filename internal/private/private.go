// Package private lets an exported type carry something for the project's other packages, which a program that embeds
// probescript can neither see nor come to depend on.
package private

// Field is embedded in such a type, under an alias that is not exported.
type Field[T any] struct{ value T }

func (f *Field[T]) field() *T { return &f.value }

// Owner is a pointer to a struct that embeds a Field.
type Owner[T any] interface{ field() *T }

// Of returns what a struct's Field holds.
func Of[T any](owner Owner[T]) *T { return owner.field() }
