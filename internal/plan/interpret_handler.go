package plan

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"slices"
)

// HandlerMachine is a Machine on which the steps of a handler can run.
type HandlerMachine interface {
	Machine
	Fact(f Fact) uint64
	// State returns that of the probe whose point was hit.
	State() *HandlerState
}

// HandlerState is what the handlers of one probe keep from hit to hit. The zero value is ready.
type HandlerState struct {
	// Recalled sends every hit. A final [Send] sets it.
	Recalled bool
	// Totals has one entry for each Tally and key, in the order of their first hits.
	Totals []Total
	// Room, unless it is 0, bounds the Totals.
	Room int
	// Store is needed by a handler that begins with a [Share]. The probes that share it have the same one.
	Store *StoreState
}

// Total is the hits that one Tally has counted under one key.
type Total struct {
	Tally *Tally
	Tallied
}

// sends runs a handler, and reports whether the hit is to make a record.
func (in interpreter) sends(step Step) bool {
	state := in.m.(HandlerMachine).State()
	if state.Recalled {
		return true
	}
	in.vars = new([MaxVars]uint64)
	for {
		switch s := step.(type) {
		case *Take:
			in.take(s)
			step = s.Then
		case *Let:
			word, fault := in.eval(s.Value)
			if fault != OK {
				return true
			}
			in.vars[s.Var], step = word, s.Then
		case *Test:
			word, fault := in.eval(s.If)
			if fault != OK {
				return true
			}
			if step = s.Else; word != 0 {
				step = s.Then
			}
		case *Share:
			state.Store.Recalled = state.Store.Recalled || in.sends(s.Then)
			return state.Store.Recalled
		case *Hold:
			if !in.hold(s, state.Store) {
				return true
			}
			step = s.Then
		case *Get:
			if !in.get(s, state.Store) {
				return true
			}
			step = s.Then
		case *TakeStack:
			step = s.Then
		case *KeepStack:
			in.vars[s.Taken], step = state.Store.Stacks, s.Then
			state.Store.Stacks++
		case *Send:
			state.Recalled = s.Final
			return true
		case *Tally:
			return !in.commit(s, state)
		default:
			panic(fmt.Sprintf("the interpreter has no case for a %T", step))
		}
	}
}

func (in interpreter) take(t *Take) {
	if t.Kind == Word {
		word, fault := in.eval(t.From)
		in.vars[t.Into], in.vars[t.Into+1] = uint64(fault), word
		return
	}
	text := make([]byte, 8*TextVars(t.Max))
	n, fault := in.copy(t.Capture, text)
	clear(text[n:])
	in.vars[t.Into], in.vars[t.Into+1] = uint64(fault), uint64(n)
	for i := range TextVars(t.Max) {
		in.vars[int(t.Into)+2+i] = binary.LittleEndian.Uint64(text[8*i:])
	}
}

// tally counts the hit. It reports false after a fault, or if there is no room for the key.
func (in interpreter) tally(t *Tally, state *HandlerState) bool {
	if t.IsByStack() {
		return false
	}
	words, ok := in.evalAll(StepExprs(&Tally{Key: t.Key, Sums: t.Sums}))
	if !ok {
		return false
	}
	key, amounts := words[:len(t.Key)], words[len(t.Key):]
	i := slices.IndexFunc(state.Totals, func(total Total) bool { return total.Tally == t && slices.Equal(total.Key, key) })
	if i < 0 {
		if i = len(state.Totals); i == state.Room && state.Room > 0 {
			return false
		}
		sums := slices.Repeat([]Summed{{Least: math.MaxUint64}}, len(amounts))
		state.Totals = append(state.Totals, Total{t, Tallied{Key: key, First: in.m.Now(), Sums: sums}})
	}
	total := &state.Totals[i]
	total.Count++
	for j, amount := range amounts {
		sum := &total.Sums[j]
		low, carry := bits.Add64(sum.Low, amount, 0)
		sum.Low, sum.High = low, sum.High+carry
		if t.Sums[j].Extremes {
			sum.Least, sum.Greatest = min(sum.Least, amount), max(sum.Greatest, amount)
		}
	}
	return true
}
