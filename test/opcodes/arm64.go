package opcodes

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strings"

	"golang.org/x/arch/arm64/arm64asm"

	"probescript/internal/arch/a64"
)

// ARM64 is the machine of that CPU.
var ARM64 = Machine{
	"aarch64-linux-gnu-gcc -Wa,-march=armv8.8-a+sve+memtag", "nop; udf 0; nop; udf 0", "x0 x1 x2 x3 x4 x5 x6 x7 x30 sp", arm64Instructions,
}

// arm64Forms are the branches and the system instructions, and what came after Armv8.0.
const arm64Forms = `nop; b 1f+8; bl 1f+8; b.eq 1f+8; b.ne 1f+8; bc.eq 1f+8; cbz x0, 1f+8; cbnz w0, 1f+8; tbz x0, 40, 1f+8
	tbnz w0, 0, 1f+8; br x30; blr x30; ret; retaa; braaz x30; adr x0, operand; adrp x0, operand; ldr x0, 1f+4; ldr d0, 1f+4
	ldrsw x1, 1f+4; prfm pldl1keep, 1f; dmb ish; dsb sy; isb; sb; clrex; dc cvau, x0; dc zva, x0; ic ivau, x0; mrs x0, tpidr_el0
	mrs x0, fpcr; mrs x0, nzcv; mrs x0, ctr_el0; mrs x0, midr_el1; mrs x0, daif; msr nzcv, x0; msr fpsr, xzr; cfinv; yield
	bti c; bti j; xpaclri; xpaci x0; ldadd x1, x2, [x0]; swpal w1, w2, [x0]; cas x1, x2, [x0]; casp x2, x3, x4, x5, [x0]
	ldapr x1, [x0]; ldapur x1, [x0, 8]; stlur w1, [x0, 4]; ldraa x1, [x0]; ldg x1, [x0]; irg x1, x0; fjcvtzs w0, d0
	sdot v0.4s, v1.16b, v2.16b; fadd h0, h1, h2; cntb x0; ptrue p0.b`

// arm64Instructions adds a random word for each mnemonic of Armv8.0 that computes, and for each form of one that uses memory.
func arm64Instructions() (all []instruction) {
	for _, text := range strings.FieldsFunc(arm64Forms, func(r rune) bool { return r == ';' || r == '\n' }) {
		all = append(all, instruction{text: strings.TrimSpace(text), valid: true})
	}
	for _, text := range []string{"paciasp", "pacibsp", "pacib1716", "autibsp", "pacib x0, x1", "mrs x0, cntvct_el0"} {
		all = append(all, instruction{text: text, valid: true, unsteady: true})
	}
	random, seen := rand.New(rand.NewPCG(1, 2)), map[string]bool{}
	for range 200000 {
		w := a64.Word(random.Uint32()) &^ 0x18 // its result is one of the registers that are captured
		if w.IsADR() || w.IsLiteralLoad() || w&0x1c000000 == 0x14000000 {
			continue
		}
		decoded, err := arm64asm.Decode(binary.LittleEndian.AppendUint32(nil, uint32(w)))
		form := fmt.Sprint(decoded.Op, w.Field(25, 4))
		if err == nil && !seen[form] {
			seen[form] = true
			all = append(all, instruction{text: fmt.Sprintf(".inst %#x // %v", w, decoded), valid: true})
		}
	}
	return all
}
