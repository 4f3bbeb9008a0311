package libc

import "probescript/internal/plan"

// Heuristic: glibc's chunks (malloc/malloc.c). The word before a block is the size of its chunk, which includes that word. The low bits
// are flags. Another allocator's memory looks like this only by rare chance, and a value is then absent.
const (
	flags, previousInUse, isMapped = 7, 1, 2
	leastSize, greatestSize        = 16, 1 << 25
	pageBits                       = 12
)

// IsLost is not 0 if glibc's malloc has taken back the block at an address, or the block has fewer than so many bytes. Written is not 0
// if the program is sure to have written the block's first four bytes, where an old link of malloc's may otherwise remain.
func IsLost(block, bytes, written plan.Expr, wordSize int) plan.Expr {
	lost := plan.Once(func(bind func(plan.Expr) plan.Expr) plan.Expr {
		c := chunk{bind(block), int64(wordSize)}
		return plan.If(c.isFreed(bind(written)), plan.Const(1), c.isSmallerThan(bind(bytes)))
	})
	lost.Loop.Shared, lost.Optional = true, true // a shared loop reads the words in one piece
	return lost
}

// chunk is the one whose block may lie at an address.
type chunk struct {
	at   plan.Expr
	word int64
}

func with(x plan.Expr, op plan.Op, y uint64) plan.Expr { return plan.Combine(op, x, plan.Const(y)) }

// load returns word i of the block, or 0.
func (c chunk) load(i int64) plan.Expr {
	return plan.Try{X: plan.Load{Addr: plan.Plus(c.at, i*c.word), Size: uint8(c.word)}, Else: plan.Const(0)}
}

func (c chunk) size() plan.Expr            { return with(c.load(-1), plan.And, ^uint64(flags)) }
func (c chunk) flag(bits uint64) plan.Expr { return with(c.load(-1), plan.And, bits) }
func (c chunk) next() chunk                { return chunk{plan.Combine(plan.Add, c.at, c.size()), c.word} }

func (c chunk) hasSize() plan.Expr {
	return with(plan.Plus(c.size(), -leastSize), plan.LtU, greatestSize)
}

// isFreed looks for malloc's links. In a thread's cache or a fast bin, a block's first word is 0 or the address of another block of that
// size, exclusive-ored with the number of its own page. In any other bin, its first two words are links, and the next chunk repeats the
// size and says that this one is not in use. The masking dates from glibc 2.32, and nothing tells the unmasked links of older releases
// from a program's pointers.
func (c chunk) isFreed(written plan.Expr) plan.Expr {
	const nearBits = 30
	isPointer := func(x plan.Expr) plan.Expr { return plan.Both(x, plan.Not(with(x, plan.And, uint64(c.word-1)))) }
	isSize := func(x plan.Expr) plan.Expr { return plan.Combine(plan.Eq, x, c.size()) }

	// The cache links to a block's bytes, and a fast bin to two words before them.
	link := plan.Combine(plan.Xor, c.load(0), with(c.at, plan.ShrU, pageBits))
	isNear := plan.Both(isPointer(link), plan.Not(with(plan.Combine(plan.Xor, link, c.at), plan.ShrU, nearBits)))
	isAlike := plan.If(isSize(chunk{link, c.word}.size()), plan.Const(1), isSize(chunk{plan.Plus(link, 2*c.word), c.word}.size()))
	inList := plan.Both(written, plan.If(link, plan.Both(isNear, isAlike), plan.Const(1)))

	// A free chunk follows one that is in use, and has no mapping of its own.
	inBin := plan.Both(plan.Both(isPointer(c.load(0)), isPointer(c.load(1))), with(c.flag(previousInUse|isMapped), plan.Eq, previousInUse))
	inBin = plan.Both(inBin, plan.Both(isSize(c.next().load(-2)), plan.Not(c.next().flag(previousInUse))))
	return plan.Both(c.hasSize(), plan.If(inList, plan.Const(1), inBin))
}

// isSmallerThan believes a size if another chunk follows there, or if the chunk is whole pages that are mapped for it alone.
func (c chunk) isSmallerThan(bytes plan.Expr) plan.Expr {
	const alignment, page = 16, 1 << pageBits
	isAligned := func(x plan.Expr, to uint64) plan.Expr { return plan.Not(with(x, plan.And, to-1)) }
	next := c.next()
	isFollowed := plan.Both(plan.Both(c.hasSize(), isAligned(plan.Combine(plan.Or, c.size(), next.size()), alignment)),
		plan.Both(with(plan.Plus(next.size(), -leastSize), plan.LtU, 2*greatestSize), with(next.flag(previousInUse|isMapped), plan.Eq, previousInUse)))
	isPages := plan.Both(with(c.flag(flags), plan.Eq, isMapped), plan.Both(c.size(), isAligned(plan.Combine(plan.Or, c.size(), plan.Plus(c.at, -alignment)), page)))
	return plan.Both(plan.Combine(plan.LtU, plan.Plus(c.size(), -c.word), bytes), plan.If(c.flag(isMapped), isPages, isFollowed))
}
