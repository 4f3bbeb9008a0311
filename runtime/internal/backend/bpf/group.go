package bpf

import (
	"encoding/binary"
	"strings"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/backend/bpf/compile"
)

// instruction is the points that one run of a program serves. They share a source, which need not be an instruction:
// it may be a tracepoint.
type instruction struct {
	*backend.Group
	// row is that of its first point. The others follow.
	row int
	// syscalls has the number of the system call for each point, where points of many share a raw tracepoint.
	syscalls []int32
}

func (in *instruction) cpu() *arch.CPU { return in.Points[0].CPU }

// code returns the source of an instruction that is in a file.
func (in *instruction) code() *plan.UserCode { return in.Source.(*plan.UserCode) }

// atSyscall reports whether it is the tracepoint at the entry or exit of a system call.
func (in *instruction) atSyscall() bool {
	name, _ := in.Source.(plan.Tracepoint)
	return strings.Contains(string(name), "syscalls:")
}

func (in *instruction) String() string { return in.Source.String() }

// hookOf returns the kind of program that a source takes, and reports whether this back end has one.
func hookOf(source plan.Source) (compile.Hook, bool) {
	switch source.(type) {
	case *plan.UserCode:
		return compile.Uprobe, true
	case plan.KernelCode:
		return compile.Kprobe, true
	case plan.Tracepoint:
		return compile.Tracepoint, true
	}
	return 0, false
}

// hook is hookOf, and tells the kinds of kprobe apart.
func (in *instruction) hook() compile.Hook {
	code, isKprobe := in.Source.(plan.KernelCode)
	switch address := in.Points[0].Address; {
	case !isKprobe:
	case in.AtReturn && in.cpu() == arch.AMD64 && code.InSymbol != 0 && address%8 == 4:
		return compile.LateKretprobe
	case in.AtReturn:
		return compile.Kretprobe
	case code.InSymbol == 0 || address%8 == 0: // a kernel that has endbr64 aligns its functions
		return compile.EntryKprobe
	}
	hook, _ := hookOf(in.Source)
	return hook
}

func (in *instruction) plans() []*plan.Plan {
	plans := make([]*plan.Plan, len(in.Points))
	for i, p := range in.Points {
		plans[i] = p.Plan
	}
	return plans
}

// byInstruction merges the points of each instruction, and numbers their rows.
func byInstruction(points []backend.Point) ([]*instruction, error) {
	groups, err := backend.GroupBySource(points)
	if err != nil {
		return nil, err
	}
	var all []*instruction
	for _, g := range groups {
		all = append(all, &instruction{Group: g})
	}
	all = mergeSyscalls(all)
	row := 0
	for _, in := range all {
		in.row = row
		row += len(in.Points)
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
		add(in.AtReturn)
		add(in.hook())
		if in.syscalls != nil {
			add(in.Source)
		}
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
	case *plan.Share:
		add(s.Store)
	case *plan.Hold:
		add(plan.Hold{Time: s.Time, Into: s.Into})
	case *plan.Get:
		add([2]any{s.Into, len(s.Key)})
		for _, e := range s.Key {
			add(e)
		}
	case *plan.Send:
		add(*s)
	case *plan.Tally:
		add([3]int{len(s.Key), len(s.Sums), len(s.Puts)})
		for _, e := range s.Key {
			add(e)
		}
		for _, sum := range s.Sums {
			add(sum)
		}
		for _, put := range s.Puts {
			add([3]any{len(put.Key), put.Tag, put.Word})
			for _, e := range put.Key {
				add(e)
			}
		}
	}
}
