package tls

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"slices"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/target/image"
)

// errnoLocation is the function through which all code outside the C library finds errno.
const errnoLocation = "__errno_location"

// libc returns the module that holds the C library, which is this one in a static program.
//
// Heuristic: anchors. A plan has no load address but that of the probed file. The dynamic linker has, however, put the
// addresses of some of the library's functions into that file's global offset table. Any of them may be unbound yet or
// interposed, and the process may have another C library than the one that was found on disk. So a load address counts
// only if the library's fingerprint is found there, and otherwise the library's addresses are the fault Unsupported.
func (m Module) libc() (Module, error) {
	_, defines := function(m.Image, errnoLocation)
	if m.Image.Soname == "libc.so.6" || m.Image.Needed == nil && (defines || m.isProgram()) {
		return m, nil
	}
	for _, img := range m.Image.CLibraries() {
		if bias := m.biasOf(img); bias != nil {
			return Module{img, func(at addr.Link) plan.Expr { return plan.Plus(bias, int64(at)) }}, nil
		}
	}
	return m, loc.Unsupported("it is found through the C library, and %s calls none that could be read", m.Image.Name)
}

// biasOf returns the load bias of a C library, or nil if the module has no anchor in it.
func (m Module) biasOf(libc *image.Image) (bias plan.Expr) {
	at, expected, ok := fingerprint(libc)
	if _, isLibc := function(libc, errnoLocation); !ok || !isLibc || libc.CPU != m.Image.CPU {
		return nil
	}
	for _, a := range slices.Backward(m.anchors(libc)) {
		candidate := plan.Plus(word(m.Address(a.slot), 0), -int64(a.function))
		matches := plan.Try{X: plan.Combine(plan.Eq, word(candidate, int64(at)), expected), Else: plan.Const(0)}
		if bias == nil {
			bias = plan.Fail(plan.Unsupported)
		}
		bias = plan.If(matches, candidate, bias)
	}
	return bias
}

// anchor is a slot of a module that should hold the address of a function of the C library.
type anchor struct{ slot, function addr.Link }

// anchors returns the module's best anchors. The start-up code of nearly every file has one of the first two names, which
// are bound before the file's own code runs. The rest may be bound at their first call.
func (m Module) anchors(libc *image.Image) (found []anchor) {
	const maxAnchors = 2
	relocations := m.Image.Relocations()
	add := func(wanted func(elffile.Relocation) bool) {
		for _, r := range relocations {
			if len(found) == maxAnchors || r.Kind != elffile.GlobDat && r.Kind != elffile.JumpSlot || !wanted(r) {
				continue
			}
			if at, ok := function(libc, r.Symbol); ok && !slices.ContainsFunc(found, func(a anchor) bool { return a.function == at }) {
				found = append(found, anchor{r.Slot, at})
			}
		}
	}
	for _, name := range []string{"__libc_start_main", "__cxa_finalize", errnoLocation} {
		add(func(r elffile.Relocation) bool { return r.Symbol == name })
	}
	if len(found) == 0 {
		add(func(elffile.Relocation) bool { return true })
	}
	return found
}

// fingerprint returns a word of a file that tells it from other builds, and its address. That is the start of its build
// ID, or else the offset of its section headers.
func fingerprint(img *image.Image) (at addr.Link, expected plan.Const, ok bool) {
	const sectionHeaders = 40 // e_shoff
	at, ok = img.LinkAddress(sectionHeaders)
	for _, s := range img.Segments {
		if s.Type != elf.PT_NOTE || len(img.BuildID) < 8 {
			continue
		}
		if i := bytes.Index(img.Bytes(s.Addr, int(s.FileSize)), img.BuildID); i >= 0 {
			at, ok = s.Addr+addr.Link(i), true
		}
	}
	data := img.Bytes(at, 8)
	if !ok || len(data) < 8 {
		return 0, 0, false
	}
	return at, plan.Const(binary.LittleEndian.Uint64(data)), true
}

// confirmed returns e where the process has that C library, and a fault elsewhere.
func confirmed(libc Module, e plan.Expr) plan.Expr {
	if base, _ := plan.SplitOffset(libc.Address(0)); base == plan.Expr(plan.Reg(libc.Image.CPU.PC)) {
		return e
	}
	return plan.If(libc.Address(0), e, plan.Fail(plan.Unsupported))
}

// function returns the address of the function that a name means in a file.
func function(img *image.Image, name string) (addr.Link, bool) {
	for _, s := range img.Symbols() {
		if s.Name == name && s.Kind == elffile.Func && s.Default {
			return s.Addr, true
		}
	}
	return 0, false
}

// descriptions reads the constants in which glibc describes its private structures to debuggers, through libthread_db.
// That of a member is three 32-bit words: its size in bits, a count, and its offset.
type descriptions struct {
	Module
	// missing says that one was asked for that the file lacks.
	missing bool
}

func (d *descriptions) size(structure string) int64 { return d.read("sizeof_"+structure, 0) }
func (d *descriptions) bits(member string) int64    { return d.read(member, 0) }
func (d *descriptions) offset(member string) int64  { return d.read(member, 2) }

func (d *descriptions) read(name string, index addr.Link) int64 {
	s, ok := d.Image.Data("_thread_db_"+name, 0)
	data := d.Image.Bytes(s.Addr+4*index, 4)
	if !ok || len(data) < 4 {
		d.missing = true
		return 0
	}
	return int64(binary.LittleEndian.Uint32(data))
}
