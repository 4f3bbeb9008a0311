package planner

import (
	"testing"

	"probescript/internal/plan"
)

func TestStackArgumentsAreCopied(t *testing.T) {
	check(t, "", events, []row{
		{"the slot has been reused", "f%return $exit($arg7)", "B 5 7", `
			func f; A: movq $9, 8(%rsp); B: ret
			hits A memory=5, B memory=9 ax=7`},
		{"a parameter that DWARF puts on the stack", "f%return $exit(x)", "B 5", `
			unit gcc -O0; func f 1 slot=0; A: push %rbp; .cfi_def_cfa_offset 16; stmt 2:3; movq $9, 16(%rsp); pop %rbp; B: ret
			hits A memory=5, B memory=9`},
		{"other memory is read at the return", "f%return $exit(*(long*)x)", "B 9", `
			unit gcc; func f 1 param=x; A: movq $9, (%rdi); B: ret
			hits A di=0x5000 memory=5, B memory=9`},
	})
}

func TestGoroutineStackGrowth(t *testing.T) {
	const g = plan.Const(0x5000)
	// The stack lies at 0x1000-0x2000 on entry, and at 0x8000-0xa000 on return.
	stack := func(low, high uint64) *thread { return &thread{words: map[uint64]uint64{0x5000: low, 0x5008: high}} }
	for pointer, want := range map[uint64]uint64{0x1f00: 0x9f00, 0x1000: 0x9000, 0xff8: 0xff8, 0x2008: 0x2008, 0: 0} {
		r, slots := &returnScope{}, plan.Slots{}
		atReturn := r.afterStackCopy(plan.Const(pointer), g)
		entry := plan.Point{Plan: &plan.Plan{}}
		r.saveAtEntry(entry, keyPlaceholder)
		entry.Plan.Run(stack(0x1000, 0x2000), slots, nil)
		if got, fault := plan.Eval(atReturn, stack(0x8000, 0xa000), slots); got != want || fault != plan.OK {
			t.Errorf("%#x becomes %#x (%v), want %#x", pointer, got, fault, want)
		}
	}
}
