/* zoo runs each kind of instruction that a back end may have to emulate or move, and returns a sum that any mistake
 * changes. A symbol "at_N" marks each instruction. */
	.text
	.globl zoo
	.macro I text:vararg
at_\@:	\text
	.endm
#ifdef __x86_64__
#define R(x) %r##x
#define NEAR(x) x(%rip)
#define WORD 8
#else
#define R(x) %e##x
#define NEAR(x) x
#define WORD 4
#endif
zoo:	I endbr64
	I push R(bx)
	I mov $5, %ecx
	I xor %eax, %eax
1:	I add NEAR(seven), %eax
	I loop 1b
	I mov %eax, %ebx
	I movl $3, NEAR(cell)
	I imul NEAR(cell), %ebx
	I {load} mov %ebx, %eax
	I call twice
	I lea NEAR(twice), R(dx)
	I call *R(dx)
	I call *NEAR(pointer)
	I push R(dx)
	I call *(R(sp))
	I pop R(dx)
	I push R(sp)
	I pop R(dx)
	I sub R(sp), R(dx)
	I add %edx, %eax
	I push R(ax)
	I call pops
#ifdef __x86_64__
	I mov $-1, %r9
	I mov %r9d, %r10d
	I mov %r10, %r11
	I push %r11
	I pop %rdx
	I shr $30, %rdx
	I add %edx, %eax
#endif
	.irp right, 1, 2, 3, 0x80000000
	.irp condition, o, no, b, ae, e, ne, be, a, s, ns, p, np, l, ge, le, g
	mov $2, %ecx
	lea (R(ax),R(ax),2), %eax
	cmp $\right, %ecx
	I j\condition 2f
	inc %eax
2:
	.endr
	.endr
	I nopl 0(R(ax))
	I {disp32} jmp 3f
	ud2
3:	I lea NEAR(4f), R(dx)
	I jmp *R(dx)
	ud2
4:	I pop R(bx)
	I ret
twice:	I add %eax, %eax
	I rep ret
pops:	I add WORD(R(sp)), %eax
	I ret $WORD

	.data
seven:	.long 7
cell:	.long 0
pointer: .dc.a twice
	.section .note.GNU-stack, "", @progbits
