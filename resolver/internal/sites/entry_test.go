package sites

import (
	"cmp"
	"testing"
)

func TestLoopAtTheEntry(t *testing.T) {
	check(t, "", labels, []row{
		{"a back edge", "f", "A unless from B", `
			func f; A: dec %edi; B: jne A; ret`},
		{"a loop further down", "f", "A", `
			func f; A: inc %eax; C: dec %edi; B: jne C; ret`},
	})
}

func TestGoStackCheck(t *testing.T) {
	check(t, "unit go", breakpoints, []row{
		{"a call of morestack", "main.f", "B", `
			func main.f 1; A: cmp 16(%r14), %rsp; jbe C; B: push %rbp; pop %rbp; ret; C: call ext; jmp A`},
		{"a loop in a function without a frame", "main.f", "A unless from D", `
			func main.f 1; A: dec %eax; jne C; B: ret; C: inc %ebx; D: jmp A`},
	})
}

func TestParametersHomedByThePrologue(t *testing.T) {
	check(t, "unit gcc -O0", bodies, []row{
		{"the first row of a later line", "f", "B", `
			func f 1; A: push %rbp; mov %rdi, -8(%rsp); stmt 2:3; B: inc %eax; pop %rbp; ret`},
		{"the body begins with a loop", "f", "B unless from C", `
			func f 1; A: push %rbp; mov %rdi, -8(%rsp); stmt 2:3; B: inc %eax; C: jne B; pop %rbp; ret`},
		{"no prologue", "f", "A", `
			func f 1; A: ret`},
	})
}

// breakpoints is labels for the instructions that take the breakpoints.
func breakpoints(f found) string {
	for i, a := range f.anchors {
		f.anchors[i].At = cmp.Or(a.Probe, a.At)
	}
	return labels(f)
}

// bodies is labels for the entries once they have been moved past the prologue.
func bodies(f found) string {
	for i, a := range f.anchors {
		f.anchors[i], _ = AfterPrologue(a)
	}
	return labels(f)
}
