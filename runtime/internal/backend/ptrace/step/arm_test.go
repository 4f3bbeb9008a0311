package step

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"probescript/test/fixture"
)

// Each snippet is assembled at origin, and has a page to itself. The label "here" is the instruction under test, and is
// at the start unless the snippet places it.
const origin = 0x10000

// assemble returns each snippet's page, and the offset of "here" in it.
func assemble(t *testing.T, s Set, snippets []string) (pages [][]byte, heres []uint64) {
	t.Helper()
	const pageSize = 0x1000
	tools, source := "arm-linux-gnueabihf-", ".syntax unified; .arch armv8-a; .fpu neon-fp-armv8; ."+strings.ToLower(s.String())+"\n"
	if s == ARM64 {
		tools, source = "aarch64-linux-gnu-", ".arch armv8.5-a\n"
	}
	for i, snippet := range snippets {
		if !strings.Contains(snippet, "here:") {
			snippet = "here: " + snippet
		}
		here := fmt.Sprint(".Lhere", i)
		source += fmt.Sprintf(".org %d; %s\n.org %d; .word %s - . + %d\n",
			i*pageSize, strings.ReplaceAll(snippet, "here", here), (i+1)*pageSize-4, here, pageSize-4)
	}
	dir := fixture.Dir(t, map[string]string{"t.s": source})
	fixture.Sh(t, dir, tools+"as -o t.o t.s && "+tools+"objcopy -O binary -j .text t.o t")
	all, err := os.ReadFile(filepath.Join(dir, "t"))
	if err != nil {
		t.Fatal(err)
	}
	for page := range slices.Chunk(all, pageSize) {
		pages, heres = append(pages, page), append(heres, uint64(le.Uint32(page[pageSize-4:])))
	}
	return pages, heres
}

// page is a Machine whose memory is one snippet.
type page struct {
	code    []byte
	vectors string // the last write, as OFFSET:BYTES
}

func (m *page) Load(at uint64, p []byte) bool {
	return at-origin < uint64(len(m.code)) && copy(p, m.code[at-origin:]) == len(p)
}

func (m *page) Store(uint64, []byte) bool { return false }

func (m *page) SetVectors(offset int, p []byte) bool {
	m.vectors = fmt.Sprintf("%d:%x", offset, p)
	return true
}

type words = map[int]uint64

// The flags of State.
const n, z, c, v = 1 << 31, 1 << 30, 1 << 29, 1 << 28

// row is an instruction, and the registers that it changes. The pc goes to the next instruction unless they name it.
type row struct {
	snippet       string
	before, after words
	vectors       string
}

func regsAt(s Set, offset uint64, given words) Regs {
	var r Regs
	r.Enter(s, origin+offset)
	for i, value := range given {
		r.Word[i] |= value
	}
	return r
}

func emulates(t *testing.T, s Set, rows []row) {
	var snippets []string
	for _, row := range rows {
		snippets = append(snippets, row.snippet)
	}
	pages, heres := assemble(t, s, snippets)
	for i, row := range rows {
		in, err := s.Decode(pages[i][heres[i]:])
		if err != nil {
			t.Errorf("%s: %v", row.snippet, err)
			continue
		}
		r, m := regsAt(s, heres[i], row.before), &page{code: pages[i]}
		want := r
		want.SetPC(r.PC() + uint64(in.(interface{ shape() flow }).shape().size))
		for place, value := range maps.All(row.after) {
			want.Word[place] = value
		}
		if ok := in.Emulate(&r, m); !ok || r.Word != want.Word || m.vectors != row.vectors {
			t.Errorf("%s: emulated %v\n got %x %s\nwant %x %s", row.snippet, ok, r.Word, m.vectors, want.Word, row.vectors)
		}
		if thumb := r.Word[State]&ThumbBit != 0; thumb != (r.Set == Thumb) {
			t.Errorf("%s: the set is %v, and the Thumb bit %v", row.snippet, r.Set, thumb)
		}
	}
}

const (
	pc   = ARMPC
	data = "; .balign 16; 1: .word 0x8765c3a1, 0x12345678, 9, 10"
)

func TestEmulateARM64(t *testing.T) {
	emulates(t, ARM64, []row{
		{"b . - 0x8000", nil, words{pc: origin - 0x8000}, ""},
		{"bl . + 0x7fffffc", nil, words{pc: origin + 0x7fffffc, 30: origin + 4}, ""},
		{"br x17", words{17: 0x4444}, words{pc: 0x4444}, ""},
		{"blr x30", words{30: 0x4444}, words{pc: 0x4444, 30: origin + 4}, ""},
		{"ret", words{30: 0x4444}, words{pc: 0x4444}, ""},
		{"b.lt . - 8", words{State: n}, words{pc: origin - 8}, ""},
		{"b.lt . - 8", words{State: n | v}, nil, ""},
		{"b.hi . + 8", words{State: c}, words{pc: origin + 8}, ""},
		{"b.hi . + 8", words{State: c | z}, nil, ""},
		{"b.le . + 8", words{State: z}, words{pc: origin + 8}, ""},
		{"b.nv . + 8", nil, words{pc: origin + 8}, ""},
		{"cbz w3, . + 16", words{3: 1 << 32}, words{pc: origin + 16}, ""},
		{"cbz x3, . + 16", words{3: 1 << 32}, nil, ""},
		{"cbnz x3, . - 16", words{3: 1 << 63}, words{pc: origin - 16}, ""},
		{"cbz xzr, . + 16", words{31: 0x7000}, words{pc: origin + 16}, ""},
		{"tbz x5, 40, . - 0x8000", words{5: 1 << 8}, words{pc: origin - 0x8000}, ""},
		{"tbnz x5, 40, . + 12", words{5: 1 << 40}, words{pc: origin + 12}, ""},
		{"tbnz w5, 3, . + 12", words{5: 7}, nil, ""},
		{"adr x2, . - 3", nil, words{2: origin - 3}, ""},
		{"nop; here: .inst 0xf0ffffe2", nil, words{2: origin - 0x1000}, ""}, // adrp x2, the page before
		{"ldr w1, 1f" + data, words{1: 1 << 40}, words{1: 0x8765c3a1}, ""},
		{"ldr x1, 1f" + data, nil, words{1: 0x123456788765c3a1}, ""},
		{"1: .word -5; here: ldrsw x1, 1b", nil, words{1: 1<<64 - 5}, ""},
		{"ldr xzr, 1f" + data, nil, nil, ""},
		{"ldr s2, 1f" + data, nil, nil, "32:a1c36587000000000000000000000000"},
		{"ldr q31, 1f" + data, nil, nil, "496:a1c3658778563412090000000a000000"},
		{"prfm pldl1keep, . + 0x8000", nil, nil, ""},
		{"bti c", words{State: z | 2<<10}, words{State: z}, ""},
	})
}

func TestEmulateARM(t *testing.T) {
	emulates(t, ARM, []row{
		{"b . - 0x8000", nil, words{pc: origin - 0x8000}, ""},
		{"bne . + 16", words{State: z}, nil, ""},
		{"blge . + 16", words{State: n | v}, words{pc: origin + 16, 14: origin + 4}, ""},
		{"blx 1f; .thumb; nop; 1: nop; .arm", nil, words{pc: origin + 6, 14: origin + 4, State: ThumbBit}, ""},
		{"blx lr", words{14: 0x4445}, words{pc: 0x4444, 14: origin + 4, State: ThumbBit}, ""},
		{"bx lr", words{14: 0x4444}, words{pc: 0x4444}, ""},
		{"popeq {r4, pc}", nil, nil, ""},
		{"mov lr, pc", nil, words{14: origin + 8}, ""},
		{"add r3, pc, r3", words{3: 1<<32 - 16}, words{3: origin - 8}, ""},
		{"add r3, r2, pc", words{2: 2}, words{3: origin + 10}, ""},
		{"add ip, pc, #0x11000", nil, words{12: origin + 0x11008}, ""},
		{"sub r0, pc, #12", nil, words{0: origin - 4}, ""},
		{"add r0, pc, r1, asr #32", words{1: 1 << 31}, words{0: origin + 7}, ""},
		{"add r0, pc, r1, lsr #4", words{1: 0x50}, words{0: origin + 13}, ""},
		{"add r0, pc, r1, ror #8", words{1: 0x101}, words{0: origin + 0x1000009}, ""},
		{"add r0, pc, r1, rrx", words{1: 2, State: c}, words{0: origin + 0x80000009}, ""},
		{"addls pc, pc, r0, lsl #2", words{0: 3}, words{pc: origin + 20}, ""},
		{"ldr r1, 1f" + data, nil, words{1: 0x8765c3a1}, ""},
		{"1: .word 77; here: ldr r1, 1b", nil, words{1: 77}, ""},
		{"ldr r1, [pc, r1]" + data, words{1: 12}, words{1: 0x12345678}, ""},
		{"ldr pc, [pc, r0, lsl #2]" + data, words{0: 2}, words{pc: 0x8765c3a0, State: ThumbBit}, ""},
		{"ldrb r1, 1f" + data, nil, words{1: 0xa1}, ""},
		{"ldrsb r1, 1f + 1" + data, nil, words{1: 0xffffffc3}, ""},
		{"ldrh r1, 1f" + data, nil, words{1: 0xc3a1}, ""},
		{"ldrsh r1, [pc, r2]" + data, words{2: 10}, words{1: 0xffff8765}, ""},
		{"ldrd r2, r3, 1f + 8" + data, nil, words{2: 9, 3: 10}, ""},
		{"vldr s3, 1f" + data, nil, nil, "12:a1c36587"},
		{"vldr d17, 1f" + data, nil, nil, "136:a1c3658778563412"},
	})
}

func TestEmulateThumb(t *testing.T) {
	// ITSTATE lies in bits 15 to 10 and 26 to 25. It begins as the low byte of the instruction.
	const itEQ, itteNE, teNE, eEQ = 0x02 << 10, 0x06<<10 | 2<<25, 0x05 << 10, 0x02 << 10
	emulates(t, Thumb, []row{
		{"b.n . - 0x400", nil, words{pc: origin - 0x400}, ""},
		{"b.w . + 0x923456", nil, words{pc: origin + 0x923456}, ""},
		{"bmi.n . - 6", words{State: n}, words{pc: origin - 6}, ""},
		{"bcc.w . + 0x52346", nil, words{pc: origin + 0x52346}, ""},
		{"bcc.w . + 0x52346", words{State: c}, words{pc: origin + 4}, ""},
		{"bl . - 0x8000", nil, words{pc: origin - 0x8000, 14: origin + 5}, ""},
		{"nop; here: blx 1f; .balign 16; .arm; 1: nop; .thumb", nil, words{pc: origin + 16, 14: origin + 7, State: 0}, ""},
		{"blx r9", words{9: 0x4445}, words{pc: 0x4444, 14: origin + 3}, ""},
		{"bx pc", nil, words{pc: origin + 4, State: 0}, ""},
		{"cbz r2, 1f; .space 100; 1:", nil, words{pc: origin + 102}, ""},
		{"cbnz r2, 1f; .space 100; 1:", nil, words{pc: origin + 2}, ""},
		{"nop; here: add r9, pc", words{9: 0x100}, words{9: origin + 0x106}, ""},
		{"mov r1, pc", nil, words{1: origin + 4}, ""},
		{"mov pc, r1", words{1: 0x4444}, words{pc: 0x4444}, ""},
		{"add pc, r1", words{1: 6}, words{pc: origin + 10}, ""},
		{"nop; here: adr.n r1, 1f" + data, nil, words{1: origin + 16}, ""},
		{"adr.w r9, 1f; .org here + 0xb45; 1:", nil, words{9: origin + 0xb45}, ""},
		{"1: nop; here: adr.w r9, 1b", nil, words{9: origin}, ""},
		{"nop; here: ldr.n r1, 1f" + data, nil, words{1: 0x8765c3a1}, ""},
		{"1: .word 77; nop; here: ldr.w r9, 1b", nil, words{9: 77}, ""},
		{"ldr.w pc, 1f + 4" + data, nil, words{pc: 0x12345678, State: 0}, ""},
		{"ldrsb r1, 1f" + data, nil, words{1: 0xffffffa1}, ""},
		{"ldrh r1, 1f" + data, nil, words{1: 0xc3a1}, ""},
		{"ldrd r7, r2, 1f + 8" + data, nil, words{7: 9, 2: 10}, ""},
		{"nop; here: vldr d1, 1f" + data, nil, nil, "8:a1c3658778563412"},
		{"pld [pc, #-4000]", nil, nil, ""},
		{"nop; here: tbb [pc, r1]; .byte 1, 200", words{1: 1}, words{pc: origin + 406}, ""},
		{"tbh [r2, r1, lsl #1]; .hword 1, 0x300", words{1: 1, 2: origin + 4}, words{pc: origin + 0x604}, ""},
		{"it eq; moveq r0, r1", nil, words{State: ThumbBit | itEQ}, ""},
		{"itte ne; movne r0, r1; movne r0, r1; moveq r0, r1", nil, words{State: ThumbBit | itteNE}, ""},
		{"add.w r0, r1", words{State: z | itteNE}, words{pc: origin + 4, State: ThumbBit | z | teNE}, ""},
		{"ldr.n r1, 1f" + data, words{State: teNE}, words{1: 0x8765c3a1, State: ThumbBit | eEQ}, ""},
		{"bx lr", words{State: itEQ, 14: 0x4444}, words{State: ThumbBit}, ""},
		{"bx lr", words{State: z | itEQ, 14: 0x4444}, words{pc: 0x4444, State: z}, ""},
	})
}

// TestRelocate compares each copy with the assembler's code for what it should be.
func TestRelocate(t *testing.T) {
	const inBlock, endsBlock = z | 0x01<<10, z | 0x02<<10
	for _, row := range []struct {
		set          Set
		source, copy string
		state, to    uint64
		exit         uint64
	}{
		{ARM64, "ldr x0, [x1]", "b . + 0x8000", 0, origin - 0x8000, 0},
		{ARM64, "retaa", "b . - 0x8000000", 0, origin + 0x8000000, 0},
		{ARM64, "paciasp", "brk 0", 0, origin + 0x8000040, 4},
		{ARM, "pop {r4, pc}", "ldr pc, 1f; 1: .word 0x10004", 0, 0, 0},
		{ARM, "movw r0, #0xf00f", "ldr pc, 1f; 1: .word 0x10004", 0, 0, 0},
		{ARM, "mov r0, #15", "ldr pc, 1f; 1: .word 0x10004", 0, 0, 0},
		{Thumb, "push {r7, lr}", "nop; ldr.w pc, 1f; 1: .word 0x10003", 0, 0, 0},
		{Thumb, "ldr pc, [sp], #4", "ldr.w pc, 1f; 1: .word 0x10005", endsBlock, 0, 0},
		{Thumb, "adds r0, #1", "bkpt 0", inBlock, 0, 2},
	} {
		pages, _ := assemble(t, row.set, []string{row.source + "; " + row.copy + "; .word -1"})
		want, _, _ := bytes.Cut(pages[0], []byte("\xff\xff\xff\xff"))
		in, err := row.set.Decode(want)
		if err != nil {
			t.Fatalf("%s: %v", row.source, err)
		}
		r := regsAt(row.set, 0, words{State: row.state})
		if before := r; in.Emulate(&r, &page{}) || r != before {
			t.Errorf("%s was emulated", row.source)
		}
		if got, ok := in.Relocate(&r, row.to); !ok || !bytes.Equal(got.Code, want) || got.Exit != row.exit {
			t.Errorf("%s: got %x, %v; want %x and exit %d", row.source, got, ok, want, row.exit)
		}
	}
}

func TestALiteralThatCannotBeReadIsNeitherEmulatedNorCopied(t *testing.T) {
	for s, source := range map[Set]string{ARM64: "ldr x0, . + 8", ARM: "ldr r0, [pc]", Thumb: "ldr r0, [pc]"} {
		pages, _ := assemble(t, s, []string{source})
		in, err := s.Decode(pages[0])
		if err != nil {
			t.Fatal(err)
		}
		r := regsAt(s, 0, nil)
		if _, copied := in.Relocate(&r, origin-MaxCode); copied || in.Emulate(&r, &page{}) || r != regsAt(s, 0, nil) {
			t.Errorf("%v: copied %v, registers %x", s, copied, r.Word)
		}
	}
}

func TestCheck(t *testing.T) {
	const trap, exclusive, usesPC, fine = "a trap or a system call", "load-exclusive", "uses the pc", ""
	both := map[string]string{
		"svc 0": trap, "bkpt 1": trap, "udf 1": trap, "ldc p14, c5, [pc, #4]": usesPC,
		"1: ldrex r0, [r1]; here: add r0, #1; strex r2, r0, [r1]; cmp r2, #0; bne 1b":     exclusive,
		"ldrexb r0, [r1]; here: cmp r0, #0; beq 1f; clrex; bx lr; 1: strexb r2, r0, [r1]": exclusive,
		"ldaex r0, [r1]; here: stlex r2, r0, [r1]":                                        exclusive,
		"ldrex r0, [r1]; strex r2, r0, [r1]":                                              fine,
		"1: ldrex r0, [r1]; strex r2, r0, [r1]; here: cmp r2, #0; bne 1b; bx lr":          fine,
		"lda r0, [r1]; stl r0, [r1]; pop {pc}; strex r2, r0, [r1]":                        fine,
	}
	for s, rows := range map[Set]map[string]string{
		ARM64: {
			"svc 0": trap, "brk 1": trap, "udf 1": trap, "blraa x1, x2": "authenticates", "blrabz x1": "authenticates",
			"ldaxr x0, [x1]; here: cbz x0, 1f; ret; 1: stlxr w2, x0, [x1]":    exclusive,
			"ldxp x0, x3, [x1]; here: stxp w2, x0, x3, [x1]":                  exclusive,
			"1: ldxrb w0, [x1]; stxrb w2, w0, [x1]; here: cbnz w2, 1b; ret":   fine,
			"casp x0, x1, x2, x3, [x4]; cas x0, x1, [x2]; stlr x0, [x1]; ret": fine,
		},
		ARM:   {"push {fp, lr, pc}": usesPC, "str pc, [r0]": usesPC, "eor r0, pc, r1": usesPC, "adds r0, pc, #4": usesPC, "str r0, [pc]": usesPC},
		Thumb: {"udf.w 1": trap, "dmb ish": fine},
	} {
		if s != ARM64 {
			maps.Copy(rows, both)
		}
		snippets := slices.Sorted(maps.Keys(rows))
		pages, heres := assemble(t, s, snippets)
		for i, snippet := range snippets {
			replaced, err := s.Check(bytes.NewReader(pages[i]), int64(heres[i]))
			if want := rows[snippet]; want == fine && replaced != string(pages[i][heres[i]:][:len(s.Trap())]) || !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%v: %s: got %x, %v; want %q", s, snippet, replaced, err, want)
			}
		}
	}
}

func TestTraps(t *testing.T) {
	for s, source := range map[Set]string{ARM64: "brk 0", ARM: "bkpt 0x0be0", Thumb: "bkpt 0; .balign 4; bkpt 0x70"} {
		pages, _ := assemble(t, s, []string{source})
		if !bytes.HasPrefix(pages[0], []byte(s.Trap())) || s == Thumb && string(pages[0][4:6]) != ARM.Trap()[:2] {
			t.Errorf("%v: the trap is %x, and %s is %x", s, s.Trap(), source, pages[0][:6])
		}
	}
}
