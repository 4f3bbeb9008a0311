package bpf

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"probescript/internal/fdpath"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/backend/bpf/compile"
	"probescript/runtime/internal/filewatch"
)

const (
	// maxAttempts bounds the requests for one file. One fails if its process's mappings are not known.
	maxAttempts = 8
	// tick is more than the step of a file's ctime. A file that changed within the last one may change again, and keep it.
	tick = 20 * time.Millisecond
	// maxUnaskedRows is the number of rows past which a table is only made when a program asks for it.
	maxUnaskedRows = compile.MaxRows / 8
	// manyRows is the size of a table whose making leaves tens of megabytes of garbage.
	manyRows = 1 << 18
)

// unwindTables gives the kernel the tables that programs ask for, on a goroutine of its own.
type unwindTables struct {
	compile.Unwinding
	findFile backend.FileFinder
	read     plan.TableReader
	ring     *ring
	explain  func(string)

	chains chains

	identify *ebpf.Program
	identity *ebpf.Map

	requests chan tableRequest
	closing  chan struct{}
	server   sync.WaitGroup

	// These belong to that goroutine.
	attempts map[uint64]int
	chunks   uint32
}

type tableRequest struct {
	compile.TableRequest
	pid  int
	time uint64
}

// AllowUnwinding implements backend.Unwinder.
func (t *tracer) AllowUnwinding(find backend.FileFinder, likely []string) {
	t.ring.findFile, t.likely = find, likely
}

// unwindingFor returns the compile.Env.Unwinding for a bundle. It is nil if that has no stack to unwind, or if this kernel cannot.
func (t *tracer) unwindingFor(b bundle) *compile.Unwinding {
	var read plan.TableReader
	for _, alike := range b {
		for _, p := range alike[0].Points {
			if p.UserCode() != nil && compile.Unwinds(p.Plan) {
				read = p.UserCode().ReadTable
			}
		}
	}
	if t.ring.findFile == nil || read == nil {
		return nil
	}
	if t.ring.tables.Load() == nil {
		u, err := t.newUnwindTables(read)
		if err != nil {
			t.giveUpUnwinding(err)
			return nil
		}
		t.ring.tables.Store(u)
	}
	return &t.ring.tables.Load().Unwinding
}

// giveUpUnwinding has later programs copy their stacks.
func (t *tracer) giveUpUnwinding(cause error) {
	t.ring.findFile = nil
	t.explain("stacks are copied at each hit, since the kernel cannot unwind them: " + cause.Error())
}

func (t *tracer) newUnwindTables(read plan.TableReader) (_ *unwindTables, err error) {
	if !t.kernel.loops || !t.kernel.allocator || t.kernel.files == nil {
		return nil, errors.New("that needs Linux 6.1")
	}
	u := &unwindTables{
		Unwinding: compile.Unwinding{Files: *t.kernel.files, PageSize: int32(os.Getpagesize())},
		findFile:  t.ring.findFile, read: read, ring: t.ring, explain: t.explain,
		requests: make(chan tableRequest, compile.MaxFiles), closing: make(chan struct{}), attempts: map[uint64]int{},
	}
	identity := compile.MapSpec{
		Name: "ps_fingerprint", Type: ebpf.Array, KeySize: 4, ValueSize: uint32(unsafe.Sizeof(compile.FingerprintResult{})), MaxEntries: 1,
	}
	for made, spec := range map[**ebpf.Map]compile.MapSpec{
		&u.Tables: compile.Tables, &u.Chunks: compile.Chunks, &u.Asked: compile.Asked, &u.Rules: compile.Rules, &u.Recent: compile.Recent,
		&u.identity: identity,
	} {
		if *made, err = t.sharedMap(spec); err != nil {
			return nil, err
		}
	}
	if u.identify, err = load(ebpf.ProgramSpec{Type: ebpf.RawTracepoint, Instructions: compile.Fingerprint(u.Files, u.identity)}); err != nil {
		return nil, err
	}
	u.addUnasked(t.likely)
	u.server.Go(u.serve)
	return u, nil
}

// addUnasked makes the tables of the first few files. Otherwise a busy process would fill the ring with copies meanwhile.
func (u *unwindTables) addUnasked(paths []string) {
	tried := map[uint64]bool{}
	for _, path := range paths {
		if u.chunks*compile.ChunkRows >= maxUnaskedRows {
			return
		}
		// What fails is tried again, and explained, if a program asks for it.
		_ = u.add(path, path, func(fingerprint uint64) bool {
			isNew := !tried[fingerprint]
			tried[fingerprint] = true
			return isNew
		})
	}
}

// take is given each notice in the ring. It does not block: there is at most one request for each entry of Asked.
func (u *unwindTables) take(h *compile.Header, data []byte) {
	if h.Point == compile.DescribesKey {
		u.chains.add(h.PID, data)
		return
	}
	u.requests <- tableRequest{*(*compile.TableRequest)(unsafe.Pointer(&data[0])), int(h.PID), h.Time}
}

func (u *unwindTables) serve() {
	for {
		select {
		case <-u.closing:
			return
		case r := <-u.requests:
			u.ring.rationing(func() { u.answer(r) })
		}
	}
}

var errOtherFile = errors.New("it has changed, or is not known")

// answer gives the kernel a table, or lets programs ask again, or explains why there will be none.
func (u *unwindTables) answer(r tableRequest) {
	path, name := u.findFile(r.pid, r.At, r.time)
	err := u.add(path, name, func(fingerprint uint64) bool { return fingerprint == r.Fingerprint })
	if u.attempts[r.Fingerprint]++; errors.Is(err, errOtherFile) && u.attempts[r.Fingerprint] < maxAttempts {
		err = u.Asked.Delete(r.Fingerprint)
	}
	if err != nil {
		u.explain(fmt.Sprintf("stacks that lead through %s are copied at each hit: %v", cmp.Or(name, fmt.Sprint("the file at ", r.At)), err))
	}
}

// add makes the table of a file, if that has a wanted fingerprint from before it is read until after.
func (u *unwindTables) add(path, name string, wanted func(fingerprint uint64) bool) error {
	file, err := filewatch.Open(path)
	if err != nil {
		return errOtherFile
	}
	defer file.Close()
	if age := time.Since(filewatch.ChangeTime(file)); age.Abs() < tick {
		time.Sleep(tick - age)
	}
	fingerprint, ok := u.fingerprint(file)
	if !ok || !wanted(fingerprint) {
		return errOtherFile
	}
	rows, err := u.read(fdpath.Of(file), name)
	if len(rows) >= manyRows {
		defer func() { go debug.FreeOSMemory() }() // a trace that runs in the kernel makes no garbage, so the next collection is minutes away
	}
	if after, ok := u.fingerprint(file); !ok || after != fingerprint {
		return errOtherFile
	}
	if err != nil {
		return err
	}
	return u.store(fingerprint, rows)
}

// fingerprint maps a file, and has the kernel look at that as a program would. On overlayfs stat gives other numbers.
func (u *unwindTables) fingerprint(file *os.File) (uint64, bool) {
	page, err := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return 0, false
	}
	defer func() { _ = unix.Munmap(page) }()
	for range 100 {
		var result compile.FingerprintResult
		if u.identity.Put(uint32(0), &result) != nil {
			return 0, false
		}
		if _, err := u.identify.Run(&ebpf.RunOptions{Context: uint64(uintptr(unsafe.Pointer(&page[0])))}); err != nil {
			return 0, false
		}
		if u.identity.Lookup(uint32(0), &result) == nil && result.Length != 0 {
			return result.Fingerprint, true
		}
		time.Sleep(time.Millisecond) // another thread is changing the mappings
	}
	return 0, false
}

func (u *unwindTables) store(fingerprint uint64, rows []plan.UnwindRow) error {
	if len(rows) == 0 {
		return errors.New("it has no unwind table")
	}
	table := compile.Table{First: u.chunks * compile.ChunkRows, Rows: uint32(len(rows))}
	if len(rows) > compile.MaxRows-int(table.First) {
		return fmt.Errorf("the kernel's unwind tables have room for %d rows in all", compile.MaxRows)
	}
	for some := range slices.Chunk(rows, compile.ChunkRows) {
		var chunk [compile.ChunkRows]plan.UnwindRow
		copy(chunk[:], some)
		if err := u.Chunks.Put(u.chunks, unsafe.Pointer(&chunk)); err != nil {
			return err
		}
		u.chunks++
	}
	return u.Tables.Put(fingerprint, table)
}

// close waits for the table that is being made.
func (u *unwindTables) close() error {
	close(u.closing)
	u.server.Wait()
	return u.identify.Close()
}

// findFiles returns nil if the kernel's structs are not as expected.
func findFiles(b skimmed) *compile.Files {
	var missing error
	offset := b.offsets(&missing)
	area := func(member string) int32 { return offset("vm_area_struct", member) }
	inode := func(member string) int32 { return offset("inode", member) }
	f := compile.Files{
		Start: area("vm_start"), End: area("vm_end"), PageOffset: area("vm_pgoff"), File: area("vm_file"), Inode: offset("file", "f_inode"),
		Superblock: inode("i_sb"), Number: inode("i_ino"), Size: inode("i_size"),
	}
	// The ctime is a struct timespec64, which Linux 6.6 renamed and 6.11 took apart.
	whole, isWhole := b.member(b.structs["inode"], "i_ctime")
	if !isWhole {
		whole, isWhole = b.member(b.structs["inode"], "__i_ctime")
	}
	if isWhole {
		f.ChangedSeconds, f.ChangedNanoseconds = int32(whole), int32(whole)+8
	} else {
		f.ChangedSeconds, f.ChangedNanoseconds = inode("i_ctime_sec"), inode("i_ctime_nsec")
	}
	if missing != nil {
		return nil
	}
	changes := compile.Changes{
		Space: offset("task_struct", "mm"), Execs: offset("task_struct", "self_exec_id"), Writes: offset("mm_struct", "mm_lock_seq"),
	}
	if missing == nil {
		f.Changes = &changes
	}
	return &f
}
