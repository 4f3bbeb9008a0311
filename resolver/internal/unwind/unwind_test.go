package unwind

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/target/debugfile"
	"probescript/resolver/internal/target/image"
	"probescript/test/fixture"
)

// The stacks of running programs are tested in package runtime. This one is for a CPU that cannot run here, so its
// frames are laid out by hand. The function outer signs its return address.
const arm64Program = `
#define FUNC(name, code) ".globl " #name "; .type " #name ", %function;" #name ": .cfi_startproc;" code "; .cfi_endproc; .size " #name ", .-" #name ";"
asm(FUNC(leaf, "nop; ret")
    FUNC(middle, "stp x29, x30, [sp, -32]!; .cfi_def_cfa_offset 32; .cfi_offset 29, -32; .cfi_offset 30, -24; bl leaf; nop")
    FUNC(outer, "paciasp; .cfi_negate_ra_state; stp x29, x30, [sp, -16]!; mov x29, sp; .cfi_def_cfa 29, 16; .cfi_offset 29, -16; .cfi_offset 30, -8;"
                "sub sp, sp, x0; bl middle; nop")
    FUNC(_start, ".cfi_undefined 30; bl outer; nop"));`

// hit is a thread at a probe, in a process that has one file mapped at bias.
type hit struct {
	file      *File
	registers map[arch.Reg]uint64
	stack     []uint64
	// below is how far the copy begins above the stack pointer.
	below int64
}

const bias, stackPointer = 0x5500_0000_0000, 0x7fff_0000

func (h hit) Reg(r arch.Reg) (uint64, plan.Fault) { return h.registers[r], plan.OK }
func (hit) Read(uint64, []byte) (int, plan.Fault) { return 0, plan.Unreadable }
func (hit) Now() uint64                           { return 0 }
func (h hit) Stack(p []byte) int {
	data, _ := binary.Append(nil, binary.LittleEndian, h.stack)
	return copy(p, data)
}

func (h hit) unwind(u *Unwinder) (value.Value, string) {
	img := h.file.Image
	at := addr.Link(h.registers[img.CPU.PC] - bias)
	p := &plan.Plan{Emit: true, Captures: []plan.Capture{{Kind: plan.Stack, Max: 1024}}}
	b := &plan.Backtrace{CPU: img.CPU, Site: Frames(img, at), Registers: map[arch.Reg]plan.CaptureRef{}}
	b.Site[0].Address, b.CopyStart = at, func() (int64, bool) { return h.below, true }
	for r := range h.registers {
		b.Registers[r], p.Captures = plan.CaptureRef{Capture: len(p.Captures)}, append(p.Captures, plan.Capture{From: plan.Reg(r)})
	}
	data, _ := p.Run(h, nil, nil)
	stack := u.Unwind(b, plan.Record{Captures: len(p.Captures), Data: data}, func(a addr.Runtime) (*File, addr.Offset) {
		if offset, ok := img.FileOffset(addr.Link(a - bias)); ok {
			return h.file, offset
		}
		return nil, 0
	}).Expanded()
	var words []string
	for _, frame := range stack.Items {
		words = append(words, frame.Members[0].Value.Text)
	}
	return stack, strings.Join(words, " ") + "|" + stack.Why.Sentence
}

// inLeaf returns a thread in leaf, and the addresses of the functions.
func inLeaf(t *testing.T) (hit, map[string]uint64) {
	img, err := image.Open(fixture.C(t, "aarch64-linux-gnu-gcc -nostdlib -static", arm64Program), debugfile.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { img.Close() })
	at := map[string]uint64{}
	for _, s := range img.Symbols() {
		at[s.Name] = bias + uint64(s.Addr)
	}
	const signature = 0x5a << 48
	return hit{
		file:      &File{img, "t"},
		registers: map[arch.Reg]uint64{img.CPU.PC: at["leaf"], img.CPU.SP: stackPointer, 29: 1, 30: at["middle"] + 8},
		stack:     []uint64{stackPointer + 48, at["outer"] + 20, 0, 0, 0, 0, 0, at["_start"] + 4 | signature},
	}, at
}

func TestARM64(t *testing.T) {
	whole, at := inLeaf(t)
	var u Unwinder
	ids := map[value.StackID]string{}
	for _, c := range []struct {
		change func(*hit)
		want   string
	}{
		{func(*hit) {}, "leaf middle outer _start|"},
		{func(h *hit) { h.stack[2] = 7 }, "leaf middle outer _start|"},
		{func(h *hit) { h.stack, h.below = append([]uint64{9, 9}, h.stack...), -16 }, "leaf middle outer _start|"},
		{func(h *hit) { h.stack = h.stack[:7] }, "leaf middle outer|" + cutCopy},
		{func(h *hit) { h.stack[0] = stackPointer - 64 }, "leaf middle outer|" + cutCopy},
		{func(h *hit) { h.stack[1] = 0x1234 }, "leaf middle|" + cutMapping},
		{func(h *hit) { h.stack[1] = at["outer"] + 8 }, "leaf middle|" + cutAddress},
	} {
		h := whole
		h.stack = slices.Clone(h.stack)
		c.change(&h)
		stack, got := h.unwind(&u)
		if same, seen := ids[*stack.Stack]; got != c.want || seen && same != got {
			t.Errorf("got %q with the id of %q, want %q", got, same, c.want)
		}
		ids[*stack.Stack] = got
	}
	if len(ids) != 4 {
		t.Errorf("the stacks have these ids: %v", ids)
	}
}

func TestAnyStackGivesOnlyCalls(t *testing.T) {
	h, at := inLeaf(t)
	word := rapid.OneOf(rapid.Uint64(), rapid.Uint64Range(stackPointer-16, stackPointer+128), rapid.Uint64Range(at["leaf"], at["_start"]+8),
		rapid.SampledFrom([]uint64{at["middle"] + 8, at["outer"] + 20}))
	var u Unwinder
	rapid.Check(t, func(t *rapid.T) {
		h.stack = rapid.SliceOfN(word, 0, 32).Draw(t, "stack")
		stack, got := h.unwind(&u)
		for _, frame := range stack.Items[1:] {
			if a := bias + frame.Members[3].Value.Bits; a != at["middle"]+8 && a != at["outer"]+20 && a != at["_start"]+4 {
				t.Fatalf("%s has a frame at %#x, which follows no call", got, a)
			}
		}
		if (stack.Why.Code == "") != strings.Contains(got, "_start") {
			t.Fatalf("only a stack that reaches _start is whole: %s", got)
		}
	})
}
