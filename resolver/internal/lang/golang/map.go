package golang

import (
	"reflect"

	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

const (
	// slotsPerBlock is how many entries lie behind one word of control bytes, in a bucket or in a group.
	slotsPerBlock = 8
	// maxInline is the size above which the runtime stores a pointer to a key or an element.
	maxInline = 128
	// highBits has the top bit of each control byte.
	highBits = plan.Const(0x8080808080808080)
)

// goMap recognizes a map. That is a pointer to a header, whose members tell which implementation it has.
func goMap(x lang.Operand) lang.View {
	if x.Type.GoKind != reflect.Map {
		return nil
	}
	params := x.Type.Layout().Params
	pointer, why := x.Word()
	if why != nil {
		pointer = plan.Fail(plan.Unset)
	}
	if len(params) == 2 {
		m := hashMap{lang.InMemory(x.Type.Elem(), pointer), pointer, params[0], params[1]}
		for _, describe := range []func() (lang.Collection, bool){m.swiss, m.bucketed} {
			if c, ok := describe(); ok {
				c.Loop.Shared = true
				return withCause(c, why)
			}
		}
	}
	return lang.Absent{Why: loc.Unsupported("the layout of %v is not known", x.Type)}
}

func withCause(c lang.Collection, why error) lang.View {
	if why != nil {
		return lang.Absent{Why: why, Elem: c.Value.Type}
	}
	return c
}

// hashMap is what both implementations share.
type hashMap struct {
	header    lang.Operand
	pointer   plan.Expr
	key, elem *types.Type
}

// unlessNil is e, or 0 for a nil map, which then reads as an empty one.
func (m hashMap) unlessNil(e plan.Expr) plan.Expr { return plan.If(m.pointer, e, plan.Const(0)) }

// words returns the named members of a struct in memory, or false if it lacks one.
func words(x lang.Operand, names ...string) (map[string]plan.Expr, bool) {
	found := map[string]plan.Expr{}
	for _, name := range names {
		member, ok := x.Type.Field(name)
		word, why := plan.Expr(nil), error(nil)
		if ok {
			word, why = x.Field(member).Word()
		}
		if !ok || why != nil {
			return nil, false
		}
		found[name] = word
	}
	return found, true
}

// memberType returns the type of a member, or void.
func memberType(t *types.Type, name string) *types.Type {
	if member, ok := t.Field(name); ok {
		return member.Type
	}
	return types.VoidType
}

// lowestSlot returns the index of the lowest byte whose top bit is set. The product moves that index into the top byte.
func lowestSlot(full plan.Expr) plan.Expr {
	lowest := plan.Combine(plan.And, full, plan.Combine(plan.Sub, plan.Const(0), full))
	return plan.Bits(plan.Combine(plan.Mul, plan.Bits(lowest, 7, 57, false), plan.Const(0x0001020304050607)), 56, 8, false)
}

func withoutLowest(full plan.Expr) plan.Expr {
	return plan.Combine(plan.And, full, plan.Plus(full, -1))
}

// entries sets the key and the value of c to those in a slot of a block, which is a bucket or a group. The block has either an
// array of keys and one of elements, or one array of pairs.
func (m hashMap) entries(c *lang.Collection, block *types.Type, at, slot plan.Expr) bool {
	item := func(names ...string) (lang.Operand, bool) {
		for _, name := range names {
			if array, ok := block.Field(name); ok && array.Type.Kind == types.Array && array.Type.Count == slotsPerBlock {
				t := array.Type.Elem()
				return lang.InMemory(t, plan.Plus(plan.Combine(plan.Add, at, plan.Combine(plan.Mul, slot, plan.Const(t.Size))), array.Bit/8)), t.Size >= 0
			}
		}
		return lang.Operand{}, false
	}
	key, hasKey := item("keys")
	elem, hasElem := item("elems", "values")
	if pair, ok := item("slots"); ok {
		keyMember, keyOK := pair.Type.Field("key")
		elemMember, elemOK := pair.Type.Field("elem")
		if hasKey, hasElem = keyOK, elemOK; hasKey && hasElem {
			key, elem = pair.Field(keyMember), pair.Field(elemMember)
		}
	}
	if !hasKey || !hasElem {
		return false
	}
	key, hasKey = stored(key, m.key)
	elem, hasElem = stored(elem, m.elem)
	c.Key, c.Value = &key, elem
	return hasKey && hasElem
}

// stored returns the value of type t that a slot holds or points to.
func stored(slot lang.Operand, t *types.Type) (lang.Operand, bool) {
	if t.Size > maxInline {
		return lang.Operand{Type: t, Loc: slot.Pointee().Loc}, slot.Type.Kind == types.Pointer
	}
	return lang.Operand{Type: t, Loc: slot.Loc}, slot.Type.Size == t.Size
}
