#include "textflag.h"

TEXT ·emulated(SB), NOSPLIT, $0-0
	NOOP
	RET

TEXT ·stepped(SB), NOSPLIT, $0-0
	ADD $1, R0
	RET

TEXT ·returning(SB), NOSPLIT, $0-0
	NOOP
	RET

TEXT ·copying(SB), NOSPLIT, $0-0
	NOOP
	RET

TEXT ·addresses(SB), NOSPLIT, $0-32
	MOVD $·emulated(SB), R0
	MOVD R0, emulated+0(FP)
	MOVD $·stepped(SB), R0
	MOVD R0, stepped+8(FP)
	MOVD $·returning(SB), R0
	MOVD R0, returning+16(FP)
	MOVD $·copying(SB), R0
	MOVD R0, copying+24(FP)
	RET
