package planner

import "testing"

func TestMovingPastAJoin(t *testing.T) {
	check(t, "", events, []row{
		{"a loop follows the first instruction", "f", "B, B", `
			func f; A: lock incl (%rsi); B: dec %edi; C: jne B; ret
			hits A, B, C, B, C zf, A, B`},
		{"the loop header cannot be probed either", "f", "error: no probe can be put", `
			func f; A: lock incl (%rsi); B: lock incl (%rsi); C: ljmp *(%rax)`},
	})
}
