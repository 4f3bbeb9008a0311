package bpf

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/features"
	"github.com/cilium/ebpf/link"

	"probescript/runtime/internal/backend/bpf/compile"
)

// kernel is what the running kernel offers, found by trying.
type kernel struct {
	// sleepable says that a uprobe's program may fault pages in (Linux 6.0). It is assumed until one is refused: to
	// free a sleepable program starts a slow grace period, and a probe removed meanwhile waits 100 ms for it.
	sleepable bool
	// multi says that there are uprobe_multi links (Linux 6.6).
	multi bool
	// allocator says that BPF has a memory allocator of its own (Linux 6.1). Without it, to load a tracing program whose
	// hash map is not preallocated sets off a WARN, which is a panic under panic_on_warn. So this is not found by trying.
	allocator bool
	// loops says that there is bpf_loop (Linux 5.17).
	loops bool
	// countsSkips says that a program's statistics include the runs that were skipped during another (Linux 6.7).
	countsSkips bool
	tasks       compile.Tasks
	// uprobes, memory and files are nil if the kernel's structs are not as expected.
	uprobes *compile.Uprobes
	memory  *compile.Memory
	files   *compile.Files
}

// findKernel fails, with the remedy, where the back end cannot work.
func findKernel() (kernel, error) {
	if err := tryProgram(0); errors.Is(err, os.ErrPermission) {
		return kernel{}, errors.New("this user may not load BPF programs; run as root, or with CAP_BPF and CAP_PERFMON")
	} else if err != nil {
		return kernel{}, fmt.Errorf("it needs Linux 5.15 (5.18 on arm64) with BPF; try --backend tracefs (%w)", err)
	}
	return describeKernel()
}

// describeKernel is findKernel for a user who may load programs.
var describeKernel = sync.OnceValues(func() (kernel, error) {
	k := kernel{sleepable: true, multi: features.HaveBPFLinkUprobeMulti() == nil}
	version, err := features.LinuxVersionCode()
	k.countsSkips = err == nil && version >= 6<<16|7<<8
	if err := k.readBTF(); err != nil {
		return kernel{}, fmt.Errorf("it needs a kernel built with CONFIG_DEBUG_INFO_BTF; try --backend tracefs (%w)", err)
	}
	if k.tasks.Namespace, err = ownNamespace(k.tasks); err != nil {
		return kernel{}, fmt.Errorf("it cannot read the kernel's tasks, as under lockdown; try --backend ptrace (%w)", err)
	}
	return k, nil
})

// tryProgram loads a program with the newest features that every compiled one has: cookies and atomic exchange.
func tryProgram(flags uint32) error {
	program, err := load(ebpf.ProgramSpec{Type: ebpf.Kprobe, Flags: flags, Instructions: asm.Instructions{
		asm.FnGetAttachCookie.Call(),
		asm.StoreMem(asm.RFP, -8, asm.R0, asm.DWord),
		compile.Atomic(asm.Xchg, asm.RFP, asm.R0, asm.DWord, -8),
		asm.Return(),
	}})
	if err != nil {
		return err
	}
	return program.Close()
}

func load(spec ebpf.ProgramSpec) (*ebpf.Program, error) {
	spec.License = "Dual MIT/GPL" // the helpers that read memory want a GPL-compatible one
	return ebpf.NewProgram(&spec)
}

// hookRaw runs a program of some name at a raw tracepoint, until the link is closed.
func hookRaw(tracepoint, name string, insns asm.Instructions) (link.Link, error) {
	program, err := load(ebpf.ProgramSpec{Name: name, Type: ebpf.RawTracepoint, Instructions: insns})
	if err != nil {
		return nil, err
	}
	defer program.Close()
	return link.AttachRawTracepoint(link.RawTracepointOptions{Name: tracepoint, Program: program})
}

// ownNamespace asks the kernel for this process's PID namespace, whose depth /proc does not show from inside.
func ownNamespace(tasks compile.Tasks) (compile.Namespace, error) {
	var ns compile.Namespace
	result, err := ebpf.NewMap(&ebpf.MapSpec{Type: ebpf.Array, KeySize: 4, ValueSize: uint32(unsafe.Sizeof(ns)), MaxEntries: 1})
	if err != nil {
		return ns, err
	}
	defer result.Close()
	program, err := load(ebpf.ProgramSpec{Type: ebpf.RawTracepoint, Instructions: compile.OwnNamespace(tasks, result)})
	if err != nil {
		return ns, err
	}
	defer program.Close()
	if _, err := program.Run(&ebpf.RunOptions{}); err != nil {
		return ns, err
	}
	err = result.Lookup(uint32(0), &ns)
	return ns, err
}
