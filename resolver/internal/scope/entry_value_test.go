package scope

import (
	godwarf "debug/dwarf"
	"encoding/binary"
	"testing"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/loc"
)

func TestSavedEntryValues(t *testing.T) {
	withSaves := func(f *Frame) string {
		answer := evaluate(f, "x")
		for _, e := range f.Saves {
			answer += " from " + loc.Value(e, 64).Describe(f.CPU(), f.At)
		}
		return answer
	}
	runCases(t, []testCase{
		{name: "in the body", by: gccO2, fn: param("x", "long", "entry si, stack_value"), at: "body", line: 2, ask: withSaves, want: "(saved at entry) from %si"},
		{name: "at the entry", by: gccO2, fn: param("x", "long", "f..end: entry si, stack_value"), ask: withSaves, want: "%si"},
		{name: "vector register", by: gccO2, fn: param("x", "double", "entry xmm0, stack_value"), at: "body", line: 2, want: "absent: %xmm0, which is not kept"},
	})
}

func TestLoopsAtTheEntry(t *testing.T) {
	const loop = "dec %rsi; jne f; ret"
	x := param("x", "long", "f..end: entry si, stack_value")
	runCases(t, []testCase{
		{name: "line in a loop", by: gccO2, code: loop, fn: x, line: 1, want: "(saved at entry)"},
		{name: "line with no loop", by: gccO2, fn: x, line: 1, want: "%si"},
		{name: "function", by: gccO2, code: loop, fn: x, want: "%si"},
	})
}

// goroutine is a thread that runs 64 bytes below the top of a goroutine's stack.
type goroutine struct {
	plan.Machine
	top uint64
}

const gAddress = 0x10000

func (g goroutine) Reg(r arch.Reg) (uint64, plan.Fault) {
	return map[arch.Reg]uint64{arch.AMD64.SP: g.top - 64, arch.AMD64.Go.G: gAddress, arch.FSBase: 0x20008}[r], plan.OK
}

func (g goroutine) Read(at uint64, p []byte) (int, plan.Fault) {
	word := map[uint64]uint64{0x20000: gAddress, gAddress + 8: g.top}[at]
	return copy(p, binary.LittleEndian.AppendUint64(nil, word)), plan.OK
}

func TestMovingStacks(t *testing.T) {
	afterMove := func(f *Frame) string {
		key, err := f.Key()
		if err != nil {
			return err.Error()
		}
		before, _ := plan.Eval(key, goroutine{top: 0x50000}, nil)
		if after, _ := plan.Eval(key, goroutine{top: 0x90000}, nil); after != before {
			return "changes"
		}
		return "stays"
	}
	const loadsG = "mov %fs:-8, %rcx; ret"
	runtimeMain := child(godwarf.TagSubprogram, named("runtime.main"), between("g", "last"))
	runCases(t, []testCase{
		{name: "C", by: gccO2, ask: afterMove, want: "changes"},
		{name: "Go", by: goRelease(21), ask: afterMove, want: "stays"},
		{name: "Go 1.16", by: goRelease(16), code: "call g; ret", other: loadsG, unit: runtimeMain, ask: afterMove, want: "stays"},
		{name: "Go 1.16 leaf", by: goRelease(16), other: loadsG, unit: runtimeMain, ask: afterMove, want: "changes"},
	})
}
