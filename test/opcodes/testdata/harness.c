// Runs each of the functions in `cases` from the same registers and memory until it raises a signal, as each does at its
// end. Prints for each the signal, how far it got, and a hash of the registers and the memory.
#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

extern const uintptr_t cases[];
extern const char landing[];

// The registers point at `operand` or just below it. The words around it are `data`, and hold the address of `landing`.
enum { WORDS = 64 };
extern uintptr_t operand[];
#define data (operand - WORDS / 2)

static uint64_t hash;

static void mix(const void *at, size_t size)
{
	for (const uint32_t *word = at; size; size -= 4)
		hash = (hash ^ *word++) * 0x100000001b3;
}

static void fill(void *at, size_t size)
{
	for (uint32_t *word = at; size; size -= 4)
		*word++ = 0x40100000 + size * 0x10203;
}

#ifdef __aarch64__
#define PC(m) (m)->pc

static void observe(mcontext_t *m)
{
	struct fpsimd_context *f = (void *)m->__reserved;
	mix(m->regs, sizeof m->regs);
	mix(&m->sp, sizeof m->sp);
	hash += m->pstate >> 28;
	mix(f->vregs, sizeof f->vregs);
}

static void reset(mcontext_t *m, uintptr_t at)
{
	struct fpsimd_context *f = (void *)m->__reserved;
	for (int i = 0; i < 31; i++)
		m->regs[i] = at - 16 * (i % 8);
	m->regs[30] = (uintptr_t)landing;
	m->sp = at;
	m->pstate = 0x60000000;
	fill(f->vregs, sizeof f->vregs);
}
#else
#ifdef __x86_64__
enum { FIRST = REG_R8, LAST = REG_RSP, IP = REG_RIP, CX = REG_RCX, DX = REG_RDX, FSAVE = 0, VECTORS = 16 };
#else
enum { FIRST = REG_EDI, LAST = REG_EAX, IP = REG_EIP, CX = REG_ECX, DX = REG_EDX, FSAVE = 112, VECTORS = 8 };
#endif
#define PC(m) (m)->gregs[IP]

// The offsets in the area of xsave.
enum { MXCSR = 24, ST = 32, XMM = 160, HEADER = 512, YMM = 576 };

static void observe(mcontext_t *m)
{
	char *f = (char *)m->fpregs + FSAVE;
	mix(m->gregs + FIRST, (LAST + 1 - FIRST) * sizeof(greg_t));
	hash += m->gregs[REG_EFL] & 0xdd5; // the status flags, TF and DF
	mix(f, 4);
	mix(f + MXCSR, 4);
	mix(f + ST, XMM - ST + 16 * VECTORS);
	if (__builtin_cpu_supports("avx"))
		mix(f + YMM, 16 * VECTORS);
}

static void reset(mcontext_t *m, uintptr_t at)
{
	static char first[FSAVE + XMM];
	char *f = (char *)m->fpregs + FSAVE;
	if (!*first)
		memcpy(first, m->fpregs, sizeof first);
	memcpy(m->fpregs, first, sizeof first);
	for (int i = FIRST; i <= LAST; i++)
		m->gregs[i] = at - 16 * (i % 8);
	m->gregs[CX] = 2; // a count
	m->gregs[DX] = (uintptr_t)landing;
	m->gregs[REG_EFL] = 0x243;
	fill(f + XMM, 16 * VECTORS);
	if (__builtin_cpu_supports("avx")) {
		f[HEADER] = 7; // the rest begin as zeros
		fill(f + YMM, 16 * VECTORS);
	}
}
#endif

static void next(int signal, siginfo_t *info, void *context)
{
	static int n = -1;
	mcontext_t *m = &((ucontext_t *)context)->uc_mcontext;
	if (n >= 0) {
		hash = 0;
		observe(m);
		mix(data, WORDS * sizeof *data);
		printf("%d %ld %llx\n", signal, (long)(PC(m) - cases[n]), (unsigned long long)hash);
	}
	if (!cases[++n])
		exit(0);
	for (int i = 0; i < WORDS; i++)
		data[i] = (uintptr_t)landing;
	reset(m, (uintptr_t)operand);
	PC(m) = cases[n];
}

int main(void)
{
	static char stack[1 << 17];
	alarm(300);
#ifdef __aarch64__
	// A pointer without a signature would pass ldraa or retaa in one run of 128, since the keys are random. So the A keys are
	// switched off, and not by a function that may have signed its return address with one.
	asm volatile("mov x0, %0; mov x1, %1; mov x2, 0; mov x3, 0; mov x4, 0; mov x8, %2; svc 0"
		: : "i"(PR_PAC_SET_ENABLED_KEYS), "i"(PR_PAC_APIAKEY | PR_PAC_APDAKEY), "i"(SYS_prctl) : "x0", "x1", "x2", "x3", "x4", "x8");
#endif
	sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, 0);
	const int signals[] = {SIGILL, SIGSEGV, SIGBUS, SIGFPE, SIGTRAP};
	for (int i = 0; i < 5; i++)
		sigaction(signals[i], &(struct sigaction){.sa_sigaction = next, .sa_flags = SA_SIGINFO | SA_ONSTACK}, 0);
	raise(SIGILL);
}
