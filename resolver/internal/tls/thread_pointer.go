package tls

import (
	"probescript/internal/arch"
	"probescript/internal/plan"
)

// threadPointer returns the thread pointer, which is null until the C library has set it.
//
// Heuristic: the first thread on arm64. A program sets TPIDR_EL0 without a system call, so BPF cannot trust the kernel's
// copy in a thread that has called exec. glibc has, however, given the kernel the address of the thread's id, which lies
// in the struct pthread that ends at the thread pointer. To confirm that, the struct's member "specific" must point to the
// array just before it.
func (m Module) threadPointer() plan.Expr {
	if m.Image.CPU == arch.AMD64 {
		return plan.NonNull{X: plan.Reg(arch.FSBase)}
	}
	register := plan.NonNull{X: plan.Reg(arch.TPIDR)}
	libc, err := m.libc()
	if err != nil {
		return register
	}
	d := descriptions{Module: libc}
	thread := plan.Plus(plan.Reg(arch.TIDAddress), -d.offset("pthread_tid"))
	specific, size := d.offset("pthread_specific"), d.size("pthread")
	isThread := plan.Combine(plan.Eq, word(thread, specific), plan.Plus(thread, specific-d.size("pthread_key_data_level2")))
	if d.missing {
		return register
	}
	return plan.Try{X: register, Else: confirmed(libc, plan.If(isThread, plan.Plus(thread, size), plan.Fail(plan.Unsupported)))}
}

// IsAddress reports whether e is an address that this package made, or lies at an offset from one. Such an address depends
// on the thread and on the program counter, but not on the call.
func IsAddress(e plan.Expr, c *arch.CPU) bool {
	ofThread := func(e plan.Expr) bool { r, ok := e.(plan.Reg); return ok && c.IsThreadState(arch.Reg(r)) }
	ofCall := func(e plan.Expr) bool {
		_, isReg := e.(plan.Reg)
		_, isSaved := e.(plan.Saved)
		return isSaved || isReg && !ofThread(e) && e != plan.Expr(plan.Reg(c.PC))
	}
	return e != nil && plan.Any(e, ofThread) && !plan.Any(e, ofCall)
}
