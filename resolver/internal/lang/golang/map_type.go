package golang

import (
	"reflect"

	"probescript/resolver/internal/types"
)

// MapOf returns the type of a map in a program without DWARF. Block is the struct that the map's descriptor gives as its bucket
// or its group. The runtime's own structs have the layouts of Go 1.16 to 1.27, so the caller must check the version.
func MapOf(name string, key, elem, block func() *types.Type, wordSize int) *types.Type {
	return types.Described(name, types.Type{Kind: types.Pointer, Lang: types.Go, GoKind: reflect.Map, Size: int64(wordSize)},
		func() *types.Type { return mapHeader(block(), wordSize) },
		func() *types.Layout { return &types.Layout{Params: []*types.Type{key(), elem()}} })
}

func mapHeader(block *types.Type, wordSize int) *types.Type {
	u8, u16, u32, u64, word := types.Integer(1, false), types.Integer(2, false), types.Integer(4, false), types.Integer(8, false), types.Integer(wordSize, false)
	pointerTo := func(t *types.Type) *types.Type { return types.PointerTo(t, wordSize) }
	layOut := func(name string, members ...types.Member) *types.Type {
		var size int64
		for i, m := range members {
			align := min(m.Type.Size, int64(wordSize))
			size = (size + align - 1) / align * align
			members[i].Bit, size = 8*size, size+m.Type.Size
		}
		return types.StructOf(name, size, members...)
	}
	field := func(name string, t *types.Type) types.Member { return types.Member{Name: name, Type: t} }
	if _, isGroup := block.Field("ctrl"); !isGroup {
		return layOut("runtime.hmap", field("count", word), field("flags", u8), field("B", u8), field("noverflow", u16), field("hash0", u32),
			field("buckets", pointerTo(block)), field("oldbuckets", pointerTo(block)), field("nevacuate", word))
	}
	groups := layOut("maps.groupsReference", field("data", pointerTo(block)), field("lengthMask", u64))
	table := layOut("maps.table", field("used", u16), field("capacity", u16), field("growthLeft", u16), field("localDepth", u8),
		field("index", word), field("groups", groups))
	return layOut("maps.Map", field("used", u64), field("seed", word), field("dirPtr", pointerTo(pointerTo(table))), field("dirLen", word),
		field("globalDepth", u8), field("globalShift", u8), field("writing", u8))
}
