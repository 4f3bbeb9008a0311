package bpf

import (
	"errors"
	"io"
	"os"
	"runtime"
	"slices"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/ringbuf"

	"probescript/internal/addr"
	"probescript/internal/cpu"
	"probescript/runtime/internal/bpf/compile"
)

// maxWatchedFiles bounds the files of a RemapWatcher.
const maxWatchedFiles = 1024

// Remap is some code of a file, with breakpoints, that a process has mapped something over, moved or unmapped.
type Remap struct {
	PID        int
	Inode      uint64
	Start, End addr.Runtime
	// Offset is that of Start.
	Offset addr.Offset
	// Discards says that it has only dropped its copy of the code, and with that the breakpoints. It is not stopped for that.
	Discards bool
}

// RemapWatcher stops any process with uprobes that remaps probed code, whether or not it is traced.
type RemapWatcher struct {
	spans, ring *ebpf.Map
	hooks       []io.Closer
	reader      *ringbuf.Reader
	// synced gets a value for each flush of the reader, when all before that is handled. It is closed with the reader.
	synced chan struct{}
	moved  func(pid int, at uint64)

	// These belong to its goroutine.
	waiting []Remap
	flushed bool
}

// WatchRemaps calls handle, on a goroutine of its own, for each Remap. That must continue the process, unless it Discards.
// One call may change several ranges, so once the process has stopped, more returns the others of its own.
// It calls moved there when a process with uprobes has begun an mremap of any code, at a time on the clock of perf.Now.
func WatchRemaps(handle func(first Remap, more func() []Remap), moved func(pid int, at uint64)) (_ *RemapWatcher, err error) {
	k, err := findKernel()
	if err != nil {
		return nil, err
	}
	if k.memory == nil {
		return nil, errors.New("it needs Linux 6.1")
	}
	if err := checkMappings(*k.memory); err != nil {
		return nil, err
	}
	var made []io.Closer
	defer func() {
		if err != nil {
			err = errors.Join(err, closeAll(made))
		}
	}()
	w, page := &RemapWatcher{synced: make(chan struct{}), moved: moved}, os.Getpagesize()
	if w.spans, err = ebpf.NewMap(&ebpf.MapSpec{
		Name: "ps_spans", Type: ebpf.Hash, KeySize: 8, ValueSize: uint32(unsafe.Sizeof(compile.Span{})), MaxEntries: maxWatchedFiles,
	}); err != nil {
		return nil, err
	}
	made = append(made, w.spans)
	ring, err := ebpf.NewMap(&ebpf.MapSpec{Name: "ps_remaps", Type: ebpf.RingBuf, MaxEntries: uint32(16 * page)})
	if err != nil {
		return nil, err
	}
	w.ring, made = ring, append(made, ring)
	if w.reader, err = ringbuf.NewReader(ring); err != nil {
		return nil, err
	}
	made = append(made, w.reader)
	env := compile.RemapEnv{
		Tasks: k.tasks, Memory: *k.memory, CPU: map[string]*cpu.CPU{"amd64": cpu.AMD64, "arm64": cpu.ARM64}[runtime.GOARCH],
		PageSize: int32(page), Spans: w.spans, Ring: ring, UID: int32(os.Geteuid()),
	}
	for tracepoint, insns := range map[string]asm.Instructions{
		"mmap_lock_acquire_returned": compile.WatchRemaps(env), "rss_stat": compile.WatchDiscards(env),
	} {
		program, err := load(ebpf.ProgramSpec{Name: "ps_remap", Type: ebpf.RawTracepoint, Instructions: insns})
		if err != nil {
			return nil, err
		}
		defer program.Close()
		hook, err := link.AttachRawTracepoint(link.RawTracepointOptions{Name: tracepoint, Program: program})
		if err != nil {
			return nil, err
		}
		w.hooks, made = append(w.hooks, hook), append(made, hook)
	}
	go w.serve(handle)
	return w, nil
}

// checkMappings fails if programs cannot find a mapping of this process.
func checkMappings(m compile.Memory) error {
	program, err := load(ebpf.ProgramSpec{Type: ebpf.RawTracepoint, Instructions: compile.IsMapped(m, uint64(uintptr(unsafe.Pointer(&structs))))})
	if err != nil {
		return err
	}
	defer program.Close()
	for range 3 { // another thread may be changing the tree
		if found, err := program.Run(&ebpf.RunOptions{}); found == 1 || err != nil {
			return err
		}
	}
	return errors.New("this kernel keeps its mappings in a way that is not known")
}

func (w *RemapWatcher) serve(handle func(Remap, func() []Remap)) {
	defer close(w.synced)
	for w.read() {
		for len(w.waiting) > 0 {
			first := w.waiting[0]
			w.waiting = w.waiting[1:]
			handle(first, func() []Remap { return w.takeAll(first.PID) })
		}
		if w.flushed {
			w.flushed = false
			w.synced <- struct{}{}
		}
	}
}

// read waits for one more record, or for a flush. It is false once the reader is closed.
func (w *RemapWatcher) read() bool {
	record, err := w.reader.Read()
	if err != nil {
		flushed := errors.Is(err, ringbuf.ErrFlushed)
		w.flushed = w.flushed || flushed
		return flushed
	}
	if r := (*compile.Remap)(unsafe.Pointer(&record.RawSample[0])); r.MovedAt != 0 {
		w.moved(int(r.PID), r.MovedAt)
	} else {
		w.waiting = append(w.waiting, Remap{int(r.PID), r.Inode, addr.Runtime(r.Start), addr.Runtime(r.End), addr.Offset(r.Offset), r.Discards != 0})
	}
	return true
}

// takeAll returns the records of a process that have come so far.
func (w *RemapWatcher) takeAll(pid int) (own []Remap) {
	for w.reader.AvailableBytes() > 0 && w.read() {
		continue
	}
	w.waiting = slices.DeleteFunc(w.waiting, func(r Remap) bool {
		if r.PID == pid {
			own = append(own, r)
		}
		return r.PID == pid
	})
	return own
}

// Watch says between which offsets a file has breakpoints, in place of what was said before.
func (w *RemapWatcher) Watch(inode uint64, first, last addr.Offset) error {
	return w.spans.Put(inode, compile.Span{First: uint64(first), Last: uint64(last)})
}

// Sync returns once each Remap so far has been handled.
func (w *RemapWatcher) Sync() error {
	err := w.reader.Flush()
	if err == nil {
		<-w.synced
	}
	return err
}

// Close returns once each process that was stopped has been handled.
func (w *RemapWatcher) Close() error {
	return errors.Join(closeAll(w.hooks), w.Sync(), w.reader.Close(), w.ring.Close(), w.spans.Close())
}
