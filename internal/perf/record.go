package perf

import (
	"bytes"
	"encoding/binary"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
)

// Kind says what a record reports.
type Kind uint8

// The kinds, with the fields of [Record] that each sets.
const (
	Sample Kind = iota + 1 // a tracepoint was hit: Sampler, Raw, Stack, Callers
	Fork                   // thread TID began: Parent, which equals PID unless it began a process too; ParentTID
	Exit                   // thread TID ended, or is about to Exec a program that raises its privileges
	Exec                   // the process began a new program, whose Mmap records follow: Comm
	Rename                 // thread TID took a new name: Comm
	Mmap                   // executable memory was mapped: Mapping
	Lost                   // records of forks, exits, execs or mappings may be missing from Time to Until
)

// Record is one report from the kernel. Ids are those of the reader's PID namespace, and 0 for a task outside it.
type Record struct {
	Kind     Kind
	PID, TID int32
	CPU      uint32
	// Time is on the clock of [Now].
	Time uint64
	// AfterGap says that some ring was full, or nearly, so that records just before this one may be missing.
	AfterGap bool

	Parent, ParentTID int32
	Comm              string
	Mapping           Mapping
	Until             uint64

	Sampler *Sampler
	// Raw is the tracepoint's entry, and Stack the bytes from the user stack pointer up. Both lie in the ring.
	Raw, Stack []byte
	// Callers is the kernel's stack: addresses of 8 bytes, innermost first. It lies in the ring.
	Callers []byte
}

// Mapping is a range of executable memory.
type Mapping struct {
	Start, End addr.Runtime
	Offset     addr.Offset
	// Device is as [unix.Mkdev] makes it. It and Inode are 0 for memory without a file.
	Device, Inode uint64
	// Path is as the process sees it, or a name such as "[vdso]" or "//anon".
	Path string
}

// identity is what every event puts in its records. A sample starts with it, as id, pid and tid, time, cpu; any
// other record ends with it, as pid and tid, time, cpu, id.
const (
	identity     = unix.PERF_SAMPLE_IDENTIFIER | unix.PERF_SAMPLE_TID | unix.PERF_SAMPLE_TIME | unix.PERF_SAMPLE_CPU
	identitySize = 32
	headerSize   = 8
)

var host = binary.NativeEndian

// frame is a record as it lies in a ring, from its header on.
type frame []byte

func (f frame) kind() uint32 { return host.Uint32(f) }
func (f frame) misc() uint16 { return host.Uint16(f[4:]) }

// who returns the part of the frame that holds the pid, tid, time and cpu.
func (f frame) who() []byte {
	if f.kind() == unix.PERF_RECORD_SAMPLE {
		return f[headerSize+8:]
	}
	return f[len(f)-identitySize:]
}

func (f frame) time() uint64 { return host.Uint64(f.who()[8:]) }

// decode fills r, and leaves its Kind 0 if the frame is of no interest.
func (f frame) decode(r *Record, samplers map[uint64]*Sampler) {
	who, body := f.who(), f[headerSize:]
	*r = Record{PID: int32At(who, 0), TID: int32At(who, 4), Time: f.time(), CPU: host.Uint32(who[16:])}
	switch f.kind() {
	case unix.PERF_RECORD_SAMPLE:
		if s := samplers[host.Uint64(body)]; s != nil {
			r.Kind, r.Sampler = Sample, s
			s.split(body[identitySize:], r)
		}
	case unix.PERF_RECORD_FORK:
		r.Kind, r.PID, r.Parent, r.TID = Fork, int32At(body, 0), int32At(body, 4), int32At(body, 8)
		r.ParentTID = int32At(body, 12)
	case unix.PERF_RECORD_EXIT:
		r.Kind, r.PID, r.TID = Exit, int32At(body, 0), int32At(body, 8)
	case unix.PERF_RECORD_COMM:
		r.Kind, r.PID, r.TID, r.Comm = Rename, int32At(body, 0), int32At(body, 4), cString(body[8:])
		if f.misc()&unix.PERF_RECORD_MISC_COMM_EXEC != 0 {
			r.Kind = Exec
		}
	case unix.PERF_RECORD_MMAP2:
		start := addr.Runtime(host.Uint64(body[8:]))
		r.Kind, r.Mapping = Mmap, Mapping{
			Start:  start,
			End:    start + addr.Runtime(host.Uint64(body[16:])),
			Offset: addr.Offset(host.Uint64(body[24:])),
			Device: unix.Mkdev(host.Uint32(body[32:]), host.Uint32(body[36:])),
			Inode:  host.Uint64(body[40:]),
			Path:   cString(body[64:]),
		}
	case unix.PERF_RECORD_LOST:
		// This comes too late to tell of a gap: only with the next record on the same CPU.
		if s := samplers[host.Uint64(body)]; s != nil && !s.countsLost {
			s.lost += host.Uint64(body[8:])
		}
	}
}

func int32At(b []byte, at int) int32 { return int32(host.Uint32(b[at:])) }

func cString(b []byte) string {
	text, _, _ := bytes.Cut(b, []byte{0})
	return string(text)
}
