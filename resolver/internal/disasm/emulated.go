package disasm

import (
	"probescript/internal/arch"
)

// IsEmulated reports whether every kernel emulates an instruction under a uprobe. It single-steps any other, which takes
// a second trap (arch/x86/kernel/uprobes.c; arch/arm64/kernel/probes/decode-insn.c).
func (t *Text) IsEmulated(in Inst) bool {
	b := in.Bytes
	switch {
	case t.CPU == arch.ARM64 && len(b) == 4:
		return isSimulated(wordOf(in))
	case !t.isX86():
		return false
	case len(b) == 1:
		return b[0] == 0x90 || b[0]&0xf8 == 0x50
	case t.CPU == arch.AMD64 && b[0] == 0x41:
		return b[1]&0xf8 == 0x50
	}
	return b[0] == 0xe8 || b[0] == 0xe9 || b[0] == 0xeb || b[0]&0xf0 == 0x70 || b[0] == 0x0f && b[1]&0xf0 == 0x80
}
