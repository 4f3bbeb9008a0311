package golang

import (
	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
)

// The constants of runtime/map.go.
const (
	hashWriting, sameSizeGrow = 4, 8
	// minTopHash is the least control byte of a full slot. Lower ones mark it as empty, or as moved to the new array.
	minTopHash = 5
)

// bucketed describes the maps of Go 1.23 and earlier (runtime/map.go).
//
// The header points to an array of buckets, each of which starts a chain. While the map grows it also has its old array, and
// each entry is full in exactly one of the two.
//
// Each round takes a full slot, or else the next bucket of the chain or of the array, or else turns to the other array.
func (m hashMap) bucketed() (c lang.Collection, ok bool) {
	h, ok := words(m.header, "count", "flags", "B", "buckets", "oldbuckets")
	if !ok {
		return c, false
	}
	bucketType := memberType(m.header.Type, "buckets").Elem()
	l, zero := &c.Loop, plan.Const(0)
	flag := func(bit plan.Const) plan.Expr { return plan.Combine(plan.And, h["flags"], bit) }
	array := func(start, logLength plan.Expr) (first, end plan.Cursor) {
		size := plan.Combine(plan.Shl, plan.Const(bucketType.Size), logLength)
		return l.Cursor(m.unlessNil(start)), l.Cursor(m.unlessNil(plan.If(start, plan.Combine(plan.Add, start, size), zero)))
	}
	full := l.Cursor(m.unlessNil(plan.If(flag(hashWriting), plan.Fail(plan.Damaged), zero)))
	bucket, overflow := l.Cursor(zero), l.Cursor(zero)
	next, end := array(h["buckets"], h["B"])
	old, oldEnd := array(h["oldbuckets"], plan.If(flag(sameSizeGrow), h["B"], plan.Plus(h["B"], -1)))

	following := plan.If(overflow, overflow, next)
	chain, ok := words(lang.InMemory(bucketType, following), "overflow")
	if !ok {
		return c, false
	}
	hasBucket := plan.Combine(plan.Or, overflow, plan.Combine(plan.LtU, next, end))
	step := func(inBucket, toBucket, toArray plan.Expr) plan.Expr {
		return plan.If(full, inBucket, plan.If(hasBucket, toBucket, toArray))
	}
	l.While, l.When = step(plan.Const(1), plan.Const(1), old), full
	l.Next[full] = step(withoutLowest(full), fullSlots(plan.Load{Addr: following, Size: 8}), zero)
	l.Next[bucket], l.Next[overflow] = step(bucket, following, zero), step(overflow, chain["overflow"], zero)
	l.Next[next] = step(next, plan.If(overflow, next, plan.Plus(next, bucketType.Size)), old)
	l.Next[end], l.Next[old] = step(end, end, oldEnd), step(old, old, zero)

	c.Length = m.unlessNil(h["count"])
	ok = m.entries(&c, bucketType, bucket, lowestSlot(full))
	return c, ok
}

// fullSlots sets the top bit of each control byte that is at least minTopHash, and clears all other bits.
func fullSlots(control plan.Expr) plan.Expr {
	const ones = 0x0101010101010101
	carried := plan.Combine(plan.Add, plan.Combine(plan.And, control, ^highBits), plan.Const((0x80-minTopHash)*ones))
	return plan.Combine(plan.And, plan.Combine(plan.Or, carried, control), highBits)
}
