package bpf

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend/bpf/compile"
)

// readBTF finds the offsets that programs need, and the allocator, in the kernel's BTF. It skims the types itself, since
// to index them all, as cilium/ebpf does, takes longer than the rest of a short trace.
func (k *kernel) readBTF() error {
	file, err := os.Open("/sys/kernel/btf/vmlinux")
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	data, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_PRIVATE)
	if err == nil {
		defer func() { _ = unix.Munmap(data) }()
	} else { // before Linux 6.16
		data = make([]byte, info.Size())
		if _, err := io.ReadFull(file, data); err != nil {
			return err
		}
	}
	k.allocator = bytes.Contains(data, []byte("bpf_mem_alloc\x00"))
	k.loops = bytes.Contains(data, []byte("bpf_loop\x00"))
	b := skim(data)
	k.uprobes, k.memory, k.files = findUprobes(b), findMemory(b), findFiles(b)
	k.tasks, err = findTasks(b)
	return err
}

// structs are those whose members programs read.
var structs = []string{"task_struct", "pid", "upid", "thread_info", "thread_struct", "uprobe_task", "uprobe_dispatch_data", "trace_uprobe",
	"vm_area_struct", "file", "inode", "mm_struct", "maple_tree", "maple_range_64", "maple_arange_64", "files_struct", "fdtable",
	"io_worker", "io_kiocb", "io_madvise"}

// offsets returns a function that gives the offset of a member, and sets missing if there is none.
func (b skimmed) offsets(missing *error) func(structure, member string) int32 {
	return func(structure, member string) int32 {
		at, ok := b.member(b.structs[structure], member)
		if !ok {
			*missing = fmt.Errorf("its BTF has no %s in struct %s", member, structure)
		}
		return int32(at)
	}
}

func findUprobes(b skimmed) *compile.Uprobes {
	var missing error
	offset := b.offsets(&missing)
	u := compile.Uprobes{
		Task: offset("task_struct", "utask"), Dispatch: offset("uprobe_task", "vaddr"),
		Probe: offset("uprobe_dispatch_data", "tu"), Offset: offset("trace_uprobe", "offset"),
	}
	if missing != nil {
		return nil
	}
	return &u
}

func findMemory(b skimmed) *compile.Memory {
	var missing error
	offset := b.offsets(&missing)
	area := func(member string) int32 { return offset("vm_area_struct", member) }
	node := func(kind string) compile.MapleNode {
		return compile.MapleNode{Pivots: offset(kind, "pivot"), Slots: offset(kind, "slot")}
	}
	m := compile.Memory{
		Start: area("vm_start"), End: area("vm_end"), Flags: area("vm_flags"), PageOffset: area("vm_pgoff"), File: area("vm_file"),
		Anon: area("anon_vma"), FileInode: offset("file", "f_inode"), InodeNumber: offset("inode", "i_ino"),
		FileData: offset("file", "private_data"), FilePosition: offset("file", "f_pos"), InodeLinks: offset("inode", "i_nlink"),
		Space: offset("task_struct", "mm"), SpaceFlags: offset("mm_struct", "flags"), State: offset("task_struct", "__state"),
		Files: offset("task_struct", "files"), FileTable: offset("files_struct", "fdt"), Descriptors: offset("fdtable", "fd"),
		Tree: offset("mm_struct", "mm_mt") + offset("maple_tree", "ma_root"), Range: node("maple_range_64"), RangeAndGap: node("maple_arange_64"),
	}
	if missing != nil {
		return nil
	}
	owner, _ := b.member(b.structs["mm_struct"], "owner")
	cpu, _ := b.member(b.structs["task_struct"], "wake_cpu")
	m.Owner, m.CPU, m.Workers = int32(owner), int32(cpu), findIOWorkers(b)
	return &m
}

func findIOWorkers(b skimmed) *compile.IOWorkers {
	var missing error
	offset := b.offsets(&missing)
	w := compile.IOWorkers{
		TaskFlags: offset("task_struct", "flags"), Worker: offset("task_struct", "worker_private"), CurrentWork: offset("io_worker", "cur_work"),
		Work: offset("io_kiocb", "work"), Opcode: offset("io_kiocb", "opcode"), File: offset("io_kiocb", "file"),
		Address: offset("io_madvise", "addr"), Length: offset("io_madvise", "len"), Advice: offset("io_madvise", "advice"),
	}
	if missing != nil {
		return nil
	}
	return &w
}

func findTasks(b skimmed) (compile.Tasks, error) {
	var err error
	offset := b.offsets(&err)
	t := compile.Tasks{
		PID: offset("task_struct", "pid"), TGID: offset("task_struct", "tgid"), GroupLeader: offset("task_struct", "group_leader"),
		ThreadPID: offset("task_struct", "thread_pid"), StartTime: offset("task_struct", "start_time"),
		Level: offset("pid", "level"), Numbers: offset("pid", "numbers"),
		Nr: offset("upid", "nr"), NS: offset("upid", "ns"),
	}
	if err == nil {
		t.UPIDSize = int32(b.structs["upid"].word(2))
	}
	// TS_COMPAT, or else arm64's TIF_32BIT; see the CPU's asm/thread_info.h.
	flags, mask := "status", int32(1<<1)
	if runtime.GOARCH == "arm64" {
		flags, mask = "flags", 1<<22
	}
	t.Compat, t.CompatMask = offset("task_struct", "thread_info")+offset("thread_info", flags), mask
	if within, ok := b.member(b.structs["thread_struct"], "fsbase"); ok {
		t.ThreadPointer = offset("task_struct", "thread") + int32(within)
	} else if within, ok := b.member(b.structs["thread_struct"], "uw"); ok { // arm64's, which starts with tp_value
		t.ThreadPointer = offset("task_struct", "thread") + int32(within)
		t.Flags, t.ClearChildTID = offset("task_struct", "flags"), offset("task_struct", "clear_child_tid")
	}
	return t, err
}
