package bpf

import (
	"errors"
	"io"
	"maps"
	"os"
	"runtime"
	"slices"
	"sync"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/ringbuf"

	"probescript/internal/arch"
	"probescript/internal/priority"
	"probescript/runtime/internal/backend/bpf/compile"
)

const (
	// maxWatchedFiles bounds the inode numbers of a RemapWatcher.
	maxWatchedFiles = 4096
	remapRingSize   = 256 << 10
	trapRingSize    = 64 << 10
)

// RemapWatcher reports what any process with uprobes does to probed code, whether or not it is traced.
type RemapWatcher struct {
	spans, inode, state, trapping *ebpf.Map
	unanswered                    Waiting[compile.Remap]
	findInode                     *ebpf.Program
	traps                         [2]*ringbuf.Reader
	reader                        *ringbuf.Reader
	trapServer                    sync.WaitGroup
	// takenTraps has the records that only one reader of traps has seen.
	takenTraps sync.Map
	// hooks are closed first, and then the rest.
	hooks, rest []io.Closer
	// synced gets a value for each flush of the reader, when all before that is handled. It is closed with the reader.
	synced chan struct{}

	// These belong to its goroutine.
	waiting   []compile.Remap
	flushed   bool
	overflows uint64
}

// WatchRemaps calls handle, on a goroutine of its own, for each Remap. If that Stops, handle must continue the process. One
// call may change several ranges, so once the process has stopped, more returns the others of its own.
//
// Traps go to rescue, on either of two more goroutines. It reports whether the trap has gone. The thread waits for that, but only for a second or so.
func WatchRemaps(handle func(first compile.Remap, more func() []compile.Remap), rescue func(compile.Remap) bool) (*RemapWatcher, error) {
	k, err := findKernel()
	if err != nil {
		return nil, err
	}
	if k.memory == nil {
		return nil, errors.New("it needs Linux 6.1")
	}
	w := &RemapWatcher{synced: make(chan struct{})}
	if err := w.open(k); err != nil {
		return nil, errors.Join(err, closeAll(w.hooks), closeAll(w.rest))
	}
	go w.serve(handle)
	for i := range w.traps {
		w.trapServer.Go(func() { w.serveTraps(i, rescue) })
	}
	return w, nil
}

func (w *RemapWatcher) open(k kernel) (err error) {
	var ring *ebpf.Map
	var trapRings [2]*ebpf.Map
	for made, spec := range map[**ebpf.Map]ebpf.MapSpec{
		&w.spans:           {Name: "ps_spans", Type: ebpf.Hash, KeySize: 8, ValueSize: uint32(unsafe.Sizeof(compile.Span{})), MaxEntries: maxWatchedFiles},
		&w.inode:           {Name: "ps_inode", Type: ebpf.Array, KeySize: 4, ValueSize: 8, MaxEntries: 1},
		&w.state:           {Name: "ps_remap_state", Type: ebpf.Array, KeySize: 4, ValueSize: uint32(unsafe.Sizeof(compile.RemapState{})), MaxEntries: 1},
		&w.trapping:        {Name: "ps_trapping", Type: ebpf.Array, KeySize: 4, ValueSize: uint32(unsafe.Sizeof(compile.Trapping{})), MaxEntries: 1},
		&w.unanswered.hash: {Name: "ps_unanswered", Type: ebpf.Hash, KeySize: uint32(unsafe.Sizeof(compile.Remap{})), ValueSize: 1, MaxEntries: compile.MaxWaiting},
		&ring:              {Name: "ps_remaps", Type: ebpf.RingBuf, MaxEntries: remapRingSize},
		&trapRings[0]:      {Name: "ps_traps", Type: ebpf.RingBuf, MaxEntries: trapRingSize},
		&trapRings[1]:      {Name: "ps_traps", Type: ebpf.RingBuf, MaxEntries: trapRingSize},
	} {
		if *made, err = ebpf.NewMap(&spec); err != nil {
			return err
		}
		w.rest = append(w.rest, *made)
	}
	if w.reader, err = ringbuf.NewReader(ring); err != nil {
		return err
	}
	w.rest = append(w.rest, w.reader)
	for i, trapRing := range trapRings {
		if w.traps[i], err = ringbuf.NewReader(trapRing); err != nil {
			return err
		}
		w.rest = append(w.rest, w.traps[i])
	}
	programs := compile.RemapHooks(compile.RemapEnv{
		Tasks: k.tasks, Memory: *k.memory, CPU: map[string]*arch.CPU{"amd64": arch.AMD64, "arm64": arch.ARM64}[runtime.GOARCH],
		PageSize: int32(os.Getpagesize()), Spans: w.spans, Ring: ring, TrapRings: trapRings, Unanswered: w.unanswered.hash, State: w.state,
		Trapping: w.trapping, UID: int32(os.Geteuid()), Self: int32(os.Getpid()),
	})
	// The verifier takes some milliseconds for each.
	tracepoints := slices.Collect(maps.Keys(programs))
	hooks, errs := make([]link.Link, len(tracepoints)), make([]error, len(tracepoints))
	var loaders sync.WaitGroup
	for i, name := range tracepoints {
		loaders.Go(func() { hooks[i], errs[i] = hookRaw(name, "ps_remap", programs[name]) })
	}
	if w.findInode, err = load(ebpf.ProgramSpec{Type: ebpf.RawTracepoint, Instructions: compile.MappedInode(*k.memory, w.inode)}); err == nil {
		w.rest = append(w.rest, w.findInode)
		_, err = w.InodeAt(unsafe.Pointer(&structs)) // initialized data, which comes from this program's file
	}
	loaders.Wait()
	for i, hook := range hooks {
		if err = errors.Join(err, errs[i]); errs[i] == nil {
			w.hooks = append(w.hooks, hook)
		}
	}
	return err
}

// InodeAt returns the number by which the watcher knows a file that this process has mapped. On overlayfs that is the number of
// the file underneath, which stat does not give.
func (w *RemapWatcher) InodeAt(mapped unsafe.Pointer) (inode uint64, err error) {
	for range 3 { // another thread may be changing the mappings
		if _, err := w.findInode.Run(&ebpf.RunOptions{Context: uint64(uintptr(mapped))}); err != nil {
			return 0, err
		}
		if err := w.inode.Lookup(uint32(0), &inode); err != nil || inode != 0 {
			return inode, err
		}
	}
	return 0, errors.New("this kernel keeps its mappings in a way that is not known")
}

func (w *RemapWatcher) serve(handle func(compile.Remap, func() []compile.Remap)) {
	defer close(w.synced)
	for w.read() {
		for len(w.waiting) > 0 {
			first := w.waiting[0]
			w.waiting = w.waiting[1:]
			var others []compile.Remap
			handle(first, func() []compile.Remap {
				others = w.takeAll(first.PID)
				return others
			})
			for _, r := range append(others, first) {
				if r.Stops != 0 {
					w.unanswered.Remove(r)
				}
			}
		}
		if w.flushed {
			var state compile.RemapState
			if w.state.Lookup(uint32(0), unsafe.Pointer(&state)) == nil && state.Overflowed != w.overflows {
				w.overflows = state.Overflowed
				handle(compile.Remap{Act: compile.Overflows, PID: compile.UnknownProcess}, nil)
			}
			w.flushed = false
			w.synced <- struct{}{}
		}
	}
}

// serveTraps reads one of the rings, until the first flush. Each has its own CPU, since a thread that waits keeps one.
func (w *RemapWatcher) serveTraps(ring int, rescue func(compile.Remap) bool) {
	defer priority.Realtime(ring)()
	if ring == 0 {
		if enlist, err := load(ebpf.ProgramSpec{Type: ebpf.RawTracepoint, Instructions: compile.TrapReader(w.state)}); err == nil {
			_, _ = enlist.Run(&ebpf.RunOptions{}) // or else a thread on this CPU spins for longer
			_ = enlist.Close()
		}
	}
	var trapping compile.Trapping
	for record, err := w.traps[ring].Read(); err == nil; record, err = w.traps[ring].Read() {
		trap := *(*compile.Remap)(unsafe.Pointer(&record.RawSample[0]))
		// The reader that comes second may lose its CPU to the thread's next spin, so it must not hold up the other by then.
		if _, taken := w.takenTraps.LoadOrStore(trap, nil); taken {
			w.takenTraps.Delete(trap)
			continue
		}
		mark := trap.Inode
		if rescue(trap) {
			mark = 0
		}
		trapping[uint8(trap.PID)] = mark
		_ = w.trapping.Put(uint32(0), &trapping) // it cannot fail for an array
		w.unanswered.Remove(trap)
	}
}

// Unanswered returns the Remaps for which a process is waiting. The watcher owns them.
func (w *RemapWatcher) Unanswered() Waiting[compile.Remap] { return w.unanswered }

// read waits for one more record, or for a flush. It is false once the reader is closed.
func (w *RemapWatcher) read() bool {
	record, err := w.reader.Read()
	if err != nil {
		flushed := errors.Is(err, ringbuf.ErrFlushed)
		w.flushed = w.flushed || flushed
		return flushed
	}
	w.waiting = append(w.waiting, *(*compile.Remap)(unsafe.Pointer(&record.RawSample[0])))
	return true
}

// takeAll returns the records of a process that have come so far.
func (w *RemapWatcher) takeAll(pid int32) (own []compile.Remap) {
	for w.reader.AvailableBytes() > 0 && w.read() {
		continue
	}
	w.waiting = slices.DeleteFunc(w.waiting, func(r compile.Remap) bool {
		if r.PID == pid {
			own = append(own, r)
		}
		return r.PID == pid
	})
	return own
}

// Watch says where a file has breakpoints, in place of what was said before.
func (w *RemapWatcher) Watch(inode uint64, span compile.Span) error { return w.spans.Put(inode, span) }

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
	err := errors.Join(closeAll(w.hooks), w.Sync())
	if errors.Join(w.traps[0].Flush(), w.traps[1].Flush()) == nil {
		w.trapServer.Wait()
	}
	return errors.Join(err, closeAll(w.rest))
}
