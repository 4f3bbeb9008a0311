package compile

import (
	"fmt"
	"slices"

	"github.com/cilium/ebpf/asm"

	"probescript/internal/plan"
)

// A loop is a call of bpf_loop (Linux 5.17). The verifier goes through a callback several times for each call, so the
// callback only calls a routine for the round, which it checks once. Each loop that is under way has a frame in the scratch
// buffer: the words below, its cursors, their next values, the memo of one round, and for a walk the cells of one element.
const (
	loopStatus   int16 = 8 * iota // the fault that ended it
	loopResult                    // a search's value, or where a walk began in the record
	loopElements                  // how many a walk has taken
	loopElement                   // where the one in hand begins in the record
	loopCursors
)

// maxRoundCells bounds the memo of a round.
const maxRoundCells = 64

// frame says where the parts of a loop's frame lie.
type frame struct {
	start, cursors, next, cells, end int16
	memo                             memo
}

// newFrame lays out the frame of a loop whose rounds also evaluate these roots, and fill so many bytes of cells.
func newFrame(start int16, l *plan.Loop, roots []plan.Expr, cells int) frame {
	n := 8 * int16(l.Cursors())
	f := frame{start: start, cursors: start + loopCursors, next: start + loopCursors + n}
	f.memo = newRoundMemo(f.next+n, append(l.Body(), roots...))
	f.cells = f.memo.at + f.memo.size()
	f.end = f.cells + int16(cells)
	return f
}

func findFrame(start int16, f *plan.Find) frame {
	return newFrame(start, &f.Loop, []plan.Expr{f.Value}, 0)
}

func walkFrame(start int16, w *plan.Walk) frame {
	var roots []plan.Expr
	for _, c := range w.Captures {
		roots = append(roots, c.Outside()...)
	}
	return newFrame(start, &w.Loop, roots, w.HeapStart())
}

// framesSize is the room that the frames of a plan's loops take at most.
func framesSize(p *plan.Plan) int { return max(searchesSize(p.Exprs()...), walksSize(p.Captures)) }

func searchesSize(roots ...plan.Expr) (size int) {
	for _, e := range roots {
		own := 0
		if find, ok := e.(plan.Find); ok {
			own = int(findFrame(0, &find).end)
		}
		size = max(size, own+searchesSize(plan.Operands(e)...))
	}
	return size
}

func walksSize(captures []plan.Capture) (size int) {
	for _, c := range captures {
		if c.Walk != nil {
			inside := &plan.Plan{Captures: []plan.Capture{c}}
			size = max(size, int(walkFrame(0, c.Walk).end)+max(searchesSize(inside.Exprs()...), walksSize(c.Walk.Captures)))
		}
	}
	return size
}

// iterate runs l in a frame, and leaves in why the fault that ended it, which is plan.Ended at the end of the elements.
// Key is the same for loops whose rounds can share their code. Element emits the code for an element, which may go to stop with why
// set. The first busy temps are kept.
func (c *compiler) iterate(l *plan.Loop, f frame, key any, busy int, failed label, element func(stop label)) {
	if !c.env.Loops {
		c.fail(plan.Unsupported, failed)
		return
	}
	outer := c.frames
	c.frames = f.end // a search in Init must leave the earlier cursors alone
	for i := range l.Cursors() {
		c.eval(l.Init[i], busy, failed)
		c.emit(put(f.cursors+8*int16(i), acc))
	}
	c.frames = outer
	if c.dead {
		return
	}
	type code struct {
		key        any
		start      int16
		busy, size int
	}
	n := slices.Index(c.loops, any(code{key, f.start, busy, c.recordSize}))
	if n < 0 {
		n, c.loops = len(c.loops), append(c.loops, code{key, f.start, busy, c.recordSize})
		size := c.recordSize
		round := routine{fmt.Sprint("round", n), func() {
			c.memo, c.cursors, c.frames, c.recordSize, c.inRound = f.memo, f.cursors, f.end, size, true
			c.round(l, f, busy, element)
			c.inRound = false
		}}
		c.callbacks = append(c.callbacks, routine{fmt.Sprint("loop", n), func() {
			stop := c.label()
			c.emit(asm.LoadMem(asm.R1, asm.R2, 0, asm.DWord), asm.Mov.Imm(asm.R2, 0))
			c.call(round)
			c.ifImm(asm.JNE, asm.R0, 0, stop)
			c.ret(0)
			c.mark(stop)
			c.ret(1)
		}})
	}
	const index = -8 // on the stack
	c.emit(
		asm.Mov.Imm(asm.R1, int32(plan.Unfinished)), put(f.start+loopStatus, asm.R1),
		get(asm.R1, atIndex), asm.StoreMem(asm.RFP, index, asm.R1, asm.DWord),
		asm.Mov.Imm(asm.R1, int32(l.Rounds)), address(asm.R2, fmt.Sprint("loop", n)),
		asm.Mov.Reg(asm.R3, asm.RFP), asm.Add.Imm(asm.R3, index), asm.Mov.Imm(asm.R4, 0), asm.FnLoop.Call(),
		get(why, f.start+loopStatus),
	)
}

// round is a routine that takes the index of the scratch buffer, and returns 0 if the loop goes on.
func (c *compiler) round(l *plan.Loop, f frame, busy int, element func(stop label)) {
	advance, stop, leave := c.label(), c.label(), c.label()
	c.findScratch(asm.R1, leave)
	c.emit(get(asm.R1, atRounds))
	c.ifImm(asm.JGE, asm.R1, plan.MaxRounds, leave)
	c.emit(asm.Add.Imm(asm.R1, 1), put(atRounds, asm.R1))
	c.zero(f.memo.at, f.memo.statesSize())
	c.eval(l.While, busy, stop)
	c.failIf(asm.JEq, acc, 0, plan.Ended, stop)
	if l.When != nil {
		c.eval(l.When, busy, stop)
		c.ifImm(asm.JEq, acc, 0, advance)
	}
	element(stop)
	c.mark(advance)
	for i, e := range l.Next {
		if e != nil {
			c.eval(e, busy, stop)
			c.emit(put(f.next+8*int16(i), acc))
		}
	}
	for i, e := range l.Next {
		if e != nil {
			c.emit(get(asm.R1, f.next+8*int16(i)), put(f.cursors+8*int16(i), asm.R1))
		}
	}
	c.ret(0)
	c.mark(stop)
	c.emit(put(f.start+loopStatus, why))
	c.mark(leave)
	c.ret(1)
}

// find leaves the value of a search in acc.
func (c *compiler) find(e plan.Find, busy int, failed label) {
	f := findFrame(c.frames, &e)
	c.iterate(&e.Loop, f, e, busy, failed, func(stop label) {
		c.eval(e.Value, busy, stop)
		c.emit(put(f.start+loopResult, acc))
		c.fail(plan.OK, stop)
	})
	c.emit(asm.Mov.Reg(asm.R1, why))
	c.failIf(asm.JEq, asm.R1, int32(plan.Ended), plan.Absent, failed)
	c.emit(asm.Mov.Reg(why, asm.R1))
	c.ifImm(asm.JNE, why, int32(plan.OK), failed)
	c.emit(get(acc, f.start+loopResult))
}

// walk takes a capture of the kind plan.Elements into the heap. It ends with why set, to OK if all is well.
func (c *compiler) walk(what plan.Capture, cell int16, failed label) {
	w, f := what.Walk, walkFrame(c.frames, what.Walk)
	kept := c.label()
	c.eval(what.From, 0, failed)
	c.emit(get(asm.R1, atUsed), put(cell, asm.R1), put(f.start+loopResult, asm.R1))
	c.zero(f.start+loopElements, 8)
	c.iterate(&w.Loop, f, what, 0, failed, func(stop label) { c.element(what, f, stop) })
	c.emit(asm.Mov.Reg(asm.R1, why))
	c.failIf(asm.JEq, asm.R1, int32(plan.Ended), plan.OK, kept)
	c.failIf(asm.JEq, asm.R1, int32(plan.Unfinished), plan.Truncated, kept)
	c.emit(asm.Mov.Reg(why, asm.R1))
	c.emit(get(asm.R1, f.start+loopResult), put(atUsed, asm.R1))
	c.jump(failed)
	c.mark(kept)
	c.emit(get(asm.R1, atUsed), get(asm.R2, f.start+loopResult), asm.Sub.Reg(asm.R1, asm.R2), asm.StoreMem(scratch, cell+4, asm.R1, asm.Word))
}

// element adds one element of a walk to the heap. Its cells are filled in the frame, where their offsets are constants, and
// then copied to the room that was kept for them.
func (c *compiler) element(what plan.Capture, f frame, stop label) {
	w := what.Walk
	fixed, last := int16(w.HeapStart()), int32(c.recordSize-w.HeapStart())
	c.emit(get(asm.R1, f.start+loopElements))
	c.failIf(asm.JGE, asm.R1, int32(w.MaxElements), plan.Unfinished, stop)
	c.emit(asm.Add.Imm(asm.R1, 1), put(f.start+loopElements, asm.R1), get(asm.R1, atUsed))
	c.ifImm(asm.JGT, asm.R1, last, stop)
	c.emit(get(asm.R3, f.start+loopResult), asm.Mov.Reg(asm.R2, asm.R1), asm.Sub.Reg(asm.R2, asm.R3))
	c.ifImm(asm.JGE, asm.R2, int32(what.Max), stop)
	c.emit(put(f.start+loopElement, asm.R1), asm.Add.Imm(asm.R1, int32(fixed)), put(atUsed, asm.R1))
	c.fill(w.Captures, f.cells+8)
	c.emit(get(asm.R1, atUsed), put(f.cells, asm.R1), get(asm.R1, f.start+loopElement))
	c.failIf(asm.JGT, asm.R1, last, plan.Unfinished, stop) // for the verifier
	c.point(asm.R2, c.data())
	c.emit(asm.Add.Reg(asm.R2, asm.R1))
	for at := int16(0); at < fixed; at += 8 {
		c.emit(get(asm.R1, f.cells+at), asm.StoreMem(asm.R2, at, asm.R1, asm.DWord))
	}
}
