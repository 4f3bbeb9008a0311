package plan

import (
	"encoding/binary"
)

// round is the state of the interpreter that belongs to one round of a loop, or to the plan outside all loops.
type round struct {
	cursors [MaxCursors]uint64
	// found has the outcomes of the searches so far, so that the parts of one value come from one element.
	found map[Find]SlotValue
}

// Ended is no fault of any expression. It stands for the regular end of a loop, where faults stand for the others.
const Ended Fault = 255

// start evaluates a loop's Init.
func (in interpreter) start(l *Loop) (cursors [MaxCursors]uint64, fault Fault) {
	if in.ahead, _ = l.ReadAhead(); l.Shared {
		in.run.windows = &windows{}
	}
	for i := 0; i < l.Cursors() && fault == OK; i++ {
		cursors[i], fault = in.eval(l.Init[i])
	}
	return cursors, fault
}

// loop runs l, and calls visit at each element until that reports true, or gives a fault. It returns that fault, Ended,
// Unfinished, or the fault of one of the loop's own expressions.
func (in interpreter) loop(l *Loop, next [MaxCursors]uint64, visit func(interpreter) (stop bool, fault Fault)) Fault {
	in.round = &round{}
	inElement := in
	in.ahead, inElement.ahead = l.ReadAhead()
	for range l.Rounds {
		if in.run.rounds == MaxRounds {
			break
		}
		in.run.rounds++
		*in.round = round{cursors: next}
		goesOn, fault := in.eval(l.While)
		if fault != OK {
			return fault
		}
		if goesOn == 0 {
			return Ended
		}
		atElement := uint64(1)
		if l.When != nil {
			if atElement, fault = in.eval(l.When); fault != OK {
				return fault
			}
		}
		if atElement != 0 {
			if stop, fault := visit(inElement); stop || fault != OK {
				return fault
			}
		}
		for i, e := range l.Next {
			if e == nil {
				continue
			}
			if next[i], fault = in.eval(e); fault != OK {
				return fault
			}
		}
	}
	return Unfinished
}

func (in interpreter) find(f Find) (uint64, Fault) {
	if in.run == nil {
		in = newInterpreter(in.m, in.slots)
	}
	outcome, known := in.round.found[f]
	if !known {
		outcome = in.search(&f)
		if in.round.found == nil {
			in.round.found = map[Find]SlotValue{}
		}
		in.round.found[f] = outcome
	}
	return outcome.Word, outcome.Fault
}

func (in interpreter) search(f *Find) (outcome SlotValue) {
	cursors, fault := in.start(&f.Loop)
	if fault == OK {
		fault = in.loop(&f.Loop, cursors, func(in interpreter) (stop bool, fault Fault) {
			outcome.Word, fault = in.eval(f.Value)
			return true, fault
		})
	}
	if outcome.Fault = fault; fault == Ended {
		outcome.Fault = Absent
	}
	return outcome
}

// pass is walk, for one time through the loop.
func (in interpreter) pass(c Capture, data []byte, start int) (int, Fault) {
	if _, fault := in.eval(c.From); fault != OK {
		return 0, fault
	}
	w, used, elements := c.Walk, start, 0
	cursors, fault := in.start(&w.Loop)
	if fault != OK {
		return 0, fault
	}
	switch fault := in.loop(&w.Loop, cursors, func(in interpreter) (bool, Fault) {
		if elements == w.MaxElements || used-start >= c.Max || used+w.HeapStart() > len(data) {
			return true, Unfinished
		}
		at := used
		used = in.fill(w.Captures, data, at+8, at+w.HeapStart())
		binary.LittleEndian.PutUint64(data[at:], uint64(used))
		elements++
		return false, OK
	}); fault {
	case Ended:
		return used - start, OK
	case Unfinished:
		return used - start, Truncated
	default:
		return 0, fault
	}
}
