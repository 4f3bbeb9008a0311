package scope

import "testing"

// growsStack returns a function with Go's stack check, which runs some stores before it calls morestack.
func growsStack(spills string) string {
	return "cmp 16(%r14), %rsp; jbe grow; ret; grow: " + spills + "; call g; jmp f"
}

func TestMorestackSpills(t *testing.T) {
	// x has the second of two slots, and the first is unlisted.
	x := param("x", "long", "fbreg 8")
	runCases(t, []testCase{
		{name: "spilled", by: goRelease(21), code: growsStack("mov %rax, 8(%rsp); mov %rbx, 16(%rsp)"), fn: x, area: areaOf(16), want: "%bx"},
		{name: "passed in its slot", by: goRelease(21), code: growsStack("mov %rax, 8(%rsp)"), fn: x, area: areaOf(16), want: "[%sp+16]"},
		{name: "no stack check", by: goRelease(21), fn: x, area: areaOf(16), want: afterUnlisted},
	})
}
