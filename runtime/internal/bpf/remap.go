package bpf

import (
	"errors"
	"io"
	"os"
	"runtime"
	"sync"
	"unsafe"

	"github.com/cilium/ebpf"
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
}

// RemapWatcher stops any process that remaps probed code, whether or not it is traced.
type RemapWatcher struct {
	spans, ring *ebpf.Map
	hook        link.Link
	reader      *ringbuf.Reader
	done        sync.WaitGroup
}

// WatchRemaps calls handle, on a goroutine of its own, for each process that it has sent SIGSTOP. That must continue it.
func WatchRemaps(handle func(Remap)) (_ *RemapWatcher, err error) {
	k, err := findKernel()
	if err != nil {
		return nil, err
	}
	if k.memory == nil || !k.loops {
		return nil, errors.New("it needs Linux 5.17")
	}
	var made []io.Closer
	defer func() {
		if err != nil {
			err = errors.Join(err, closeAll(made))
		}
	}()
	w, page := &RemapWatcher{}, os.Getpagesize()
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
	program, err := load(ebpf.ProgramSpec{Name: "ps_remap", Type: ebpf.RawTracepoint, Instructions: compile.WatchRemaps(compile.RemapEnv{
		Tasks: k.tasks, Memory: *k.memory, CPU: map[string]*cpu.CPU{"amd64": cpu.AMD64, "arm64": cpu.ARM64}[runtime.GOARCH],
		PageSize: int32(page), Spans: w.spans, Ring: ring, UID: int32(os.Geteuid()),
	})})
	if err != nil {
		return nil, err
	}
	defer program.Close()
	if w.hook, err = link.AttachRawTracepoint(link.RawTracepointOptions{Name: "mmap_lock_start_locking", Program: program}); err != nil {
		return nil, err
	}
	w.done.Go(func() {
		for record, err := w.reader.Read(); err == nil; record, err = w.reader.Read() {
			r := (*compile.Remap)(unsafe.Pointer(&record.RawSample[0]))
			handle(Remap{int(r.PID), r.Inode, addr.Runtime(r.Start), addr.Runtime(r.End), addr.Offset(r.Offset)})
		}
	})
	return w, nil
}

// Watch says between which offsets a file has breakpoints, in place of what was said before.
func (w *RemapWatcher) Watch(inode uint64, first, last addr.Offset) error {
	return w.spans.Put(inode, compile.Span{First: uint64(first), Last: uint64(last)})
}

// Close returns once each process that was stopped has been handled.
func (w *RemapWatcher) Close() error {
	err := errors.Join(w.hook.Close(), w.reader.Flush())
	w.done.Wait()
	return errors.Join(err, w.reader.Close(), w.ring.Close(), w.spans.Close())
}
