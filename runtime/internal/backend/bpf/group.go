package bpf

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"syscall"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/backend/bpf/compile"
)

// inode is a file as uprobes know it, whatever its path.
type inode struct{ device, number uint64 }

// instruction is the points of one Attach at one place, in order.
type instruction struct {
	file   inode
	points []backend.Point
	// semaphore is the offset of the word that the kernel is to raise, or 0.
	semaphore addr.Offset
	// row is that of its first point. The others follow.
	row int
	// raw is set where points of many system calls share a tracepoint, and syscalls has the number for each point.
	raw      *plan.InKernel
	syscalls []int32
}

func (in *instruction) path() string        { return in.points[0].Path }
func (in *instruction) offset() addr.Offset { return in.points[0].Offset }
func (in *instruction) atReturn() bool      { return in.points[0].AtReturn }
func (in *instruction) cpu() *arch.CPU      { return in.points[0].CPU }

// kernel is nil for an instruction of a file.
func (in *instruction) kernel() *plan.InKernel { return cmp.Or(in.raw, in.points[0].Kernel) }

// atSyscall reports whether it is the tracepoint at the entry or exit of a system call.
func (in *instruction) atSyscall() bool {
	return in.kernel() != nil && strings.Contains(in.kernel().Tracepoint, "syscalls:")
}

func (in *instruction) String() string {
	if k := in.kernel(); k != nil {
		return k.String()
	}
	return fmt.Sprintf("%s at offset %v", in.path(), in.offset())
}

func (in *instruction) hook() compile.Hook {
	switch k := in.kernel(); {
	case k == nil:
		return compile.Uprobe
	case k.Tracepoint != "":
		return compile.Tracepoint
	case in.atReturn() && in.cpu() == arch.AMD64 && k.InSymbol != 0 && in.points[0].Address%8 == 4:
		return compile.LateKretprobe
	case in.atReturn():
		return compile.Kretprobe
	case k.InSymbol == 0 || in.points[0].Address%8 == 0: // a kernel that has endbr64 aligns its functions
		return compile.EntryKprobe
	}
	return compile.Kprobe
}

func (in *instruction) plans() []*plan.Plan {
	plans := make([]*plan.Plan, len(in.points))
	for i, p := range in.points {
		plans[i] = p.Plan
	}
	return plans
}

// byInstruction merges the points of each instruction, and numbers their rows.
func byInstruction(points []backend.Point) ([]*instruction, error) {
	type place struct {
		file     inode
		offset   addr.Offset
		kernel   plan.InKernel
		atReturn bool
	}
	var all []*instruction
	files, places := map[string]inode{}, map[place]*instruction{}
	for _, p := range points {
		file, ok := files[p.Path]
		if !ok && p.Kernel == nil {
			info, err := os.Stat(p.Path)
			if err != nil {
				return nil, fmt.Errorf("cannot probe a file: %w", err)
			}
			stat := info.Sys().(*syscall.Stat_t)
			file = inode{stat.Dev, stat.Ino}
			files[p.Path] = file
		}
		at := place{file: file, offset: p.Offset, atReturn: p.AtReturn}
		if p.Kernel != nil {
			at = place{kernel: *p.Kernel, atReturn: p.AtReturn}
		}
		in := places[at]
		if in == nil {
			in = &instruction{file: file}
			places[at] = in
			all = append(all, in)
		}
		in.points = append(in.points, p)
		if s := p.Semaphore; s.Offset != 0 && !s.Ambiguous {
			if in.semaphore != 0 && in.semaphore != s.Offset {
				return nil, fmt.Errorf("cannot probe %v: it has two semaphores, at %v and %v, and the kernel allows one",
					in, in.semaphore, s.Offset)
			}
			in.semaphore = s.Offset
		}
	}
	all = mergeSyscalls(all)
	row := 0
	for _, in := range all {
		in.row = row
		row += len(in.points)
	}
	return all, nil
}

// groupBy sorts items into groups of equal key, keeping their order.
func groupBy[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		i, ok := index[k]
		if !ok {
			i, index[k] = len(groups), len(groups)
			groups = append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

// byCode groups the instructions that can share a program.
func byCode(all []*instruction) [][]*instruction {
	numbers := map[any]uint32{}
	return groupBy(all, func(in *instruction) string {
		var key []byte
		add := func(part any) {
			if _, ok := numbers[part]; !ok {
				numbers[part] = uint32(len(numbers))
			}
			key = binary.LittleEndian.AppendUint32(key, numbers[part])
		}
		add(in.cpu())
		add(in.atReturn())
		add(in.hook())
		add(in.raw)
		for _, p := range in.plans() {
			add([2]bool{p.Emit, p.Stops})
			add(p.Guard)
			for _, c := range p.Captures {
				add(c)
			}
			for _, u := range p.Updates {
				add(u)
			}
			plan.Steps(p.Handler, func(step plan.Step) { describe(step, add) })
		}
		return string(key)
	})
}

// describe passes on all that the code of a step depends on, apart from the steps after it.
func describe(step plan.Step, add func(any)) {
	switch s := step.(type) {
	case *plan.Take:
		add(plan.Take{Capture: s.Capture, Into: s.Into})
	case *plan.Let:
		add(plan.Let{Var: s.Var, Value: s.Value})
	case *plan.Test:
		add(plan.Test{If: s.If})
	case *plan.Send:
		add(*s)
	case *plan.Tally:
		add([2]int{len(s.Key), len(s.Sums)})
		for _, e := range s.Key {
			add(e)
		}
		for _, sum := range s.Sums {
			add(sum)
		}
	}
}
