package disasm

import (
	"slices"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/arch/a64"
)

// Frame is how much of its frame an arm64 function has as an instruction begins. Before version 15, LLVM's call frame
// information is true only at calls: it leaves out the steps of a prologue, and all of an epilogue.
type Frame struct {
	// SP and FP say how far below the CFA those registers point, or are Lost.
	SP, FP int64
	// Link and CallerFP say how far below the CFA the values that x30 and x29 had at the entry lie. They may also be
	// InRegister, or Lost.
	Link, CallerFP int64
	// Size is the greatest SP in the function, or Lost if any is.
	Size int64
}

// The values in a Frame that are no distances.
const (
	Lost       int64 = -1
	InRegister int64 = -2
)

// FrameAt follows an arm64 function from its entry to an instruction. It is false if no path is known to lead there.
func (g *Graph) FrameAt(at addr.Link) (Frame, bool) {
	i, ok := g.Index(at)
	if !ok || g.CPU != arch.ARM64 {
		return Frame{}, false
	}
	if g.frames == nil {
		g.frames = g.followFrame()
	}
	f, ok := g.frames[i]
	f.Size = g.frameSize
	return f, ok
}

// followFrame takes the paths with the fewest calls first, because the code after a call that never returns may have
// another frame.
func (g *Graph) followFrame() map[int]Frame {
	type arrival struct {
		inst int
		Frame
	}
	frames := map[int]Frame{}
	work, later := []arrival{{g.Entry, Frame{FP: Lost, Link: InRegister, CallerFP: InRegister}}}, []arrival(nil)
	for ; len(work) > 0; work, later = later, nil {
		for ; len(work) > 0; work = work[1:] {
			i := work[0].inst
			if _, seen := frames[i]; seen {
				continue
			}
			if frames[i] = work[0].Frame; frames[i].SP == Lost {
				g.frameSize = Lost
			} else if g.frameSize != Lost {
				g.frameSize = max(g.frameSize, frames[i].SP)
			}
			after := frames[i].after(g.Insts[i])
			for _, to := range g.Successors(i) {
				if g.Insts[i].Flow == Call {
					later = append(later, arrival{to, after})
				} else if g.HasTable(i) {
					work = append(work, arrival{to, after})
				}
			}
		}
	}
	return frames
}

// below returns how far below the CFA an offset from a register lies.
func (f Frame) below(r arch.Reg, offset int64) int64 {
	depth := Lost
	switch r {
	case arch.ARM64.SP:
		depth = f.SP
	case arch.ARM64.FP:
		depth = f.FP
	}
	if depth == Lost || depth < offset {
		return Lost
	}
	return depth - offset
}

func (f Frame) after(in Inst) Frame {
	w, c, next := wordOf(in), arch.ARM64, f
	a, accesses := w.Access()
	homes := []struct {
		reg arch.Reg
		at  *int64
	}{{a64.Link, &next.Link}, {c.FP, &next.CallerFP}}
	for _, home := range homes {
		n, slot := slices.Index(a.Values, home.reg), Lost
		if accesses && n >= 0 && !a.Indexed && a.Size == 8 {
			slot = f.below(w.Rn(), a.Offset+8*int64(n))
		}
		switch {
		case slot != Lost && a.Load && *home.at == slot:
			*home.at = InRegister
		case *home.at != InRegister:
		case slot != Lost && !a.Load:
			*home.at = slot
		case w.Writes(home.reg), in.Flow == Call && home.reg == a64.Link:
			*home.at = Lost
		}
	}
	if w.Writes(c.FP) {
		next.FP = Lost
	}
	switch {
	case accesses && a.Step != 0 && w.Rn() == c.SP:
		next.SP = f.below(c.SP, a.Step)
	case w.IsAddImmediate() && w.Rd() == c.FP:
		next.FP = f.below(w.Rn(), w.Addend())
	case w.IsAddImmediate() && w.SetsSP():
		next.SP = f.below(w.Rn(), w.Addend())
	case w.SetsSP(), w&0xffa0f800 == 0x04205000 && w.Rd() == c.SP: // addvl
		next.SP = Lost
	}
	return next
}
