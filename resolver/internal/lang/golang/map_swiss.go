package golang

import (
	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// swiss describes the maps of Go 1.24 and later (internal/runtime/maps).
//
// The header points to a directory of tables, in which one table may fill several entries in a row. A table is an array of
// groups, and a slot of a group is full if the top bit of its control byte is clear. A small map has no directory, and the
// header points to its one group.
//
// Each round takes a full slot, or else the next group, or else the next table.
func (m hashMap) swiss() (c lang.Collection, ok bool) {
	h, ok := words(m.header, "used", "dirPtr", "dirLen", "globalDepth", "writing")
	tableType := memberType(m.header.Type, "dirPtr").Elem().Elem()
	groupsMember, hasGroups := tableType.Field("groups")
	if !ok || !hasGroups {
		return c, false
	}
	groupType, wordSize := memberType(groupsMember.Type, "data").Elem(), memberType(m.header.Type, "dirPtr").Size
	if control, ok := groupType.Field("ctrl"); !ok || control.Bit != 0 || control.Type.Size != slotsPerBlock {
		return c, false
	}
	l, zero := &c.Loop, plan.Const(0)
	onlyGroup := plan.If(h["dirLen"], zero, h["dirPtr"])
	full := l.Cursor(m.unlessNil(plan.If(h["writing"], plan.Fail(plan.Damaged), zero)))
	next, end := l.Cursor(m.unlessNil(onlyGroup)), l.Cursor(m.unlessNil(plan.If(onlyGroup, plan.Plus(onlyGroup, groupType.Size), zero)))
	entry := l.Cursor(m.unlessNil(h["dirPtr"]))
	lastEntry := l.Cursor(m.unlessNil(plan.Combine(plan.Add, h["dirPtr"], plan.Combine(plan.Mul, h["dirLen"], plan.Const(wordSize)))))
	depth := l.Cursor(m.unlessNil(h["globalDepth"]))

	table := lang.InMemory(types.PointerTo(tableType, int(wordSize)), entry).Pointee()
	t, hasDepth := words(table, "localDepth")
	groups, hasData := words(table.Field(groupsMember), "data", "lengthMask")
	if !hasDepth || !hasData {
		return c, false
	}
	hasGroup := plan.Combine(plan.LtU, next, end)
	step := func(inGroup, toGroup, toTable plan.Expr) plan.Expr {
		return plan.If(full, inGroup, plan.If(hasGroup, toGroup, toTable))
	}
	l.While, l.When = step(plan.Const(1), plan.Const(1), plan.Combine(plan.LtU, entry, lastEntry)), full
	l.Next[full] = step(withoutLowest(full), plan.Combine(plan.Xor, plan.Combine(plan.And, plan.Load{Addr: next, Size: 8}, highBits), highBits), zero)
	l.Next[next] = step(next, plan.Plus(next, groupType.Size), groups["data"])
	l.Next[end] = step(end, end, plan.Combine(plan.Add, groups["data"], plan.Combine(plan.Mul, plan.Plus(groups["lengthMask"], 1), plan.Const(groupType.Size))))
	l.Next[entry] = step(entry, entry, plan.Combine(plan.Add, entry, plan.Combine(plan.Shl, plan.Const(wordSize), plan.Combine(plan.Sub, depth, t["localDepth"]))))

	group, slot := plan.Plus(next, -groupType.Size), lowestSlot(full)
	c.Length = m.unlessNil(h["used"])
	ok = m.entries(&c, groupType, group, slot)
	return c, ok
}
