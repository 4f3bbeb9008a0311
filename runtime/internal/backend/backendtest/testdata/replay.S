/* replay loads each general register from the 8-byte word of the arena that has its DWARF number, and passes "replayed". */
#define ARENA 0x10000000
	.text
	.globl replay, replayed, unprobeable, sled
#ifdef __x86_64__
#define KEPT rbx, rbp, r12, r13, r14, r15
#define BACK r15, r14, r13, r12, rbp, rbx
#define ALL rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8, r9, r10, r11, r12, r13, r14, r15
#define SP %rsp
#else
#define KEPT ebx, ebp, esi, edi
#define BACK edi, esi, ebp, ebx
#define ALL eax, ecx, edx, ebx, esp, ebp, esi, edi
#define SP %esp
#endif
replay:
	.irp r, KEPT
	push %\r
	.endr
	mov SP, stack
	.set at, ARENA
	.irp r, ALL
	mov at, %\r
	.set at, at + 8
	.endr
replayed:
	nop
	mov stack, SP
	.irp r, BACK
	pop %\r
	.endr
sled:
	.fill 100, 1, 0x90
	ret
unprobeable:
	hlt

	.lcomm stack, 8
	.section .note.GNU-stack, "", @progbits
