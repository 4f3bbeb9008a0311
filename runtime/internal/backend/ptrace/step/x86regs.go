package step

// The places in Regs on x86: those of the user_regs_struct of x86-64, which a 64-bit tracer gets of an i386 thread too.
const (
	R15 = iota
	R14
	R13
	R12
	BP
	BX
	R11
	R10
	R9
	R8
	AX
	CX
	DX
	SI
	DI
	// Call is the number of the system call that the thread is in, or -1.
	Call
	IP
	CS
	Flags
	SP
)

// numbered are the registers as instructions number them.
var numbered = [16]int{AX, CX, DX, BX, SP, BP, SI, DI, R8, R9, R10, R11, R12, R13, R14, R15}

// holds evaluates the condition in the low bits of a Jcc opcode (Intel SDM, volume 1, appendix B).
func (r *Regs) holds(condition byte) bool {
	flag := func(bit int) bool { return r.Word[Flags]>>bit&1 != 0 }
	carry, parity, zero, sign, overflow := flag(0), flag(2), flag(6), flag(7), flag(11)
	even := [8]bool{overflow, carry, zero, carry || zero, sign, parity, sign != overflow, zero || sign != overflow}
	return even[condition>>1&7] != (condition&1 != 0)
}
