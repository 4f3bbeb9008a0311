package sites

import "testing"

func TestOffsetsInClones(t *testing.T) {
	check(t, "", labels, []row{
		{"the function itself is preferred", "f+1", "A", `
			func f; push %rbp; A: ret; func f.constprop.0; push %rbp; B: ret`},
		{"a clone is all there is", "f+1", "B", `
			func f.constprop.0; push %rbp; B: ret`},
		{"inside an instruction", "f+1", "error: inside an instruction", `
			func f; inc %eax; ret`},
	})
}
