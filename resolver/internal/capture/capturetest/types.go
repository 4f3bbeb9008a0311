package capturetest

import "probescript/resolver/internal/types"

// Some scalar types.
var (
	Char, _ = types.Builtin("char", 8)
	Byte    = types.Integer(1, false)
	Long    = types.Integer(8, true)
	Size    = types.Integer(8, false)
)

// Ptr returns the type of a pointer.
func Ptr(elem *types.Type) *types.Type { return types.PointerTo(elem, 8) }

// Field returns a member for [Struct].
func Field(name string, t *types.Type) types.Member { return types.Member{Name: name, Type: t} }

// Struct returns a struct whose members follow one another with no padding.
func Struct(lang types.Language, name string, members ...types.Member) *types.Type {
	size := int64(0)
	for i, m := range members {
		members[i].Bit = 8 * size
		size += m.Type.Size
	}
	return StructWith(lang, name, size, types.Layout{Members: members})
}

// StructWith returns a struct that has a layout of the caller's own.
func StructWith(lang types.Language, name string, size int64, layout types.Layout) *types.Type {
	t := types.Type{Kind: types.Struct, Lang: lang, Tag: name, Size: size, WordSize: 8}
	return types.Described(name, t, nil, func() *types.Layout { return &layout })
}
