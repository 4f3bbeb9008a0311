package cxx

import (
	"math"

	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// maxItems bounds the alternatives of a variant and the items of a tuple, of which a damaged file can make a cycle.
const maxItems = 256

// variant recognizes std::variant. Both libraries keep a union of the first alternative and a union of the rest. An index
// with all its bits set says that an exception has left the variant without a value.
func variant(x lang.Operand) lang.View {
	if !x.Is("std::variant<", "std::__1::variant<") {
		return nil
	}
	l := layout{object: x}
	v := lang.Variant{Index: l.member(x, "_M_index", "__impl_.__index", "__impl.__index")}
	rest := l.member(x, "_M_u", "__impl_.__data", "__impl.__data")
	for !l.unknown && len(rest.Type.Layout().Members) > 0 {
		held := stored(l.member(rest, "_M_first._M_storage", "__head.__value"))
		v.Alternatives, rest = append(v.Alternatives, held), l.member(rest, "_M_rest", "__tail")
		l.require(held.Type.Kind != types.Void && len(v.Alternatives) <= maxItems)
	}
	size := v.Index.Type.Size
	if l.require(v.Index.Type.Kind == types.Int && size >= 1 && size <= 8 && !rest.Type.Layout().Incomplete); !l.unknown {
		v.None = math.MaxUint64 >> (64 - 8*size)
	}
	return l.view(v)
}
