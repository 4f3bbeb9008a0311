package abi

import (
	"probescript/internal/cpu"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// class is how eight bytes of a value are passed (System V x86-64 psABI, section 3.2.3).
type class uint8

const (
	padding class = iota
	sse
	integer
)

// classify returns the classes of a value's halves, or else that it goes in memory. It is not known for vectors and
// for floats of more than eight bytes.
func classify(t *types.Type) (halves [2]class, memory, known bool) {
	all, ok := leaves(t, 0, newWalk())
	if t.Size > 16 || !ok {
		return halves, true, t.Size > 16 && t.Kind == types.Struct
	}
	for _, l := range all {
		switch {
		case l.t.Kind == types.Float && l.t.Size > 8 || l.bit+l.bits > 128:
			return halves, false, false
		case l.bits == 8*l.t.Size && l.bit%l.bits != 0:
			return halves, true, true
		}
		c := integer
		if l.t.Kind == types.Float {
			c = sse
		}
		for half := l.bit / 64; half <= (l.bit+l.bits-1)/64; half++ {
			halves[half] = max(halves[half], c)
		}
	}
	return halves, false, true
}

// free holds the registers that are yet to be assigned, by class.
type free [integer + 1][]cpu.Reg

func freeOf(ints []cpu.Reg, floats int) free {
	regs := free{integer: ints}
	for i := range cpu.Reg(floats) {
		regs[sse] = append(regs[sse], cpu.AMD64.Go.FirstFloat+i)
	}
	return regs
}

// take assigns registers to both halves of a value, or to neither.
func (f *free) take(halves [2]class) (loc.Location, bool) {
	left := *f
	var a assembly
	for i, c := range halves {
		if c == padding {
			continue
		}
		if len(left[c]) == 0 {
			return loc.Location{}, false
		}
		a.put(64*int64(i), 64, loc.Register(cpu.AMD64, left[c][0]))
		left[c] = left[c][1:]
	}
	*f = left
	return a.Location, true
}

func resultAMD64(t *types.Type, atEntry AtEntry) loc.Location {
	halves, memory, known := classify(t)
	switch {
	case !known:
		return unknown(t)
	case memory:
		return inMemory(cpu.AMD64, atEntry)
	}
	regs := freeOf(cpu.AMD64.Results, 2)
	l, _ := regs.take(halves)
	return l
}

func byReference(t *types.Type) bool { return t.Passing() == types.ByReference }

// RegisterArguments locates the arguments that a C or C++ function on x86-64 takes in registers, or through one. Any other
// has no pieces, and the list ends before the first whose class is not known.
func RegisterArguments(result *types.Type, args []*types.Type) []loc.Location {
	regs, pointer := freeOf(cpu.AMD64.Args, 8), [2]class{integer}
	if result.Kind == types.Struct {
		if _, memory, known := classify(result); byReference(result) || known && memory {
			regs.take(pointer)
		} else if !known || result.Passing() == types.Undecided {
			return nil
		}
	}
	var all []loc.Location
	for _, t := range args {
		var l loc.Location
		switch halves, memory, known := classify(t); {
		case byReference(t):
			if in, ok := regs.take(pointer); ok {
				l = loc.Memory(in.Pieces[0].Value)
			}
		case !known && !t.Extended, t.Passing() == types.Undecided:
			return all
		case known && !memory:
			l, _ = regs.take(halves)
		}
		all = append(all, l)
	}
	return all
}
