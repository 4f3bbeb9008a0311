package plan

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"

	"probescript/internal/arch"
)

// Machine is a thread at a hit, as the interpreter sees it.
type Machine interface {
	// Reg returns a register as [Reg] describes it.
	Reg(r arch.Reg) (uint64, Fault)
	// Read fills p from the address at. If it cannot fill all of p, it returns how much it did, and why no more.
	Read(at uint64, p []byte) (int, Fault)
	// Stack fills as much of p as it can from the stack pointer up.
	Stack(p []byte) int
	Now() uint64
}

// KernelMachine is a Machine at a point in the kernel.
type KernelMachine interface {
	Machine
	// Payload returns what [Payload] describes.
	Payload() (uint64, Fault)
	// Callers fills as much of p as it has, as [Callers] describes it.
	Callers(p []byte) int
}

// SlotKey names one slot of one site in one process.
type SlotKey struct {
	Slot  Slot
	Frame uint64
}

// SlotValue is what a slot holds.
type SlotValue struct {
	Word  uint64
	Fault Fault
}

// Slots is the state of one site in one process.
type Slots map[SlotKey]SlotValue

// Run interprets the plan. If it makes a record, Run appends that to buf and returns true. A plan with a Handler needs a
// [HandlerMachine].
func (p *Plan) Run(m Machine, slots Slots, buf []byte) ([]byte, bool) {
	in := newInterpreter(m, slots)
	if slices.ContainsFunc(p.Captures, func(c Capture) bool { return c.Fresh }) {
		in.run.loads = map[wordAt]uint64{}
	}
	emit := p.Emit && in.holds(p.Guard) && (p.Handler == nil || in.sends(p.Handler))
	if emit {
		buf = in.record(p, buf)
	}
	for _, u := range p.Updates {
		in.round.found = nil // a search may read slots
		in.update(u)
	}
	return buf, emit
}

// Eval computes e on m.
func Eval(e Expr, m Machine, slots Slots) (uint64, Fault) {
	return interpreter{m: m, slots: slots}.eval(e)
}

type interpreter struct {
	m     Machine
	slots Slots
	// vars is nil outside a handler.
	vars *[MaxVars]uint64
	// run and round are nil in Eval until it meets a loop, since tracefs calls it many times for each hit.
	run   *run
	round *round
	ahead ReadAhead
}

// run is the state of one run of a plan.
type run struct {
	outermost round
	rounds    int
	// windows is nil until a shared loop starts.
	windows *windows
	// loads has the words that were read outside all loops. It is nil unless the plan has a Fresh capture.
	loads map[wordAt]uint64
}

type wordAt struct {
	address uint64
	size    uint8
}

func newInterpreter(m Machine, slots Slots) interpreter {
	r := &run{}
	return interpreter{m: m, slots: slots, run: r, round: &r.outermost}
}

func (in interpreter) holds(guard Expr) bool {
	if guard == nil {
		return true
	}
	v, fault := in.eval(guard)
	return fault == OK && v != 0
}

func (in interpreter) update(u Update) {
	if !in.holds(u.When) {
		return
	}
	frame, fault := in.eval(u.Frame)
	switch key, slots := (SlotKey{u.Slot, frame}), in.slotsWith(u.Slot); {
	case fault != OK:
	case u.Slot == SlotCounter:
		in.m.(SharingMachine).Count()
	case u.Value == nil:
		delete(slots, key)
	default:
		word, fault := in.eval(u.Value)
		if slots[key] = (SlotValue{word, fault}); u.Slot.OfThread() && (word == 0 || fault != OK) {
			delete(slots, key)
		}
	}
}

func (in interpreter) record(p *Plan, buf []byte) []byte {
	start, size := len(buf), p.RecordSize()
	buf = append(buf, make([]byte, size)...)
	return buf[:start+in.fill(p.Captures, buf[start:], 0, p.HeapStart())]
}

// fill takes captures into a record, given the offsets of their cells and of the free heap. It returns the latter afterwards.
func (in interpreter) fill(captures []Capture, data []byte, cells, used int) int {
	for i, c := range captures {
		var cell uint64
		var n int
		var fault Fault
		if c.Fresh {
			in.forget()
		}
		switch {
		case c.Kind == Word && c.Fresh:
			cell, fault = in.freshWord(c, captures[i+1:])
		case c.Kind == Word:
			cell, fault = in.eval(c.From)
		case c.Kind == Elements:
			n, fault = in.walk(c, data, used)
		default:
			n, fault = in.copy(c, data[used:])
		}
		if c.Kind != Word {
			cell, used = uint64(used)|uint64(n)<<32, used+n
		}
		binary.LittleEndian.PutUint64(data[cells+8*i:], cell)
		data[cells+8*len(captures)+i] = byte(fault)
	}
	return used
}

// copy takes a capture of bytes into the free part of the heap, and returns how many it keeps.
func (in interpreter) copy(c Capture, heap []byte) (int, Fault) {
	var at, length uint64
	var fault Fault
	if c.From != nil {
		at, fault = in.eval(c.From)
	}
	if c.Kind == Bytes && fault == OK {
		length, fault = in.eval(c.Len)
	}
	if fault != OK {
		return 0, fault
	}
	if len(heap) < c.Max {
		return 0, Truncated
	}
	switch c.Kind {
	case Stack:
		return in.m.Stack(heap[:c.Max]), OK
	case Callers:
		if m, ok := in.m.(KernelMachine); ok {
			return m.Callers(heap[:c.Max]), OK
		}
		return 0, Unsupported
	case CString:
		return in.cString(at, heap[:c.Max])
	}
	n := int(min(length, uint64(c.Max)))
	if fault := in.readAll(at, heap[:n], in.ahead.CoversBytes(c)); fault != OK {
		return 0, fault
	}
	if length > uint64(n) {
		return n, Truncated
	}
	return n, OK
}

func (in interpreter) cString(at uint64, to []byte) (int, Fault) {
	n, fault := in.read(at, to)
	if end := bytes.IndexByte(to[:n], 0); end >= 0 {
		return end, OK
	}
	var next [1]byte
	if fault == OK {
		_, fault = in.read(at+uint64(n), next[:])
	}
	switch {
	case fault != OK:
		return 0, fault
	case next[0] != 0:
		return n, Truncated
	}
	return n, OK
}

// load reads a word at an address. A plan that reads afresh somewhere compares its readings, so until then it must keep them.
func (in interpreter) load(e Load, at uint64) (uint64, Fault) {
	key, keeps := wordAt{at, e.Size}, in.run != nil && in.run.loads != nil && in.round == &in.run.outermost
	if keeps {
		if word, known := in.run.loads[key]; known {
			return word, OK
		}
	}
	var bytes [8]byte
	if fault := in.readAll(at, bytes[:e.Size], in.ahead.Covers(e.Addr)); fault != OK {
		return 0, fault
	}
	word := binary.LittleEndian.Uint64(bytes[:])
	if keeps {
		in.run.loads[key] = word
	}
	return word, OK
}

// forget has each read and search made again.
func (in interpreter) forget() {
	in.round.found = nil
	clear(in.run.loads)
}

// readAll fills all of to, from a window if ahead is set and one can serve.
func (in interpreter) readAll(at uint64, to []byte, ahead bool) Fault {
	if ahead && at >= NullPage && in.run != nil && in.run.windows != nil && in.run.windows.read(in.m, at, to) {
		return OK
	}
	_, fault := in.read(at, to)
	return fault
}

func (in interpreter) read(at uint64, to []byte) (int, Fault) {
	switch {
	case len(to) == 0:
		return 0, OK
	case at < NullPage:
		return 0, Null
	}
	return in.m.Read(at, to)
}

func (in interpreter) eval(e Expr) (uint64, Fault) {
	switch e := e.(type) {
	case Const:
		return uint64(e), OK
	case Reg:
		return in.m.Reg(arch.Reg(e))
	case Now:
		return in.m.Now(), OK
	case Payload:
		if m, ok := in.m.(KernelMachine); ok {
			return m.Payload()
		}
		return 0, Unsupported
	case Cursor:
		return in.round.cursors[e], OK
	case Find:
		return in.find(e)
	case Var:
		if in.vars == nil {
			return 0, Unsupported
		}
		return in.vars[e], OK
	case Fact:
		if in.vars == nil {
			return 0, Unsupported
		}
		return in.m.(HandlerMachine).Fact(e), OK
	case Fail:
		return 0, Fault(e)
	case Load:
		return in.then(e.Addr, func(at uint64) (uint64, Fault) { return in.load(e, at) })
	case Binary:
		return in.then(e.X, func(x uint64) (uint64, Fault) {
			return in.then(e.Y, func(y uint64) (uint64, Fault) { return e.Op.Apply(x, y) })
		})
	case Extract:
		return in.then(e.X, func(x uint64) (uint64, Fault) { return e.Apply(x), OK })
	case Select:
		return in.then(e.If, func(x uint64) (uint64, Fault) {
			if x != 0 {
				return in.eval(e.Then)
			}
			return in.eval(e.Else)
		})
	case NonNull:
		return in.then(e.X, func(x uint64) (uint64, Fault) {
			if x == 0 {
				return 0, Null
			}
			return x, OK
		})
	case Try:
		if x, fault := in.eval(e.X); fault == OK {
			return x, OK
		}
		return in.eval(e.Else)
	case Saved:
		return in.then(e.Frame, func(frame uint64) (uint64, Fault) {
			if v, ok := in.slotsWith(e.Slot)[SlotKey{e.Slot, frame}]; ok {
				return v.Word, v.Fault
			}
			return 0, Unset
		})
	}
	panic(fmt.Sprintf("the interpreter has no case for a %T", e))
}

// then passes the value of e to next, unless e faults.
func (in interpreter) then(e Expr, next func(uint64) (uint64, Fault)) (uint64, Fault) {
	x, fault := in.eval(e)
	if fault != OK {
		return 0, fault
	}
	return next(x)
}
