// Package image is one program or library with all that is known of it: its symbols, debug information, call frame
// information and code, joined into functions.
//
// [Open] returns an [Image], and [Image.FuncAt] a [Func] in it.
//
//	symbol.go, lines.go  finding functions and data by symbol, and functions by source line
//	func.go, rows.go     a function's inlined calls, and its rows of the line table
//	cfa.go               the size of its frame
//	compiler.go          which compiler made it, and whether it is optimized
//	floats.go            floating-point flags that the compiler did not record
//	patchable.go         functions that begin with nops
//	callers.go           the calls of a function, and whether its address is taken
//	prepare.go           decoding many functions in parallel
//	release.go           freeing what was decoded
//	golang.go            functions and lines from Go's own table
//	goinline.go          inlined calls from that table's inline trees
//	goabi.go             how each release of Go calls functions and finds the goroutine
//	gotypes.go           Go's type descriptors
//	gotypes_stripped.go  types from those alone, in a program without DWARF
//	gomodule.go          the identity of Go's types across plugins, and their constants
//	vtables_*.go         the vtables of C++ and Rust, and their types
//	fips.go, rseq.go     code in which a breakpoint would break the program
//	signals.go           whether a signal handler may unwind a call
package image

import (
	"cmp"
	godwarf "debug/dwarf"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"sync"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/format/pclntab"
	"probescript/resolver/internal/lang/golang"
	"probescript/resolver/internal/lang/rust"
	"probescript/resolver/internal/query/suggest"
	"probescript/resolver/internal/target/debugfile"
	"probescript/resolver/internal/target/kernel"
	"probescript/resolver/internal/types"
)

// Image is an open file. Its parts are read on first use. A damaged part looks absent, and Err then returns the cause.
// One goroutine at a time may use an Image.
type Image struct {
	*elffile.File
	Debug *debugfile.Info
	Text  *disasm.Text
	// Kernel is nil for a program or a library.
	Kernel *kernel.File

	// Programs, if it is set, returns the traced programs, which may load this file.
	Programs func() []*Image

	// DWARF returns the debug information, or nil.
	DWARF func() *dwarf.Data
	// Types reads the types in it.
	Types func() *types.Reader
	// Symbols returns the symbols of the file and of its debug files, by address.
	Symbols func() []elffile.Symbol
	// GoTable returns Go's own table of the file's functions, or nil if it has none.
	GoTable func() (*pclntab.Table, error)
	// Relocations returns the dynamic relocations but the Relative ones, by slot.
	Relocations func() []elffile.Relocation
	// TLSSlots returns the slots through which the file's code finds thread-locals.
	TLSSlots func() []elffile.TLSSlot
	// CLibraries returns the C libraries with which the file may run, the likeliest first. Whoever opens the file sets it.
	CLibraries func() []*Image

	data  *dwarf.Data
	funcs map[funcKey]*Func
	cold  func() map[string][]elffile.Symbol
	err   error
	kept  dwarf.Use

	goTypes        func() goTypes
	goDescriptors  func() (*types.GoReader, error)
	module         func() golang.Module
	classes        func() classes
	traitVtables   func() []types.Vtable
	goConvention   func() goConvention
	mayUnwindCalls func() bool
	checked        func() []checkedCode
	exports        func() map[string]addr.Link
	transfers      map[destination][]disasm.Inst
	indirect       *[]Transfer
	taken          map[destination]bool
	floats         map[*dwarf.Unit]unitFloats
	onlyExtended   func() bool
	rangeFuncs     map[string]bool
}

// Open opens the program, library or vmlinux at path.
func Open(path string, options debugfile.Options) (*Image, error) { return OpenAs(path, path, options) }

// OpenAs is Open for a file that its process knows by another name than the path that opens it. Messages use that name,
// and debug files are looked for beside it.
func OpenAs(path, name string, options debugfile.Options) (*Image, error) {
	file, err := elffile.OpenAs(path, name)
	if err != nil {
		return nil, err
	}
	if file.Type != elf.ET_EXEC && file.Type != elf.ET_DYN {
		file.Close()
		return nil, fmt.Errorf("%s is an ELF file of the kind %v; only programs and shared libraries can be probed", name, file.Type)
	}
	if kernel.Is(file) {
		return OfKernel(file, nil, options)
	}
	return newImage(file, options), nil
}

// OfKernel returns the image of vmlinux or of a module, as kernel.New takes them.
func OfKernel(file *elffile.File, loaded elffile.Layout, options debugfile.Options) (*Image, error) {
	k, err := kernel.New(file, loaded)
	if err != nil {
		return nil, err
	}
	img := newImage(k.File, options)
	img.Kernel, img.Text.Patcher = k, k
	return img, nil
}

func newImage(file *elffile.File, options debugfile.Options) *Image {
	img := &Image{File: file, Debug: debugfile.Find(file, options), funcs: map[funcKey]*Func{}, floats: map[*dwarf.Unit]unitFloats{}}
	img.DWARF = sync.OnceValue(func() *dwarf.Data {
		img.data = recordingError(img, img.Debug.DWARF)
		return img.data
	})
	img.Types = sync.OnceValue(func() *types.Reader {
		return types.NewReader(file.CPU, img.DWARF(), types.Hints{LongDouble: img.longDouble, IsBox: rust.IsBox, Libc: img.libc()})
	})
	img.Symbols = sync.OnceValue(func() []elffile.Symbol {
		img.DWARF() // it may download a file with more symbols
		return img.withGoFunctions(recordingError(img, img.Debug.Symbols))
	})
	img.GoTable = sync.OnceValues(func() (*pclntab.Table, error) { return pclntab.Open(file) })
	img.Relocations = sync.OnceValue(func() []elffile.Relocation { return recordingError(img, file.Relocations) })
	img.TLSSlots = sync.OnceValue(func() []elffile.TLSSlot { return recordingError(img, file.TLSSlots) })
	img.CLibraries = func() []*Image { return nil }
	img.cold, img.goTypes = sync.OnceValue(img.fragments), sync.OnceValue(img.readGoTypes)
	img.exports, img.mayUnwindCalls = sync.OnceValue(img.readExports), sync.OnceValue(img.findUnwinding)
	img.goConvention, img.goDescriptors = sync.OnceValue(img.readGoConvention), sync.OnceValues(img.readGoDescriptors)
	img.module = sync.OnceValue(img.readGoModule)
	img.classes, img.traitVtables = sync.OnceValue(img.readClasses), sync.OnceValue(img.readTraitVtables)
	img.checked, img.onlyExtended = sync.OnceValue(img.findCheckedCode), sync.OnceValue(img.hasOnlyExtended)
	img.Text = &disasm.Text{CPU: file.CPU, Bytes: file.Bytes, Pointer: img.pointer, Mode: img.mode, IsGo: img.isGoCode}
	img.Text.Relocated = recordingError(img, file.TextRelocations)
	if file.CPU == arch.I386 {
		img.Text.GOT = img.globalOffsetTable()
	}
	return img
}

// recordingError returns what read gives, and keeps its error for Err.
func recordingError[T any](img *Image, read func() (T, error)) T {
	value, err := read()
	img.err = cmp.Or(img.err, err)
	return value
}

// Err returns the first damage that was met.
func (img *Image) Err() error {
	if img.err == nil && img.data != nil {
		return img.data.Err()
	}
	return img.err
}

// IsLibrary reports whether the file is a shared library, and not a program.
func (img *Image) IsLibrary() bool {
	flags, _ := img.Dynamic(elf.DT_FLAGS_1)
	return img.Type == elf.ET_DYN && elf.DynFlag1(flags)&elf.DF_1_PIE == 0 && (img.Soname != "" || img.Interp == "")
}

// Untagged removes the bit that marks a Thumb address.
func (img *Image) Untagged(at addr.Link) addr.Link {
	if img.CPU == arch.ARM {
		return at &^ 1
	}
	return at
}

func (img *Image) globalOffsetTable() addr.Link {
	if got, ok := img.Dynamic(elf.DT_PLTGOT); ok {
		return addr.Link(got)
	}
	if section := img.SectionHeader(".got.plt"); section != nil {
		return section.Addr
	}
	return 0
}

// relocationAt returns the dynamic relocation of a word.
func (img *Image) relocationAt(slot addr.Link) (elffile.Relocation, bool) {
	if target, ok := recordingError(img, img.Pointers).At(slot); ok {
		return elffile.Relocation{Slot: slot, Kind: elffile.Relative, Addend: int64(target)}, true
	}
	all := img.Relocations()
	if i, ok := slices.BinarySearchFunc(all, slot, func(r elffile.Relocation, slot addr.Link) int { return cmp.Compare(r.Slot, slot) }); ok {
		return all[i], true
	}
	return elffile.Relocation{}, false
}

func (img *Image) readExports() map[string]addr.Link {
	exports := map[string]addr.Link{}
	for _, s := range img.Symbols() {
		if s.Dynamic && s.Default {
			exports[s.Name] = s.Addr
		}
	}
	return exports
}

// pointer returns the link address that a word of the file holds once it is loaded, or 0.
func (img *Image) pointer(slot addr.Link) addr.Link {
	if r, ok := img.relocationAt(slot); ok {
		if r.Kind == elffile.Relative {
			return addr.Link(r.Addend)
		}
		return img.exports()[r.Symbol]
	}
	var word [8]byte
	copy(word[:], img.Bytes(slot, img.CPU.WordSize))
	return addr.Link(binary.LittleEndian.Uint64(word[:]))
}

// mode says what lies at an address of an ARM or arm64 file: by its mapping symbols, or else by its function's symbol.
func (img *Image) mode(at addr.Link) disasm.Mode {
	for _, file := range img.Debug.Files() {
		all := recordingError(img, file.Mappings)
		if i, _ := slices.BinarySearchFunc(all, at+1, func(m elffile.Mapping, at addr.Link) int { return cmp.Compare(m.Addr, at) }); i > 0 {
			return map[byte]disasm.Mode{'t': disasm.ModeThumb, 'd': disasm.ModeData}[all[i-1].Kind]
		}
	}
	if symbol, ok := img.SymbolAt(at); ok && symbol.Thumb {
		return disasm.ModeThumb
	}
	return disasm.ModeNative
}

// TypeNamed returns a type by a name such as "struct req". If several units define it, near is preferred.
func (img *Image) TypeNamed(name string, near *dwarf.Unit) (*types.Type, error) {
	if img.IsStrippedGo() {
		return img.strippedGoTypeNamed(name)
	}
	if img.DWARF() == nil {
		return nil, fmt.Errorf("%s, so the type %q cannot be found%s", img.Lacks(nil), name, img.LookedFor(nil))
	}
	if t, ok := img.Types().Named(name, near); ok {
		return t, nil
	}
	if reader := img.goTypeReader(); reader != nil && reader.Named(name) != nil { // DWARF has no names of packages, and omits some types
		return img.strippedGoTypeNamed(name)
	}
	var known []string
	img.DWARF().Types(func(name string) bool { known = append(known, name); return false })
	return nil, fmt.Errorf("no type %q in %s%s", name, img.Name, suggest.Nearest(name[strings.LastIndexByte(name, ' ')+1:], known))
}

// Lacks returns the start of a message which says that a function has no debug information. If fn is nil, it is about
// the file.
func (img *Image) Lacks(fn *Func) string {
	if img.DWARF() == nil {
		return img.Name + " has no debug information"
	}
	if fn == nil {
		return "some code of " + img.Name + " has no debug information"
	}
	return fmt.Sprintf("%s has no debug information for %s", img.Name, fn.Name(fn.DIE))
}

// LookedFor returns the end of that message, which lists the debug files that were looked for, if any were.
func (img *Image) LookedFor(fn *Func) string {
	missing := img.Debug.Missing()
	if fn != nil && fn.Unit() != nil {
		missing = fn.Unit().Missing
	}
	if len(missing) == 0 {
		return ""
	}
	return " (looked for " + suggest.List(missing) + ")"
}

// HasTypes reports whether a function's unit describes types at all, as one built with -g1 does not.
func (img *Image) HasTypes(fn *Func) bool {
	for d := range fn.DIE.Origin().Unit().Root().Children() {
		if d.Tag() == godwarf.TagBaseType || d.Type().Valid() {
			return true
		}
	}
	return false
}
