package planner

import "testing"

func TestSharedStacks(t *testing.T) {
	check(t, "func f; A: inc %eax; B: ret", events, []row{
		{"a call after one that was unwound", "f%return", "B 7", `
			hits A bx=1, A bx=2, B bx=2 ax=7`},
		{"the earlier call returns, with its own registers", "f%return", "B 7 unpaired", `
			hits A bx=1, A bx=2, B bx=1 ax=7`},
		{"both return", "f%return", "B 7, B 8 unpaired", `
			hits A bx=1, A bx=2, B bx=2 ax=7, B bx=1 ax=8`},
		{"once shared, always shared", "f%return", "B 7 unpaired, B 8 unpaired", `
			hits A bx=1, A bx=2, B bx=1 ax=7, A bx=3, B bx=3 ax=8`},
		{"calls that follow one another", "f%return", "B 7, B 8", `
			hits A bx=1, B bx=1 ax=7, A bx=2, B bx=3 ax=8`},
	})
}
