package disasm

import (
	"bytes"
	"encoding/hex"
	"regexp"
	"slices"

	"probescript/internal/arch"
)

// The x86 instructions that give away code built without optimization, as hexadecimal text.
var (
	// framed matches endbr64, the push of the frame pointer, the move to it, and the making of a frame.
	framed = regexp.MustCompile(`^(f30f1efa )?55 4889e5 (53 |415[4-7] )*(488[13](ec|c4)\w+ )?`)
	// spill matches the store of the first argument's register to a slot of that frame.
	spill = regexp.MustCompile(`^((48)?89[7b]d|f[23]0f11[48]5|(89f[8a]|4088f8|6689f8) (\w+ ){0,5}(88|6689)[45]5)`)
)

// maxUnoptimizedPrologue bounds the instructions that the patterns above are matched against. A later spill is not
// seen.
const maxUnoptimizedPrologue = 10

// LooksUnoptimized reports whether an x86-64 function has a frame pointer and a habit that no optimizer leaves: it begins
// by storing its first argument, ends on a nop, jumps to the next instruction, or clears %eax by a move.
func (g *Graph) LooksUnoptimized() bool {
	if g.CPU != arch.AMD64 {
		return false
	}
	var text []byte
	for _, in := range g.Insts[g.Entry:min(len(g.Insts), g.Entry+maxUnoptimizedPrologue)] {
		text = append(hex.AppendEncode(text, in.Bytes), ' ')
	}
	prologue := framed.Find(text)
	if prologue == nil {
		return false
	}
	const nop, popRBP, leave = 0x90, 0x5d, 0xc9
	last := len(g.Insts) - 1
	endsOnNop := last >= 2 && bytes.Equal(g.Insts[last-2].Bytes, []byte{nop}) && (g.Insts[last-1].Bytes[0] == popRBP || g.Insts[last-1].Bytes[0] == leave)
	return spill.Match(text[len(prologue):]) || endsOnNop || slices.ContainsFunc(g.Insts, func(in Inst) bool {
		return in.Flow == Jump && in.GoesOn() || bytes.Equal(in.Bytes, []byte{0xb8, 0, 0, 0, 0})
	})
}
