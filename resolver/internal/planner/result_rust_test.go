package planner

import "testing"

func TestRustsUnspecifiedABI(t *testing.T) {
	check(t, "", results, []row{
		{"a scalar", "f%return", "readable", `
			unit rustc; func f 1 returns=long; ret`},
		{"a pair, on which Rust and C agree", "f%return", "readable", `
			unit rustc; func f 1 returns=pair; mov $1, %eax; mov $2, %edx; ret`},
		{"a pair, from an unknown release", "f%return", "nil", `
			unit future rustc; func f 1 returns=pair; mov $1, %eax; mov $2, %edx; ret`},
		{"DW_CC_nocall, and a caller reads both halves", "f%return", "readable", `
			unit rustc; func f 1 nocall returns=pair; ret; func g 5; call f; mov %rax, (%rbx); mov %rdx, 8(%rbx); ret`},
		{"DW_CC_nocall, and it reads one", "f%return", "nil", `
			unit rustc; func f 1 nocall returns=pair; ret; func g 5; call f; mov %rax, (%rbx); ret`},
		{"DW_CC_nocall, and the result pointer is used", "f%return", "readable", `
			unit rustc; func f 1 nocall returns=triple; mov %rsi, (%rdi); ret`},
		{"DW_CC_nocall, and it is not", "f%return", "nil", `
			unit rustc; func f 1 nocall returns=triple; ret`},
		{"three ints: Rust uses memory and C registers, and the code does not say", "f%return", "nil", `
			unit rustc; func f 1 returns=ints; ret`},
		{"the code stores through the result pointer", "f%return", "readable", `
			unit rustc; func f 1 returns=ints; mov %esi, (%rdi); ret`},
		{"the code sets %rdx", "f%return", "readable", `
			unit rustc; func f 1 returns=ints; mov $1, %eax; mov $2, %edx; ret`},
	})
}
