package libc

import "probescript/internal/plan"

// IsFreed is not 0 if glibc's malloc has taken back the block at an address, and has written its own links into it. Written is
// not 0 if the program is sure to have written the block's first four bytes, where an old link may otherwise remain.
//
// Heuristic: freed blocks (malloc/malloc.c). The word before a block is its size. In a thread's cache or a fast bin, its first word
// is 0 or the address of another block of that size, exclusive-ored with the number of its own page. In any other bin, its first two
// words are links, and the next block's header repeats the size and says that this one is not in use. The masking dates from glibc
// 2.32, and nothing tells the unmasked links of older releases from a program's pointers.
func IsFreed(block, written plan.Expr, wordSize int) plan.Expr {
	const (
		pageBits, nearBits = 12, 30
		// The low bits of a size are flags. A free block follows one that is in use, and has no mapping of its own.
		flags, previousInUse, isMapped = 7, 1, 2
		leastSize, greatestSize        = 16, 1 << 25
	)
	l := plan.Loop{While: plan.Const(1), Rounds: 1, Shared: true} // one round, which reads the words in one piece
	at, word := l.Cursor(block), int64(wordSize)
	load := func(base plan.Expr, i int64) plan.Expr {
		return plan.Try{X: plan.Load{Addr: plan.Plus(base, i*word), Size: uint8(wordSize)}, Else: plan.Const(0)}
	}
	with := func(x plan.Expr, op plan.Op, y uint64) plan.Expr { return plan.Combine(op, x, plan.Const(y)) }
	isPointer := func(x plan.Expr) plan.Expr { return plan.Both(x, plan.Not(with(x, plan.And, uint64(word-1)))) }
	first, second, header := load(at, 0), load(at, 1), load(at, -1)
	size := with(header, plan.And, ^uint64(flags))
	hasSize := func(header plan.Expr) plan.Expr {
		return plan.Combine(plan.Eq, with(header, plan.And, ^uint64(flags)), size)
	}

	// The cache links to a block's bytes, and a fast bin to two words before them.
	next := plan.Combine(plan.Xor, first, with(at, plan.ShrU, pageBits))
	isNear := plan.Both(isPointer(next), plan.Not(with(plan.Combine(plan.Xor, next, at), plan.ShrU, nearBits)))
	isAlike := plan.If(hasSize(load(next, -1)), plan.Const(1), hasSize(load(next, 1)))
	inList := plan.Both(l.Cursor(written), plan.If(next, plan.Both(isNear, isAlike), plan.Const(1)))

	after := plan.Combine(plan.Add, at, size)
	inBin := plan.Both(plan.Both(isPointer(first), isPointer(second)), with(with(header, plan.And, previousInUse|isMapped), plan.Eq, previousInUse))
	inBin = plan.Both(inBin, plan.Both(plan.Combine(plan.Eq, load(after, -2), size), plan.Not(with(load(after, -1), plan.And, previousInUse))))

	isChunk := with(plan.Plus(size, -leastSize), plan.LtU, greatestSize)
	return plan.Find{Loop: l, Value: plan.Both(isChunk, plan.If(inList, plan.Const(1), inBin))}
}
