package tracer

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
	"probescript/internal/cpu"
	"probescript/runtime/internal/procfs"
	"probescript/runtime/internal/ptrace/step"
)

// A dynamic loader calls _dl_debug_state when it begins to add or remove libraries and again when it has finished,
// and _r_debug.r_state says which (<link.h>). In between, the thread stops at each system call. So a library has its
// breakpoints as soon as it is mapped, before even its IFUNC resolvers run, and other system calls cost nothing.

// loader is what is known of a file that loads libraries.
type loader struct {
	// hook is where _dl_debug_state lies, or 0.
	hook addr.Offset
	// toState is the distance from there to r_state, or 0.
	toState uint64
}

// findLoader looks at the interpreter of a new space, or at the program if it has none.
func (t *tracer) findLoader(s *space, tid int) {
	base, entry := auxiliary(tid)
	inside := base
	if base == 0 {
		inside = entry
	}
	i := slices.IndexFunc(s.regions, func(r procfs.Region) bool { return r.Contains(inside) })
	if i < 0 {
		return
	}
	r := s.regions[i]
	if _, known := t.loaders[r.File]; !known {
		t.loaders[r.File] = t.readLoader(fmt.Sprintf("/proc/%d/root%s", tid, r.Name), r.File)
	}
	s.loader, s.blind = r.File, base != 0 && t.loaders[r.File].hook == 0
}

// auxiliary returns AT_BASE and AT_ENTRY of a process (getauxval(3)).
func auxiliary(tid int) (base, entry addr.Runtime) {
	const atBase, atEntry = 7, 9
	vector, _ := os.ReadFile(fmt.Sprintf("/proc/%d/auxv", tid))
	// The first key is a small number, and its value is not 0.
	size := 4
	if len(vector) >= 8 && binary.LittleEndian.Uint32(vector[4:]) == 0 {
		size = 8
	}
	for ; len(vector) >= 2*size; vector = vector[2*size:] {
		var value [8]byte
		copy(value[:], vector[size:2*size])
		switch binary.LittleEndian.Uint32(vector) {
		case atBase:
			base = addr.Runtime(binary.LittleEndian.Uint64(value[:]))
		case atEntry:
			entry = addr.Runtime(binary.LittleEndian.Uint64(value[:]))
		}
	}
	return base, entry
}

func (t *tracer) readLoader(path string, id procfs.FileID) (l loader) {
	opened, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return l
	}
	defer opened.Close()
	if info, err := opened.Stat(); err != nil || info.Sys().(*syscall.Stat_t).Ino != id.Inode {
		return l
	}
	file, err := elf.NewFile(opened)
	if err != nil {
		return l
	}
	dynamic, _ := file.DynamicSymbols()
	symbols, _ := file.Symbols()
	values := map[string]uint64{}
	for _, s := range slices.Concat(dynamic, symbols) {
		if s.Name == "_dl_debug_state" || s.Name == "_r_debug" {
			values[s.Name] = s.Value
		}
	}
	c, err := cpu.ByELF(file.Machine, file.Class, file.Data)
	if err != nil {
		return l
	}
	set, hook := step.At(c, values["_dl_debug_state"])
	for _, p := range file.Progs {
		if hook == 0 || p.Type != elf.PT_LOAD || hook-p.Vaddr >= p.Filesz {
			continue
		}
		offset := hook - p.Vaddr + p.Off
		if code, err := set.Check(opened, int64(offset)); err == nil {
			l.hook = addr.Offset(offset)
			t.noteOriginal(id, l.hook, Original{set, code})
		}
	}
	if debug := values["_r_debug"]; debug != 0 {
		l.toState = debug + 3*uint64(c.WordSize) - hook
	}
	return l
}

func (t *tracer) isHook(s *space, b *breakpoint) bool {
	return !t.leaving && b.file == s.loader && b.offset == t.loaders[b.file].hook
}

// announced handles a call of _dl_debug_state, which lies at an address.
func (t *tracer) announced(th *thread, at uint64) {
	const consistent = 0 // RT_CONSISTENT
	toState := t.loaders[th.space.loader].toState
	th.loading = toState != 0 && th.space.peek(at+toState, 1) != consistent
	t.update(th)
}

// called handles a stop at either end of a system call.
func (t *tracer) called(th *thread) {
	var r step.Regs
	if !th.getRegs(&r) {
		return
	}
	if !th.loading {
		th.young, th.handling = max(th.young-1, 0), max(th.handling-1, 0)
	}
	starts := host.atStart(&r)
	if starts && th.stopsAtCalls() {
		th.waiting = waitingIn(&r)
	} else if starts || result(&r) != -int64(unix.EINTR) {
		th.waiting = waiting{}
	}
	switch c, number := abiOf(&r), callOf(&r); {
	case !starts:
		th.noteMask()
		if result(&r) >= 0 && (th.loading || th.space.blind) && (number == c.mmap || number == c.munmap || number == c.mprotect) {
			t.update(th)
		}
	case number == c.sigaction && argument(&r, 0) == uint64(unix.SIGTRAP) && !t.watchAction(th, &r):
		return
	}
	t.resume(th, 0)
}
