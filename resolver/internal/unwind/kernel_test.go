package unwind

import (
	"encoding/binary"
	"strings"
	"sync"
	"testing"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/internal/value"
)

// inKernel is a machine at a probe in the kernel.
type inKernel struct {
	plan.KernelMachine
	callers []uint64
}

func (m inKernel) Callers(p []byte) int {
	n, _ := binary.Encode(p, binary.LittleEndian, m.callers)
	return n
}

func TestKernelStack(t *testing.T) {
	const pc, caller, outer, hook, emit = 0xffff<<48 + 0x100, 0xffff<<48 + 0x200, 0xffff<<48 + 0x300, 0xffff<<48 + 0x400, 0xffff<<48 + 0x500
	names := map[addr.Runtime]string{caller: "caller", outer: "outer", hook: "__kretprobe_trampoline", emit: "perf_trace_sale"}
	k := &Kernel{Lock: new(sync.Mutex), Name: func(at addr.Runtime) ([]value.Frame, error) { return []value.Frame{{Func: names[at]}}, nil }}
	for name, c := range map[string]struct {
		cpu     *arch.CPU
		ret     uint64
		callers []uint64
		want    string
	}{
		"ORC":            {arch.AMD64, caller, []uint64{pc + 1, caller, outer}, "f caller outer"},
		"frame pointers": {arch.AMD64, caller, []uint64{pc + 5, outer}, "f caller outer"},
		"probe's frames": {arch.AMD64, hook, []uint64{outer, pc + 1, hook, caller}, "f caller"},
		"signed lr":      {arch.ARM64, caller &^ (0x2a << 48), []uint64{pc, outer}, "f caller outer"},
		"recursion":      {arch.ARM64, caller, []uint64{pc, caller, outer}, "f caller caller outer"},
		"replaced lr":    {arch.ARM64, hook, []uint64{pc, outer}, "f outer truncated"},
		"tracepoint":     {arch.AMD64, 0, []uint64{emit, caller, outer}, "caller outer"},
	} {
		shape := &KernelStack{Kernel: k, CPU: c.cpu, PC: plan.CaptureRef{Capture: 1}}
		if c.ret != 0 {
			shape.Site, shape.Return = []value.Frame{{Func: "f"}}, &plan.CaptureRef{Capture: 2}
		}
		p := plan.Plan{Emit: true, Captures: []plan.Capture{{Kind: plan.Callers, Max: 64}, {From: plan.Const(pc)}, {From: plan.Const(c.ret)}}}
		data, _ := p.Run(inKernel{callers: c.callers}, nil, nil)
		stack := shape.Decode(plan.Record{Captures: 3, Data: data})
		got := ""
		for _, frame := range stack.Expanded().Items {
			got += frame.Members[0].Value.Text + " "
		}
		if got = strings.TrimSpace(got + string(stack.Why.Code)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
