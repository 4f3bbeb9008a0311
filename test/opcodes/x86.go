package opcodes

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"probescript/internal/arch/x86"
)

// A jump skips 3 bytes, to the second nop.
const (
	x86End      = "nop; ud2; nop; ud2"
	x86Distance = 3
)

// The machines of x86.
var (
	AMD64 = Machine{"x86_64-linux-gnu-gcc", x86End, "si ax bx cx dx di bp sp r8", func() []instruction { return x86Instructions(true) }}
	I386  = Machine{"i686-linux-gnu-gcc", x86End, "si ax bx cx dx di bp sp", func() []instruction { return x86Instructions(false) }}
)

// amd64Forms have operands and prefixes that the rest lack.
var amd64Forms = []string{
	// The kernel's scratch register for an operand relative to %rip is %rsi, or else %rdi, or else %rbx.
	"add operand(%rip), %rsi", "add operand(%rip), %r14", "mov %dh, operand(%rip)", "andn operand(%rip), %rsi, %rdi",
	"mulx operand(%rip), %rdi, %rsi", "vaddsd operand(%rip), %xmm6, %xmm7", "cmpxchg16b operand(%rip)", "rex.B add operand(%rip), %eax",
	"popcnt operand(%rip), %ax", "crc32w operand(%rip), %eax", "mov %fs:0x18, %rax", ".byte 0x66, 0x66, 0x66; mov %fs:0x18, %rax",
	"mov (%esi), %eax", "movabs operand, %rax", "movabs $1 << 40, %r8", "push %r8", "push %r12", "pop %r8", "lea 0x10(%rip), %rax",
	"xchg %rax, %r8", "xchg %eax, %r8d", "mov %r8, %rax", "endbr64", "rdsspq %rax", "nopl 8(%rax,%rax)", ".byte 0xe9, 0, 0, 0, 0",
	"cs nopw 0x100(%rax,%rax)", "ds add %rsi, %rax", "lock xadd %eax, (%rsi)", "lock cmpxchg %ecx, (%rsi)", "lock incl (%rsi)",
	"vmovq %xmm0, %rax", "vpextrd $1, %xmm0, %r8d", "vpcmpestri $0, %xmm1, %xmm0", "vmovdqu %ymm0, (%rsi)", "vzeroall",
	"lfence", "mfence", "sfence", "ldmxcsr (%rsi)", "stmxcsr (%rsi)",
}

// x86Instructions returns each opcode of the maps that SSE, AVX and AVX-512 use, with each prefix that selects.
func x86Instructions(long bool) []instruction {
	all := []instruction{{text: "nop", valid: true}}
	for _, encoding := range []x86.Encoding{x86.Legacy, x86.VEX, x86.EVEX} {
		for table := range byte(4) {
			for selector := range byte(4) {
				for opcode := range 256 {
					if table > 0 || encoding == x86.Legacy {
						all = append(all, x86Opcode{long, encoding, table, selector, byte(opcode)}.forms()...)
					}
				}
			}
		}
	}
	for _, text := range amd64Forms {
		if long {
			all = append(all, instruction{text: text, valid: true})
		}
	}
	return all
}

type x86Opcode struct {
	long     bool
	encoding x86.Encoding
	// selector numbers the prefixes none, 66, F3 and F2.
	table, selector, opcode byte
}

// forms returns the opcode with an operand in memory, at an address that is relative to %rip on x86-64. It has a register
// instead if only that is valid. A group has both, for each value of ModRM's middle field.
func (o x86Opcode) forms() (forms []instruction) {
	const inMemory, inDX = 0x05, 0xc2
	l, ok := x86.Decode(o.encode(0, 0), o.long)
	switch {
	case !ok || l.Encoding != o.encoding || l.Table != o.table || l.Opcode != o.opcode || l.Length != len(o.head(0)):
		return nil
	case !l.HasModRM:
		return []instruction{o.form(0)}
	case o.table == 1 && o.opcode&^8 == 0xa4: // QEMU 7.2 misplaces an operand of shld and shrd that is relative to %rip
		return []instruction{o.form(inDX | 1<<3)}
	case !o.isGroup():
		if memory, register := o.form(inMemory|1<<3), o.form(inDX|1<<3); register.valid && !memory.valid {
			return []instruction{register}
		}
		return []instruction{o.form(inMemory | 1<<3)}
	}
	for reg := range byte(8) {
		forms = append(forms, o.form(inMemory|reg<<3), o.form(inDX|reg<<3))
	}
	return forms
}

// isGroup reports whether ModRM's middle field chooses among instructions that a kernel may treat differently.
func (o x86Opcode) isGroup() bool {
	groups := [...]string{"\x8f\xc6\xc7\xf6\xf7\xfe\xff\xd8\xd9\xda\xdb\xdc\xdd\xde\xdf", "\x00\x01\x0d\x18\x1e\x1f\x71\x72\x73\xae\xba\xc7", "\xf3", ""}
	return strings.IndexByte(groups[o.table], o.opcode) >= 0 && (o.table > 0 || o.selector == 0 || o.opcode == 0xff)
}

// form returns the instruction with a ModRM byte, in the first of its widths that is valid.
func (o x86Opcode) form(modRM byte) instruction {
	mode := 32
	if o.long {
		mode = 64
	}
	code, decoded := o.encode(0, modRM), x86asm.Inst{}
	for width := range byte(6) {
		if x, err := x86asm.Decode(o.encode(width, modRM), mode); err == nil && x.Op != 0 {
			code, decoded = o.encode(width, modRM), x
			break
		}
	}
	l, _ := x86.Decode(code, o.long)
	text := bytesOf(code[:l.Length])
	switch {
	case l.HasModRM && modRM >= 0xc0:
		text += bytesOf([]byte{modRM})
	case l.HasModRM && o.long:
		text += bytesOf([]byte{modRM}) + ".long operand - 1f; "
	case l.HasModRM:
		text += bytesOf([]byte{modRM}) + ".long operand; "
	}
	if l.Immediate > 0 {
		text += fmt.Sprintf(".byte %d; .fill %d", x86Distance, l.Immediate-1)
	}
	// The state of the x87 has the address of its last instruction, which some CPUs forget.
	unsteady := []x86asm.Op{x86asm.RDTSC, x86asm.RDTSCP, x86asm.CPUID, x86asm.FNSTENV, x86asm.FNSAVE, x86asm.FXSAVE,
		x86asm.RDFSBASE, x86asm.RDGSBASE}
	isRandom := l.Table == 1 && l.Opcode == 0xc7 && l.Reg >= 6
	return instruction{text: text + " # " + decoded.Op.String(), valid: decoded.Op != 0, unsteady: isRandom || slices.Contains(unsteady, decoded.Op)}
}

func (o x86Opcode) encode(width, modRM byte) []byte {
	return append(append(o.head(width), modRM), make([]byte, x86.Longest)...)
}

// head returns the bytes up to the opcode. The width has the bit W, below the length of a vector.
func (o x86Opcode) head(width byte) []byte {
	w, length := width&1<<7, width>>1
	switch o.encoding {
	case x86.VEX:
		return []byte{0xc4, 0xe0 | o.table, w | 0x78 | length&1<<2 | o.selector, o.opcode}
	case x86.EVEX:
		return []byte{0x62, 0xf0 | o.table, w | 0x7c | o.selector, length<<5 | 8, o.opcode}
	}
	return append([]byte([...]string{"", "\x66", "\xf3", "\xf2"}[o.selector]+[...]string{"", "\x0f", "\x0f\x38", "\x0f\x3a"}[o.table]), o.opcode)
}

func bytesOf(code []byte) string {
	return ".byte " + strings.ReplaceAll(fmt.Sprintf("% #x", code), " ", ",") + "; "
}
