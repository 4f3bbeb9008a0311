package launch

import (
	"debug/elf"
	"os"
	"reflect"
	"strconv"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/procfs"
)

// A command must inherit the signals that this process was started with ignored or blocked, as SIGPIPE is ignored in
// every systemd unit. Go replaces both before any package runs, and a signal that has a handler is reset by exec. But the
// runtime keeps what it found, in variables that the linker lets no one name and the symbol table shows.

// signalSet has the bit n-1 for signal n, as the kernel's sigset_t does.
type signalSet uint64

const (
	maxSignal = 64
	sigIgn    = 1 // SIG_IGN
)

// signalState is what a process passes on of its signals.
type signalState struct{ ignored, blocked signalSet }

// ignoredAtInit has the signals that Go leaves ignored, such as SIGHUP, before signal.Notify can take them.
var ignoredAtInit = ignoredNow()

// inherited returns the state in which this process began. Of a program without symbols, it knows only ignoredAtInit.
var inherited = sync.OnceValue(func() signalState {
	state := signalState{ignored: ignoredAtInit}
	variables := ownVariables("runtime.fwdSig", "runtime.initSigmask")
	if handlers := variables[0]; len(handlers) > maxSignal {
		for signal := 1; signal <= maxSignal; signal++ {
			if handlers[signal] == sigIgn {
				state.ignored |= 1 << (signal - 1)
			}
		}
	}
	if mask := variables[1]; len(mask) == 1 {
		state.blocked = signalSet(mask[0])
	}
	return state
})

// ownVariables returns the words of global variables of this program, or nil for those that its symbols do not have.
func ownVariables(names ...string) [][]uint64 {
	variables := make([][]uint64, len(names))
	symbols := ownSymbols(append(names, reflect.TypeFor[signalSet]().PkgPath()+".ignoredAtInit"))
	anchor := symbols[len(names)]
	for i, s := range symbols[:len(names)] {
		if s.Value != 0 && anchor.Value != 0 {
			variables[i] = unsafe.Slice((*uint64)(unsafe.Add(unsafe.Pointer(&ignoredAtInit), int64(s.Value-anchor.Value))), s.Size/8)
		}
	}
	return variables
}

// ownSymbols returns the entries of some names, or zeros. It reads in place, since elf.File.Symbols would take a fifth of a
// short trace's time.
func ownSymbols(names []string) []elf.Sym64 {
	found := make([]elf.Sym64, len(names))
	exe, err := os.Open("/proc/self/exe")
	if err != nil {
		return found
	}
	defer exe.Close()
	file, err := elf.NewFile(exe)
	if err != nil || file.Section(".symtab") == nil {
		return found
	}
	table := file.Section(".symtab")
	texts := file.Sections[table.Link]
	image, err := unix.Mmap(int(exe.Fd()), 0, int(max(table.Offset+table.Size, texts.Offset+texts.Size)), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return found
	}
	defer func() { _ = unix.Munmap(image) }()
	for _, s := range unsafe.Slice((*elf.Sym64)(unsafe.Pointer(&image[table.Offset])), table.Size/elf.Sym64Size) {
		for i, name := range names {
			if text := image[texts.Offset+uint64(s.Name):]; len(text) > len(name) && text[len(name)] == 0 && string(text[:len(name)]) == name {
				found[i] = s
			}
		}
	}
	return found
}

func ignoredNow() signalSet {
	set, _ := strconv.ParseUint(procfs.Status(os.Getpid(), "SigIgn"), 16, 64)
	return signalSet(set)
}

// ignore goes to the kernel, since signal.Ignore passes over the signals that the runtime needs.
func (set signalSet) ignore() {
	action := [4]uint64{sigIgn} // struct sigaction begins with the handler
	for signal := 1; signal <= maxSignal; signal++ {
		if set>>(signal-1)&1 != 0 {
			_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(signal), uintptr(unsafe.Pointer(&action)), 0, unsafe.Sizeof(set), 0, 0)
		}
	}
}
