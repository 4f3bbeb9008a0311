package planner

import "testing"

func TestCodeThatTakesNoUprobe(t *testing.T) {
	check(t, "", points, []row{
		{"a writable segment", "f", "error: its segment is writable", `
			link -N; func f; A: ret`},
		{"a restartable sequence", "f+1", "error: restartable sequence", `
			func f; A: push %rbx; B: push %rbp; C: ret; .section __rseq_cs, "aw"; .quad 0, B, C - B, 0; .text`},
		{"just after it", "f+2", "C", `
			func f; A: push %rbx; B: push %rbp; C: ret; .section __rseq_cs, "aw"; .quad 0, B, C - B, 0; .text`},
	})
}
