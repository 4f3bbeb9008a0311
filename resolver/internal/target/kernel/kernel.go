// Package kernel knows what sets vmlinux and its modules apart from programs.
//
// Search finds their files and Open reads one, inflating a module (find.go, open.go). A File then says how the code
// runs once the kernel has patched it (patch.go), where no kprobe may go (blacklist.go), by which symbol to name an
// instruction, and which data a plan can reach from there.
package kernel

import (
	"debug/elf"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/elffile"
)

// File is vmlinux, or a module that has been linked. It is safe for concurrent use.
type File struct {
	*elffile.File
	// Module is the kernel's name for it, and empty for vmlinux.
	Module string
	// Shared, if it is set, reports whether a module of the running kernel has a symbol of this name too.
	Shared func(name string) bool
	// loaded is where the running kernel has put a module's sections, if that is known.
	loaded elffile.Layout

	plain     *disasm.Text
	byName    func() map[string]addr.Link
	patches   func() *patches
	forbidden func() []region
	counts    func() map[string]int
	scans     atomic.Int32
}

// New takes a file for which Is holds. A module is linked at the addresses in loaded, which may be nil.
func New(f *elffile.File, loaded elffile.Layout) (*File, error) {
	k := &File{File: f, loaded: loaded}
	if f.Type == elf.ET_REL {
		var err error
		if k.File, err = f.Link(loaded); err != nil {
			return nil, err
		}
		k.Module = ModuleName(f)
	}
	if !k.Has(".symtab") || !k.Has(".text") && k.Module == "" {
		return nil, fmt.Errorf("%s lacks the code or the symbols of a kernel; give the whole vmlinux, as the build leaves it", f.Name)
	}
	k.plain = &disasm.Text{CPU: k.CPU, Bytes: k.Bytes, Mode: func(addr.Link) disasm.Mode { return disasm.ModeNative }}
	k.byName, k.patches, k.forbidden = sync.OnceValue(k.readMarks), sync.OnceValue(k.readPatches), sync.OnceValue(k.readForbidden)
	k.counts = sync.OnceValue(k.countNames)
	return k, nil
}

// symbols returns the symbols. It ignores damage, which the image reports when it reads the same table.
func (k *File) symbols() []elffile.Symbol {
	symbols, _ := k.Symbols()
	return symbols
}

// readMarks indexes the symbols with which the linker script and the compiler mark the bounds of tables and sections.
func (k *File) readMarks() map[string]addr.Link {
	marks := map[string]addr.Link{}
	for _, s := range k.symbols() {
		if strings.HasPrefix(s.Name, "__") && s.Binding != elf.STB_LOCAL {
			marks[s.Name] = s.Addr
		}
	}
	return marks
}

// mark returns the address of such a symbol, or 0.
func (k *File) mark(name string) addr.Link {
	if at, ok := k.Undefined(name); ok {
		return at
	}
	return k.byName()[name]
}

// isUnique reports whether nothing else has a symbol's name.
func (k *File) isUnique(name string) bool {
	const maxScans = 32 // about what counting all the names costs
	if k.Shared != nil && k.Shared(name) {
		return false
	}
	if k.scans.Add(1) > maxScans {
		return k.counts()[name] == 1
	}
	n, symbols := 0, k.symbols()
	for i := range symbols {
		if symbols[i].Name == name {
			n++
		}
	}
	return n == 1
}

func (k *File) countNames() map[string]int {
	counts := make(map[string]int, len(k.symbols()))
	for _, s := range k.symbols() {
		counts[s.Name]++
	}
	return counts
}

// Name expresses the address of an instruction as an offset from the nearest earlier function of its section that has a
// unique name.
func (k *File) Name(at addr.Link) (plan.KernelCode, error) {
	symbols, section := k.symbols(), k.SectionAt(at)
	end, _ := slices.BinarySearchFunc(symbols, at, func(s elffile.Symbol, at addr.Link) int {
		if s.Addr <= at {
			return -1
		}
		return 1
	})
	var best elffile.Symbol
	for _, s := range slices.Backward(symbols[:end]) {
		if section == nil || s.Addr < section.Addr || best.Name != "" && s.Addr != best.Addr {
			break
		}
		if s.Kind == elffile.Func && (best.Name == "" || !isModuleAlias(s.Name)) && k.isUnique(s.Name) {
			best = s
		}
	}
	if best.Name == "" {
		return plan.KernelCode{}, fmt.Errorf("neither the function at %v nor any before it has a name of its own, and a kprobe is placed by name", at)
	}
	return plan.KernelCode{Module: k.Module, Symbol: best.Name, InSymbol: at.From(best.Addr)}, nil
}

func isModuleAlias(name string) bool { return name == "init_module" || name == "cleanup_module" }

// Unreachable says why the distance from an instruction to an address is not a constant, or returns "".
func (k *File) Unreachable(from, to addr.Link) string {
	home, there := k.SectionAt(from), k.SectionAt(to)
	if there == nil { // just past the end, or undefined
		there = k.SectionAt(to - 1)
	}
	switch {
	case there != nil && there.Name == ".data..percpu":
		return "each CPU has a copy of its own"
	case there != nil && isInit(there.Name) && (home == nil || !isInit(home.Name)):
		return "it lies in " + there.Name + ", which the kernel frees after initialization"
	case k.Module == "" && there == nil:
		return "its address lies outside the kernel's image"
	case k.Module == "" || there == home:
		return ""
	case there == nil:
		return "it is defined outside the module"
	case home == nil || k.loaded[home.Name] == 0 || k.loaded[there.Name] == 0:
		return "it lies in the module's " + there.Name + ", whose distance from the code is known only while tracing the loaded module as root"
	}
	return ""
}

func isInit(section string) bool { return strings.HasPrefix(section, ".init") }
