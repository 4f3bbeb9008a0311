package planner

import (
	"fmt"
	"testing"

	"probescript/resolver/internal/target/image"
)

// safety says whether the kernel's return probe is offered for the site.
func safety(b built) string {
	switch probe := ByKernel(b.anchors[0], b.sites[0], Request{}, []*image.Image{b.Image}); {
	case probe == nil:
		return "not offered"
	case probe.Fuller:
		return "offered at the tail call"
	}
	return "offered"
}

// chain returns a listing in which f begins a chain of calls through n functions.
func chain(n int) string {
	listing := "func f"
	for i := 1; i < n; i++ {
		listing += fmt.Sprintf("; call f%d; ret; func f%[1]d local", i)
	}
	return listing + "; ret"
}

// fan returns a listing in which f calls n other functions.
func fan(n int) string {
	calls, callees := "func f", ""
	for i := range n {
		calls, callees = calls+fmt.Sprintf("; call f%d", i), callees+fmt.Sprintf("; func f%d local; ret", i)
	}
	return calls + "; ret" + callees
}

func TestLimitsOfTheCallGraph(t *testing.T) {
	check(t, "", safety, []row{
		{"the longest chain", "f%return", "offered", chain(maxCallDepth)},
		{"a longer one", "f%return", "not offered", chain(maxCallDepth + 1)},
		{"the largest graph", "f%return", "offered", fan(maxCallGraph - 1)},
		{"a larger one", "f%return", "not offered", fan(maxCallGraph)},
	})
}

func TestProvablySafeUretprobe(t *testing.T) {
	check(t, "link -shared", safety, []row{
		{"a leaf", "f%return", "offered", `
			func f; inc %eax; ret`},
		{"known callees", "f%return", "offered", `
			func f; call ext; call ext; call memcpy@PLT; call __stack_chk_fail@PLT; ret`},
		{"a library function", "f%return", "not offered", `
			func f; call qsort@PLT; ret`},
		{"an indirect call", "f%return", "not offered", `
			func f; call *%rax; ret`},
		{"recursion", "f%return", "not offered", `
			func f local; call g; ret; func g local; call f; ret`},
		{"it reads its return address", "f%return", "not offered", `
			func f; mov (%rsp), %rax; ret`},
		{"a callee switches stacks", "f%return", "not offered", `
			func f; call g; ret; func g local; mov %rdi, %rsp; ret`},
		{"a callee pops its arguments", "f%return", "not offered", `
			func f; call g; ret; func g local; ret $8`},
		{"the file may load unknown code", "f%return", "not offered", `
			func f; inc %eax; ret; func g; jmp dlopen@PLT`},
		{"a loop inside it", "f%return", "offered", `
			func f; inc %eax; A: dec %edi; jne A; ret`},
		{"a loop back to its entry", "f%return", "not offered", `
			func f; A: dec %edi; jne A; ret`},
		{"a tail call that would be taken for the return", "f%return", "offered at the tail call", `
			func f; inc %eax; jmp qsort@PLT`},
	})
}
