package bpf

import (
	"slices"
	"strings"

	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
)

const (
	// fewSyscalls is how many keep their own tracepoints, which spares all other calls a program.
	fewSyscalls = 16
	// maxMerged bounds the points that one program tells apart by their system call.
	maxMerged = 1024
)

// mergeSyscalls puts the instructions at syscalls:sys_enter_*, if they are many, at raw_syscalls:sys_enter instead, and
// likewise those at the exits. Its record is laid out as theirs are. The kernel takes tracepoints down one at a time,
// with grace periods for each, which for all system calls comes to many seconds.
func mergeSyscalls(all []*instruction) []*instruction {
	for _, edge := range []string{"sys_enter", "sys_exit"} {
		merged := &instruction{Group: &backend.Group{Source: plan.Tracepoint("raw_syscalls:" + edge)}}
		var rest []*instruction
		var numbers map[string]int32
		for _, in := range all {
			name, ok := strings.CutPrefix(in.String(), "syscalls:"+edge+"_")
			if ok = ok && in.atSyscall(); ok && numbers == nil {
				numbers = syscallNumbers(in.cpu())
			}
			number, known := numbers[name]
			if !ok || !known || slices.ContainsFunc(in.plans(), takesCallers) || len(merged.Points)+len(in.Points) > maxMerged {
				rest = append(rest, in)
				continue
			}
			merged.Points = append(merged.Points, in.Points...)
			merged.syscalls = append(merged.syscalls, slices.Repeat([]int32{number}, len(in.Points))...)
		}
		if len(all)-len(rest) > fewSyscalls {
			all = append(rest, merged)
		}
	}
	return all
}

// takesCallers holds for a plan that stays at its own tracepoint, since the stack shows which that is.
func takesCallers(p *plan.Plan) bool {
	return slices.ContainsFunc(p.Captures, func(c plan.Capture) bool { return c.Kind == plan.Callers })
}
