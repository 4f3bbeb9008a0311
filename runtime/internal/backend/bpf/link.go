package bpf

import (
	"errors"
	"fmt"
	"os"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"probescript/internal/perf"
)

// fewInstructions is the size of an Attach up to which each instruction has a link of its own. Instructions that share
// a link attach and close much faster, but all go on trapping until the last of their points is detached.
const fewInstructions = 32

// link runs the program at the instructions, in every process. Total counts the instructions of the whole Attach. With
// an error, it returns the probes that it placed before.
func (t *tracer) link(program *ebpf.Program, group []*instruction, total int) ([]*probe, error) {
	var probes []*probe
	for _, together := range groupBy(group, func(in *instruction) any {
		// A semaphore changes what the program does, so it must drop with its own point.
		if t.kernel.multi && total > fewInstructions && in.Semaphore == 0 {
			return in.Inode
		}
		return in
	}) {
		l, err := t.linkFile(program, together, everyProcess)
		if err != nil {
			return probes, t.blame(program, together, err)
		}
		probes = append(probes, &probe{Closer: l, instructions: together})
	}
	return probes, nil
}

const everyProcess = 0

// try reports whether the kernel takes uprobes on some instructions of one file. No other process gets them.
func (t *tracer) try(program *ebpf.Program, together []*instruction) error {
	l, err := t.linkFile(program, together, os.Getpid())
	if err != nil {
		return err
	}
	return l.Close()
}

// linkFile makes one link, to instructions of one file, in one process or in everyProcess.
func (t *tracer) linkFile(program *ebpf.Program, together []*instruction, pid int) (link.Link, error) {
	first := together[0]
	file, err := link.OpenExecutable(first.code().File.Path)
	if err != nil {
		return nil, err
	}
	unmap, err := expose(first)
	if err != nil {
		return nil, err
	}
	defer unmap()
	single, multi := file.Uprobe, file.UprobeMulti
	if first.AtReturn {
		single, multi = file.Uretprobe, file.UretprobeMulti
	}
	if !t.kernel.multi {
		return single("", program, &link.UprobeOptions{
			Address: uint64(first.code().Offset), RefCtrOffset: uint64(first.Semaphore), Cookie: uint64(first.row), PID: pid,
		})
	}
	options := link.UprobeMultiOptions{PID: uint32(pid)}
	for _, in := range together {
		options.Addresses = append(options.Addresses, uint64(in.code().Offset))
		options.RefCtrOffsets = append(options.RefCtrOffsets, uint64(in.Semaphore))
		options.Cookies = append(options.Cookies, uint64(in.row))
	}
	return multi(nil, program, &options)
}

// linkEvent hangs a program on a perf event. cilium/ebpf can give a cookie only to those that it opened itself.
func linkEvent(program *ebpf.Program, event perf.Event, row int) (descriptor, error) {
	attr := struct {
		program, target, attachType, flags uint32
		cookie                             uint64
	}{uint32(program.FD()), uint32(event), unix.BPF_PERF_EVENT, 0, uint64(row)}
	fd, _, errno := unix.Syscall(unix.SYS_BPF, unix.BPF_LINK_CREATE, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr))
	if errno != 0 {
		return 0, os.NewSyscallError("BPF_LINK_CREATE", errno)
	}
	return descriptor(fd), nil
}

type descriptor int

func (d descriptor) Close() error { return unix.Close(int(d)) }

// expose maps the instruction's file until unmap is called. The kernel decodes an instruction only once some process
// maps it, and says nothing if it finds then that it cannot probe it.
//
// It decodes for the word size of that process and keeps the result, so a 32-bit file must not be mapped here.
func expose(in *instruction) (unmap func(), err error) {
	if in.cpu().WordSize != 8 {
		return func() {}, nil
	}
	file, err := in.code().File.Open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	// The kernel ignores MAP_DENYWRITE. Without it another trace would stop this process, as one that reads probed code, and
	// two traces could each wait for the other to continue it.
	memory, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_DENYWRITE)
	if err != nil {
		return nil, err
	}
	return func() { _ = unix.Munmap(memory) }, nil
}

// blame finds, by halves, an instruction for which a link failed with err.
func (t *tracer) blame(program *ebpf.Program, suspects []*instruction, err error) error {
	for len(suspects) > 1 {
		half := len(suspects) / 2
		if halfErr := t.try(program, suspects[:half]); halfErr != nil {
			suspects, err = suspects[:half], halfErr
		} else {
			suspects = suspects[half:]
		}
	}
	return refusal(suspects[0], err)
}

// refusal explains an error of uprobe_register, in kernel/events/uprobes.c.
func refusal(in *instruction, err error) error {
	const notSupported = unix.Errno(524) // ENOTSUPP
	var errno unix.Errno
	errors.As(err, &errno)
	cause := ""
	switch errno {
	case notSupported, unix.EOPNOTSUPP, unix.ENOEXEC:
		cause = "the kernel cannot probe that instruction; choose one beside it"
	case unix.EINVAL:
		cause = fmt.Sprintf("it is probed already with a semaphore (ref_ctr_offset) other than %v, or it is no "+
			"instruction of the file; remove the other probe first", in.Semaphore)
	case unix.EPERM, unix.EACCES:
		cause = "permission was denied; run as root"
	case unix.EIO:
		cause = "its file system does not support uprobes; copy the file to another"
	case unix.EMFILE:
		cause = "too many files are open; raise ulimit -n, or probe fewer places"
	default:
		return fmt.Errorf("cannot probe %v: %w", in, err)
	}
	return fmt.Errorf("cannot probe %v: %s", in, cause)
}
