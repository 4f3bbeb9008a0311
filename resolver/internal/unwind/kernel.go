package unwind

import (
	"encoding/binary"
	"regexp"
	"slices"
	"sync"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/internal/value"
)

// MaxCallers is the most addresses that the kernel's unwinder gives, unless kernel.perf_event_max_stack is raised.
const MaxCallers = 127

const cutReplaced = "the caller is left out, since a return probe had replaced its address"

// Kernel names the stacks that the kernel's own unwinder gives, and keeps those that it has met.
type Kernel struct {
	// Name returns the calls that are running just before a return address, innermost first. There is at least one,
	// and an error if no address at all can be named.
	Name func(addr.Runtime) ([]value.Frame, error)
	// Lock is held while a stack is named, which may be on any goroutine.
	Lock sync.Locker
	// Target is that of the probed frames.
	Target string

	steps  map[addr.Runtime]kernelStep
	stacks stacks
}

// KernelStack is the shape of a stack at a point in the kernel.
type KernelStack struct {
	*Kernel
	CPU *arch.CPU
	// Site is the frames of the probed instruction. A tracepoint has none, and no PC.
	Site        []value.Frame
	Callers, PC plan.CaptureRef
	// Return, if it is set, is the return address of a function that has no frame of its own yet. An unwinder that
	// follows frame pointers passes over it.
	Return *plan.CaptureRef

	// site is Site at the address of the last hit.
	site *step
}

// Decode implements plan.Shape.
func (s *KernelStack) Decode(r plan.Record) value.Value {
	data, fault := r.Bytes(s.Callers.Capture)
	switch {
	case fault == plan.Truncated:
		return value.Value{Why: plan.RecordFull}
	case (fault != plan.OK || len(data) == 0) && s.Site == nil:
		return value.Value{Why: value.Reason{Code: value.CodeUnreadable,
			Sentence: "the kernel's unwinder gave no stack; older kernels give none at syscalls:*, but do at raw_syscalls:*"}}
	case fault != plan.OK || len(data) == 0:
		return value.Value{Why: value.Reason{Code: value.CodeUnreadable, Sentence: "the kernel's unwinder gave no stack"}}
	}
	var ret uint64
	if s.Return != nil {
		if word, fault := r.Word(s.Return.Capture); fault == plan.OK {
			ret = word | 0xffff<<48 // without arm64's authentication code
		}
	}
	pc, _ := r.Word(s.PC.Capture)
	s.Lock.Lock()
	defer s.Lock.Unlock()
	return s.value(data, addr.Runtime(pc), addr.Runtime(ret))
}

var (
	// emitter matches the functions between a tracepoint and its record, and trampoline those that stand in for a
	// return address.
	emitter    = regexp.MustCompile(`^(perf_trace_|do_perf_trace_|__traceiter_|perf_syscall_(enter|exit)$|perf_call_bpf_)`)
	trampoline = regexp.MustCompile(`^(arch_rethook_trampoline|_*kretprobe_trampoline|return_to_handler)$`)
)

// IsTrampoline reports whether the address of a kernel function may stand in for a return address.
func IsTrampoline(function string) bool { return trampoline.MatchString(function) }

func (s *KernelStack) value(data []byte, pc, ret addr.Runtime) value.Value {
	var callers []addr.Runtime
	for ; len(data) >= 8; data = data[8:] {
		callers = append(callers, addr.Runtime(binary.LittleEndian.Uint64(data)))
	}
	var path []*step
	cut := ""
	if len(callers) >= MaxCallers {
		cut = cutDepth
	}
	if s.Site != nil {
		// The kernel may give the address after its breakpoint, or after an endbr64 and the call of ftrace.
		const near = 16
		path = append(path, s.siteStep(pc))
		callers = callers[slices.IndexFunc(callers, func(at addr.Runtime) bool { return at-pc < near })+1:]
	}
	if ret != 0 && (s.CPU == arch.ARM64 || len(callers) == 0 || callers[0] != ret) {
		if first, err := s.step(ret); err == nil && !first.trampoline {
			callers = slices.Insert(callers, 0, ret)
		} else if s.CPU == arch.ARM64 {
			cut = cutReplaced
		}
	}
	for _, at := range callers {
		next, err := s.step(at)
		if err != nil {
			return value.Value{Why: value.Reason{Code: value.CodeUnsupported, Sentence: err.Error()}}
		}
		if !next.trampoline && (path != nil || !next.emitter) {
			path = append(path, next.step)
		}
	}
	return s.stacks.of(path, cut)
}

func (s *KernelStack) siteStep(pc addr.Runtime) *step {
	if s.site == nil || s.site.frames[0].Address != addr.Link(pc) {
		frames := slices.Clone(s.Site)
		for i := range frames {
			frames[i].Address, frames[i].Target = addr.Link(pc), s.Target
		}
		s.site = namedStep(frames)
	}
	return s.site
}

// kernelStep is a step, and which of the two patterns its function matches.
type kernelStep struct {
	*step
	emitter, trampoline bool
}

func (k *Kernel) step(at addr.Runtime) (kernelStep, error) {
	if k.steps[at].step == nil {
		frames, err := k.Name(at)
		if err != nil {
			return kernelStep{}, err
		}
		if k.steps == nil || len(k.steps) == maxSteps {
			k.steps = map[addr.Runtime]kernelStep{}
		}
		function := frames[len(frames)-1].Func
		k.steps[at] = kernelStep{namedStep(frames), emitter.MatchString(function), trampoline.MatchString(function)}
	}
	return k.steps[at], nil
}

func namedStep(frames []value.Frame) *step {
	s := &step{frames: frames}
	s.share()
	return s
}
