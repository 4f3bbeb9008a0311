package cxx

import (
	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
)

// deque recognizes std::deque, which keeps its elements in blocks of equal size, and an array of pointers to those.
func deque(x lang.Operand) lang.View {
	l := layout{object: x}
	switch {
	case x.Is("std::deque<"):
		return l.inBlocks(l.gnuBlocks())
	case x.Is("std::__1::deque<"):
		return l.inBlocks(l.libcxxBlocks())
	}
	return nil
}

// blocks says where a deque's elements are.
type blocks struct {
	// pointers is the address of the first block's pointer.
	pointers plan.Expr
	// skipped counts the places before the first element, and perBlock those of a block.
	skipped, perBlock, length plan.Expr
	// stale is as in a lang.Sequence.
	stale plan.Expr
}

// gnuBlocks reads the iterators to both ends. A program can choose the size of a block, so that comes from them too.
func (l *layout) gnuBlocks() blocks {
	start, finish := l.member(l.object, "_M_impl._M_start"), l.member(l.object, "_M_impl._M_finish")
	size := l.elements(l.member(start, "_M_cur").Type.Elem())
	word := l.object.Type.WordSize
	places := func(end lang.Operand, upTo string) plan.Expr {
		return plan.Combine(plan.DivU, minus(l.word(end, upTo), l.word(end, "_M_first")), size)
	}
	b := blocks{pointers: l.word(start, "_M_node"), skipped: places(start, "_M_cur"), perBlock: places(start, "_M_last")}
	// An iterator moves to another block in several steps.
	isSettled := func(end lang.Operand) plan.Expr {
		block := plan.Try{X: plan.Load{Addr: l.word(end, "_M_node"), Size: uint8(word)}, Else: plan.Fail(plan.Damaged)}
		return plan.Both(plan.Combine(plan.LtU, places(end, "_M_cur"), b.perBlock), equal(l.word(end, "_M_first"), block))
	}
	settled := plan.Both(plan.Both(isSettled(start), isSettled(finish)), equal(b.perBlock, places(finish, "_M_last")))
	between := plan.Combine(plan.DivS, minus(l.word(finish, "_M_node"), b.pointers), plan.Const(word))
	length := minus(plan.Combine(plan.Add, plan.Combine(plan.Mul, between, b.perBlock), places(finish, "_M_cur")), b.skipped)
	b.length = intact(plan.Both(settled, plan.Combine(plan.LeS, plan.Const(0), length)), length)
	// To drop the elements from some place on, a deque frees their blocks in order, and then moves its end. So if it is emptied, the second goes first.
	if !l.unknown {
		second := plan.Load{Addr: plan.Plus(b.pointers, int64(word)), Size: uint8(word)}
		used := plan.If(equal(between, plan.Const(1)), places(finish, "_M_cur"), b.perBlock)
		b.stale = plan.Both(between, plan.Both(used, isLost(second, used, l.elem, word)))
	}
	return b
}

// libcxxBlocks reads an index and a length. ABI 1 fixes the size of a block at 4 KiB, or at 16 large elements.
func (l *layout) libcxxBlocks() blocks {
	const blockBytes, leastPerBlock = 4096, 16
	pointers := l.member(l.object, "__map_")
	size := l.elements(l.member(pointers, "__begin_").Type.Elem().Elem())
	b := blocks{pointers: l.word(pointers, "__begin_"), perBlock: max(blockBytes/size, leastPerBlock)}
	b.skipped, b.length = l.word(l.object, "__start_"), l.word(l.object, "__size_.0", "__size_")
	count := plan.Combine(plan.DivU, minus(l.word(pointers, "__end_"), b.pointers), plan.Const(l.object.Type.WordSize))
	b.length = intact(plan.Combine(plan.LeU, plan.Combine(plan.Add, b.skipped, b.length), plan.Combine(plan.Mul, count, b.perBlock)), b.length)
	return b
}

func (l *layout) inBlocks(b blocks) lang.View {
	if l.unknown {
		return l.view(nil)
	}
	word := l.object.Type.WordSize
	c := lang.Indexed(b.length, func(i plan.Expr, keep func(plan.Expr) plan.Expr) lang.Operand {
		place, perBlock := plan.Combine(plan.Add, keep(b.skipped), i), keep(b.perBlock)
		pointer := plan.Combine(plan.Mul, plan.Combine(plan.DivU, place, perBlock), plan.Const(word))
		block := plan.Load{Addr: plan.Combine(plan.Add, keep(b.pointers), pointer), Size: uint8(word)}
		offset := plan.Combine(plan.Mul, plan.Combine(plan.ModU, place, perBlock), plan.Const(l.elem.Size))
		return lang.InMemory(l.elem, plan.Combine(plan.Add, block, offset))
	})
	c.Loop.Shared = true
	if b.stale != nil {
		c.Loop.While = intact(plan.Not(c.Loop.Cursor(plan.Try{X: b.stale, Else: plan.Const(0)})), c.Loop.While)
	}
	return l.view(c)
}
