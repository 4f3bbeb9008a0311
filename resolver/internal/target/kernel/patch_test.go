package kernel

import (
	"path/filepath"
	"strings"
	"testing"

	"probescript/resolver/internal/disasm"
	"probescript/test/fixture"
)

// patched has the tables as Linux 6.1 lays them out on x86-64.
const patched = `
	.text
hook:	call __fentry__
off:	.byte 0x66, 0x90
on:	jmp far
static:	call __SCT__f
load:	mov (%rdi), %eax
warn:	ud2
bug:	ud2
feature: .byte 0xe9; .long aux - . - 4
pair:	nop
second:	nop
leave:	jmp __x86_return_thunk
far:	ret
	.section .altinstr_aux, "ax"
aux:	jmp pair
	.section .altinstr_replacement, "ax"
other:	jmp far
	.section .altinstructions, "a"
	.long feature - ., other - .; .short 1; .byte 5, 5
	.long pair - ., other - .; .short 1; .byte 2, 0
	.section __jump_table, "aw"
	.long off - ., far - .; .quad 0
	.long on - ., far - .; .quad 0
	.section .static_call_sites, "a"
	.long static - ., 0
	.section __ex_table, "a"
	.long load - ., far - ., 1
	.section __bug_table, "aw"
	.long warn - ., 0; .short 11, 1
	.long bug - ., 0; .short 11, 0
`

func TestCodeFlowsAsItDoesOncePatched(t *testing.T) {
	dir := fixture.Dir(t, map[string]string{"m.s": patched})
	fixture.Sh(t, dir, "as m.s -o m.ko")
	file, err := Open(filepath.Join(dir, "m.ko"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	k, err := New(file, nil)
	if err != nil {
		t.Fatal(err)
	}
	text, insts := &disasm.Text{CPU: k.CPU, Bytes: k.Bytes, Patcher: k}, map[string]disasm.Inst{}
	for _, s := range k.symbols() {
		insts[s.Name], _ = text.Decode(s.Addr)
	}
	for label, want := range map[string]struct {
		flow    disasm.Flow
		refusal string
	}{
		"hook": {disasm.Next, ""}, "off": {disasm.Branch, "static branch"}, "on": {disasm.Branch, "static branch"},
		"static": {disasm.Call, "static call"}, "load": {disasm.Branch, "fault"}, "warn": {disasm.Next, "WARN"}, "bug": {disasm.Stop, "BUG"},
		"feature": {disasm.Branch, ""}, "pair": {disasm.Next, ""}, "second": {disasm.Next, "replaces"}, "leave": {disasm.Return, ""},
	} {
		in := insts[label]
		if why := text.Unprobeable(in); in.Flow != want.flow || !strings.Contains(why, want.refusal) || (why == "") != (want.refusal == "") {
			t.Errorf("%s has the flow %v and the refusal %q; want %+v", label, in.Flow, why, want)
		}
		if _, known := text.Takes(in, in.Target); in.Flow == disasm.Branch && (known || in.Target != insts["far"].At) {
			t.Errorf("%s is %+v; want a branch to far that no condition describes", label, in)
		}
	}
	if !insts["hook"].Nop || insts["off"].Nop || insts["pair"].Nop {
		t.Error("only the call of __fentry__ should count as a nop")
	}
}
