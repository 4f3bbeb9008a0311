package sites

import (
	"strings"
	"testing"

	"probescript/resolver/internal/asmtest"
)

// Each listing switches on the byte at 8 from an argument. A row gives its register, and the cases of the states 0 to 3.
func TestStateSwitch(t *testing.T) {
	const cases = "; A: ret; B: ret; C: ret; D: ret"
	for _, c := range []struct{ name, want, listing string }{
		{"a table", "di A B C D", `movzbl 8(%rdi), %eax; lea T(%rip), %rcx; movslq (%rcx,%rax,4), %rax; add %rcx, %rax; jmp *%rax
			.pushsection .rodata; T: .long A-T, B-T, C-T, D-T; .popsection`},
		{"comparisons", "si A B B D", `mov %rsi, %rbx; movzbl 8(%rbx), %eax; test %eax, %eax; je A; cmp $3, %eax; je D; jmp B`},
		{"through the stack", "di A A C C", `mov %rdi, -8(%rsp); mov -8(%rsp), %rax; cmpb $2, 8(%rax); jae C`},
		{"after probing the stack", "di A B B B", `mov %rsp, %r11; sub $0x8000, %r11; L: sub $0x1000, %rsp; movq $0, (%rsp); cmp %r11, %rsp; jne L
			cmpb $0, 8(%rdi); jne B`},
		{"flags from something else", "di", `cmpb $0, 8(%rdi); add $1, %esi; jne B`},
		{"a jump on another value", "di", `movzbl 8(%rdi), %eax; test %esi, %esi; jne B`},
		{"another offset", "", `cmpb $0, 9(%rdi); jne B`},
		{"behind a pointer", "", `mov (%rdi), %rdi; cmpb $0, 8(%rdi); jne B`},
		{"after a call", "", `call ext; cmpb $0, 8(%rdi); jne B`},
	} {
		p := asmtest.Build(t, "unit clang; func f 10; F: "+c.listing+cases, "")
		g, err := p.FuncAt(p.At("F")).Graph()
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		if load, register, ok := g.TagLoad(8, 1); ok {
			got = append(got, strings.TrimLeft(p.CPU.RegName(register), "%r"))
			for state := range uint64(4) {
				if path := g.Case(load, state); path != nil {
					to := path[len(path)-1].To
					if target := g.Insts[to].Target; target != 0 {
						to, _ = g.Index(target)
					}
					got = append(got, p.Label(g.Insts[to].At))
				}
			}
		}
		if got := strings.Join(got, " "); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
