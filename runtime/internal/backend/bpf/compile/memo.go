package compile

import (
	"maps"

	"github.com/cilium/ebpf/asm"

	"probescript/internal/plan"
)

// maxCells keeps the record within reach of a 16-bit offset. Repeated reads past it are made again.
const maxCells = 1024

// memo gives a cell to each read that a plan has more than once, so that it is made at most once in a hit. In the
// scratch buffer it is a byte of state for each cell (0 until the read is made, then its fault plus 1), then their words.
type memo struct {
	at    int16
	cells map[read]int16
	// updates counts those that come before the expression in hand.
	updates int
	// selects says that a Select counts as a read. A loop's own expressions repeat many, and run many times.
	selects bool
	// sure has the cells that hold a word on every path to the code in hand. It is kept only in a round, and is otherwise nil.
	sure map[int16]bool
}

// read is a Load, a Saved or a Find. One that depends on a slot is another read after each update.
type read struct {
	expr    plan.Expr
	updates int
}

// counter returns a function that gives a cell, up to most of them, to each read that it meets again. It does not look into the
// rounds of a loop, each of which has a memo of its own.
func (m *memo) counter(most int) (visit func(...plan.Expr)) {
	seen := map[read]bool{}
	visit = func(exprs ...plan.Expr) {
		for _, e := range exprs {
			r, ok := m.read(e)
			find, isFind := e.(plan.Find)
			switch _, has := m.cells[r]; {
			case ok && seen[r]:
				if !has && len(m.cells) < most {
					m.cells[r] = int16(len(m.cells))
				}
			case isFind:
				seen[r] = true
				visit(find.Loop.Init[:]...)
			default:
				seen[r] = true
				visit(plan.Operands(e)...)
			}
		}
	}
	return visit
}

// newRoundMemo returns the memo of a loop's round, which also evaluates some roots at an element.
func newRoundMemo(at int16, l *plan.Loop, roots []plan.Expr) memo {
	m := memo{at: at, cells: map[read]int16{}, selects: true}
	visit := m.counter(maxRoundCells)
	visit(l.Body()...)
	m.selects = false
	visit(roots...)
	m.selects = true
	return m
}

func newMemo(p *plan.Plan) memo {
	m := memo{at: atMemo, cells: map[read]int16{}}
	visit := m.counter(maxCells)
	visit(p.Guard)
	plan.Steps(p.Handler, func(s plan.Step) { visit(plan.StepExprs(s)...) })
	for _, c := range p.Captures {
		visit(c.Outside()...)
	}
	for i, u := range p.Updates {
		m.updates = i
		visit(u.When, u.Frame, u.Value)
	}
	m.updates = 0
	return m
}

func (m memo) read(e plan.Expr) (read, bool) {
	if m.updates > 0 && plan.IsRead(e) && plan.Any(e, isSaved) {
		return read{e, m.updates}, true
	}
	if _, isSelect := e.(plan.Select); plan.IsRead(e) || isSelect && m.selects {
		return read{e, 0}, true
	}
	return read{}, false
}

func isSaved(e plan.Expr) bool {
	_, ok := e.(plan.Saved)
	return ok
}

func (m memo) find(e plan.Expr) (int16, bool) {
	r, _ := m.read(e)
	cell, ok := m.cells[r]
	return cell, ok
}

func (m memo) statesSize() int16 { return int16(len(m.cells)+7) &^ 7 }
func (m memo) size() int16       { return m.statesSize() + 8*int16(len(m.cells)) }

// forgetMemo has each read made again.
func (c *compiler) forgetMemo() {
	c.zero(c.memo.at, c.memo.statesSize())
	if c.inRound {
		c.memo.sure = map[int16]bool{}
	}
}

// perhaps emits code that not every path runs to its end, so the reads that it makes are not sure afterwards.
func (c *compiler) perhaps(emit func()) {
	before := maps.Clone(c.memo.sure)
	emit()
	maps.DeleteFunc(c.memo.sure, func(cell int16, _ bool) bool { return !before[cell] })
}

// once evaluates a read by compute, unless its cell has the outcome already.
func (c *compiler) once(cell int16, failed label, compute func(failed label)) {
	state, word := c.memo.at+cell, c.memo.at+c.memo.statesSize()+8*cell
	if c.memo.sure[cell] {
		c.emit(get(acc, word))
		return
	}
	faulted, known := c.label(), c.label()
	c.emit(asm.LoadMem(why, scratch, state, asm.Byte))
	c.ifImm(asm.JNE, why, 0, known)
	c.perhaps(func() { compute(faulted) })
	c.emit(put(word, acc), asm.Mov.Imm(why, int32(plan.OK)))
	c.mark(faulted)
	c.emit(asm.Add.Imm(why, 1), asm.StoreMem(scratch, state, why, asm.Byte))
	c.mark(known)
	c.emit(asm.LoadMem(why, scratch, state, asm.Byte), asm.Sub.Imm(why, 1))
	c.ifImm(asm.JNE, why, int32(plan.OK), failed)
	c.emit(get(acc, word))
	if c.memo.sure != nil {
		c.memo.sure[cell] = true
	}
}
