#include "textflag.h"

TEXT ·emulated(SB), NOSPLIT, $0-0
	BYTE $0x90
	RET

TEXT ·stepped(SB), NOSPLIT, $0-0
	MOVQ AX, CX
	RET

TEXT ·returning(SB), NOSPLIT, $0-0
	BYTE $0x90
	RET

TEXT ·copying(SB), NOSPLIT, $0-0
	BYTE $0x90
	RET

TEXT ·addresses(SB), NOSPLIT, $0-32
	MOVQ $·emulated(SB), AX
	MOVQ AX, emulated+0(FP)
	MOVQ $·stepped(SB), AX
	MOVQ AX, stepped+8(FP)
	MOVQ $·returning(SB), AX
	MOVQ AX, returning+16(FP)
	MOVQ $·copying(SB), AX
	MOVQ AX, copying+24(FP)
	RET
