package rust

import (
	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
)

// hashMap recognizes hashbrown's HashMap, and the standard library's, which wraps it. Its buckets are pairs.
func hashMap(x lang.Operand) lang.View {
	var r reader
	if x.Is("std::collections::hash::map::HashMap<") {
		x = r.field(x, "base")
	}
	if !x.Is("hashbrown::map::HashMap<") {
		return nil
	}
	c := r.rawTable(r.field(x, "table"))
	c.Key, c.Value = new(r.field(c.Value, "__0")), r.field(c.Value, "__1")
	return r.view(c, x.Lock)
}

// hashSet recognizes hashbrown's HashSet, and the standard library's, which wraps it.
func hashSet(x lang.Operand) lang.View {
	var r reader
	if x.Is("std::collections::hash::set::HashSet<") {
		x = r.field(x, "base")
	}
	if !x.Is("hashbrown::set::HashSet<") {
		return nil
	}
	return keysOf(hashMap(r.field(x, "map")), r.param(x.Type, 0))
}

// rawTable describes the buckets of a RawTable<T>, as hashbrown has laid them out since it has had a RawTableInner.
//
// Each bucket has a control byte, whose top bit is clear if the bucket is full. The bytes lie upwards from ctrl, and the
// buckets downwards from it. The loop reads a word of control bytes at a time, and takes one round for each full bucket in
// it. A table with fewer buckets than that is padded with empty bytes to a whole group, which is at least a word.
func (r *reader) rawTable(raw lang.Operand) lang.Collection {
	const topBits, byteIndices = plan.Const(0x8080808080808080), plan.Const(0x0001020304050607)
	table, bucket, width := r.field(raw, "table"), r.param(raw.Type, 0), raw.Type.WordSize
	r.expect(raw.Is("hashbrown::raw::RawTable<") && table.Is("hashbrown::raw::RawTableInner"))
	first, mask := r.word(r.pointer(r.field(table, "ctrl"))), r.word(r.field(table, "bucket_mask"))
	c := lang.Collection{Length: r.word(r.field(table, "items"))}

	l := &c.Loop
	ctrl, group := l.Cursor(first), l.Cursor(plan.Const(0))
	buckets := l.Cursor(plan.If(c.Length, plan.Plus(mask, 1), plan.Const(0)))
	// control is the group's bytes, in which the buckets that have been visited are marked as not full.
	control := l.Cursor(plan.Load{Addr: first, Size: uint8(width)})
	fullIn := func(control plan.Expr) plan.Expr {
		tops := topBits >> (64 - 8*width)
		return plan.Combine(plan.And, plan.Combine(plan.Xor, control, tops), tops)
	}
	full := fullIn(control)
	lowest := plan.Combine(plan.And, full, plan.Combine(plan.Sub, plan.Const(0), full))
	inGroup := plan.Bits(plan.Combine(plan.Mul, plan.Combine(plan.ShrU, lowest, plan.Const(7)), byteIndices), 56, 8, false)
	index := plan.Combine(plan.Add, group, inGroup)

	visited, nextGroup := plan.Combine(plan.Or, control, lowest), plan.Plus(group, int64(width))
	nextControl := plan.If(plan.Combine(plan.LtU, nextGroup, buckets), plan.Load{Addr: plan.Combine(plan.Add, ctrl, nextGroup), Size: uint8(width)}, topBits)
	l.While, l.When = plan.Combine(plan.LtU, group, buckets), full
	l.Next[group], l.Next[control] = plan.If(fullIn(visited), group, nextGroup), plan.If(fullIn(visited), visited, nextControl)

	c.Value = lang.InMemory(bucket, plan.Plus(plan.Combine(plan.Sub, ctrl, plan.Combine(plan.Mul, index, plan.Const(bucket.Size))), -bucket.Size))
	return c
}
