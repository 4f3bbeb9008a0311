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
	loopRounds                    // how many more it may take
	loopBudget                    // atRounds before the first pass of a walk that is taken twice
	loopFault                     // the fault of that pass
	loopDigest                    // and the digest of its bytes
	loopCursors
)

const (
	// maxRoundCells bounds the memo of a round.
	maxRoundCells = 64
	// A call and its return can cost more than a short round. So a routine has the code of up to maxRepeats rounds, and adds
	// one while it has fewer than repeatedSize instructions.
	maxRepeats, repeatedSize = 4, 1500
)

// frame says where the parts of a loop's frame lie.
type frame struct {
	start, cursors, next, cells, end int16
	memo                             memo
}

// newFrame lays out the frame of a loop whose rounds also evaluate these roots, and fill so many bytes of cells.
func newFrame(start int16, l *plan.Loop, roots []plan.Expr, cells int) frame {
	n := 8 * int16(l.Cursors())
	f := frame{start: start, cursors: start + loopCursors, next: start + loopCursors + n}
	f.memo = newRoundMemo(f.next+n, l, roots)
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
	outer, ahead := c.frames, c.ahead
	c.frames = f.end // a search in Init must leave the earlier cursors alone
	if c.ahead, _ = l.ReadAhead(); l.Shared {
		c.forgetWindows()
	}
	for i := range l.Cursors() {
		c.eval(l.Init[i], busy, failed)
		c.emit(put(f.cursors+8*int16(i), acc))
	}
	c.frames, c.ahead = outer, ahead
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
			c.rounds(l, f, busy, element)
			c.inRound, c.ahead = false, plan.OfFound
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
	c.emit(asm.Mov.Imm(asm.R1, int32(plan.Unfinished)), put(f.start+loopStatus, asm.R1))
	c.emit(asm.Mov.Imm(asm.R1, int32(l.Rounds)), put(f.start+loopRounds, asm.R1))
	c.callLoop(fmt.Sprint("loop", n))
	c.emit(get(why, f.start+loopStatus))
}

// callLoop calls a callback as often as R1 says, or until it returns 1. Its second argument points to the index of the scratch buffer.
func (c *compiler) callLoop(callback string) {
	const index = -8 // on the stack
	c.emit(
		get(asm.R2, atIndex), asm.StoreMem(asm.RFP, index, asm.R2, asm.DWord), address(asm.R2, callback),
		asm.Mov.Reg(asm.R3, asm.RFP), asm.Add.Imm(asm.R3, index), asm.Mov.Imm(asm.R4, 0), asm.FnLoop.Call(),
	)
}

// rounds is a routine that takes the index of the scratch buffer, runs a few rounds, and returns 0 if the loop goes on.
func (c *compiler) rounds(l *plan.Loop, f frame, busy int, element func(stop label)) {
	stop, leave := c.label(), c.label()
	c.findScratch(asm.R1, leave)
	for n := 0; n < maxRepeats && len(c.items) < repeatedSize; n++ {
		c.emit(get(asm.R1, atRounds), get(asm.R2, f.start+loopRounds))
		c.ifImm(asm.JGE, asm.R1, plan.MaxRounds, leave)
		c.ifImm(asm.JEq, asm.R2, 0, leave)
		c.emit(asm.Add.Imm(asm.R1, 1), put(atRounds, asm.R1), asm.Sub.Imm(asm.R2, 1), put(f.start+loopRounds, asm.R2))
		c.round(l, f, busy, stop, element)
	}
	c.ret(0)
	c.mark(stop)
	c.emit(put(f.start+loopStatus, why))
	c.mark(leave)
	c.ret(1)
}

// round runs one round, or goes to stop with why set.
func (c *compiler) round(l *plan.Loop, f frame, busy int, stop label, element func(stop label)) {
	advance := c.label()
	ofLinks, ofElement := l.ReadAhead()
	c.ahead = ofLinks
	c.forgetMemo()
	c.eval(l.While, busy, stop)
	c.failIf(asm.JEq, acc, 0, plan.Ended, stop)
	if l.When != nil {
		c.unless(l.When, busy, stop, advance)
	}
	c.ahead = ofElement
	c.perhaps(func() { element(stop) })
	c.ahead = ofLinks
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
