package tracer

import (
	"encoding/binary"
	"unsafe"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
)

// There are two ways to reach a tracee's memory. process_vm_readv and process_vm_writev obey page protections, but they
// wait for a page that a userfaultfd is to supply, and the thread that would supply it waits for the tracer.
// /proc/PID/mem fails on such a page (handle_userfault in fs/userfaultfd.c), but ignores protections. So once any
// tracee uses userfaultfd, the tracer uses /proc/PID/mem and checks the protections itself.

// uffdioRegister is the ioctl UFFDIO_REGISTER.
const uffdioRegister = 0xc020aa00

// copy reads or writes memory with the thread's own rights, and returns the number of bytes.
func (th *thread) copy(at uint64, p []byte, writes bool) int {
	if len(p) == 0 {
		return 0
	}
	call, direct := uintptr(unix.SYS_PROCESS_VM_READV), unix.Pread
	if writes {
		call, direct = unix.SYS_PROCESS_VM_WRITEV, unix.Pwrite
	}
	if !*th.space.usesUserfaultfd {
		local, remote := unix.Iovec{Base: &p[0]}, unix.RemoteIovec{Base: uintptr(at), Len: len(p)}
		local.SetLen(len(p))
		n, _, errno := unix.Syscall6(call, uintptr(th.tid), uintptr(unsafe.Pointer(&local)), 1, uintptr(unsafe.Pointer(&remote)), 1, 0)
		if errno != unix.EPERM && errno != unix.ENOSYS { // EPERM means that the process is not dumpable.
			return max(int(n), 0)
		}
	}
	n, _ := direct(int(th.space.mem.Fd()), p[:th.space.accessible(at, len(p), writes)], int64(at))
	return max(n, 0)
}

// accessible returns how many bytes from an address come before a region that forbids the access.
func (s *addressSpace) accessible(at uint64, size int, writes bool) int {
	if s.protections == nil {
		s.protections = s.readMaps()
	}
	for _, r := range s.protections.from(at) {
		if r.Start >= addr.Runtime(at)+addr.Runtime(size) {
			break
		}
		if !r.Readable || writes && !r.Writable {
			return int(max(uint64(r.Start), at) - at)
		}
	}
	return size
}

func (th *thread) read(at uint64, p []byte) int { return th.copy(at, p, false) }

// Load implements step.Machine.
func (th *thread) Load(at uint64, p []byte) bool { return th.read(at, p) == len(p) }

// Store implements step.Machine.
func (th *thread) Store(at uint64, p []byte) bool { return th.copy(at, p, true) == len(p) }

// overwrite is like Store, but also writes to read-only memory.
func (th *thread) overwrite(at uint64, p []byte) bool { return th.Store(at, p) || th.space.poke(at, p) }

// integer reads an unsigned integer of up to 8 bytes from a thread's memory. It returns 0 if that fails.
func (th *thread) integer(at uint64, size int) uint64 {
	var word [8]byte
	th.read(at, word[:size])
	return integerOf(word[:])
}

func integerOf(p []byte) uint64 {
	var word [8]byte
	copy(word[:], p)
	return binary.LittleEndian.Uint64(word[:])
}

// words encodes integers in little-endian order, each in size bytes.
func words(size int, values ...uint64) (p []byte) {
	for _, value := range values {
		p = binary.LittleEndian.AppendUint64(p, value)[:len(p)+size]
	}
	return p
}
