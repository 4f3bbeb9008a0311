package resolver

import (
	"fmt"
	"strings"
	"testing"

	"probescript/internal/private"
	"probescript/test/fixture"
)

// assembled returns a program whose function f has this code, in which ".loc 1 N" begins the line N of t.c.
func assembled(t *testing.T, code string) string {
	dir := fixture.Dir(t, map[string]string{"t.s": `.file 1 "t.c"; .text; .globl main; .type main, @function; .type f, @function
		main: .loc 1 1; ret; .size main, .-main
		f: .cfi_startproc; .loc 1 2; ` + code + `; .cfi_endproc; .size f, .-f
		.section .note.GNU-stack, ""
		`})
	fixture.Sh(t, dir, "gcc -g -o t t.s")
	return dir + "/t"
}

func TestAnAddressInsideAnInstructionOfAPXIsRefused(t *testing.T) {
	// mov $5,%r18d; add $0x12345,%edi,%eax
	path := assembled(t, "nop; .byte 0xd5,0x10,0xba,5,0,0,0; nop; .byte 0x62,0xf4,0x7c,0x18,0x81,0xc7,0x45,0x23,1,0; ret")
	for offset := range 20 {
		_, err := New(Config{}).Resolve(Query{Spec: fmt.Sprintf("%s:f+%d", path, offset)})
		if accepted := offset == 0 || offset == 8 || offset == 19; accepted != (err == nil) {
			t.Errorf("f+%d: %v", offset, err)
		}
	}
}

func TestWhereAPointMoves(t *testing.T) {
	const nop5, inRedZone, loop = "nopl 1(%rax,%rax)", "mov %edi, -4(%rsp)", "1: dec %edi; jnz 1b; ret"
	for _, c := range []struct {
		name, code, spec, expr string
		offset                 int
		risksRedZone           bool
	}{
		{"on, past a run of vector instructions", strings.Repeat("vpxor %xmm0, %xmm0, %xmm0;", 9) + "ret", "f", "%di", 36, false},
		{"back, to keep a value", "vaddsd %xmm0, %xmm0, %xmm0; .loc 1 3; vmovq %xmm0, %rdi; ret", "t.c:3", "%di", 0, false},
		{"back to a branch", "test %edi, %edi; jz 1f; .loc 1 3; vpxor %xmm0, %xmm0, %xmm0;" + loop, "t.c:3", "%di", 2, false},
		{"on, past pushp", ".byte 0xd5, 8, 0x55; pop %rbp; ret", "f", "%sp", 3, false},
		{"off a nop above the red zone", inRedZone + "; .loc 1 3;" + nop5 + "; ret", "t.c:3", "*(int *)%sp", 9, false},
		{"not off another nop", "inc %edi; .loc 1 3;" + nop5 + "; ret", "t.c:3", "%di", 2, false},
		{"nowhere", inRedZone + "; .loc 1 3;" + nop5 + ";" + loop, "t.c:3", "*(int *)%sp", 4, true},
	} {
		result, err := New(Config{}).Resolve(Query{Spec: assembled(t, c.code) + ":" + c.spec, Exprs: []string{"x=" + c.expr}})
		if err != nil {
			t.Errorf("%s: %v", c.name, err)
		} else if site := result.Sites[0]; int(site.InSymbol) != c.offset || private.Of(&site).Points[0].UserCode().RisksRedZone != c.risksRedZone {
			t.Errorf("%s: at f+%d, and RisksRedZone is %v", c.name, site.InSymbol, private.Of(&site).Points[0].UserCode().RisksRedZone)
		}
	}
}

func TestNoCheaperPlaceRisksTheRedZone(t *testing.T) {
	path := fixture.C(t, "clang -g -O0", "int f(int n) {\n  int m = n;\n  do {\n  } while (0);\n  return m;\n}\nint main(void) { return f(0); }")
	result, err := New(Config{}).Resolve(Query{Spec: path + ":t.c:2", Exprs: []string{}})
	fixture.Must(t, err)
	if move := private.Of(&result.Sites[0]).Points[0].UserCode().Cheaper; move != nil {
		t.Errorf("the point is offered the jump at %v", move.Address)
	}
}
