// Package tls finds thread-local variables and errno, on x86-64 and arm64.
//
// The linker fixes the place of a program's own block, as a distance from the thread pointer. The dynamic linker chooses
// that of a library's, so the expressions made here read it at the hit, from where the library's own code would: a slot of
// its global offset table, and the thread's dynamic thread vector (DTV).
//
//	tls.go             a variable's address in each access model
//	dtv.go             the DTV of glibc and of musl
//	libc.go            finding the C library in the process, and what it says of its own layout
//	link_map.go        the dynamic linker's list, which says what is loaded at the hit
//	thread_pointer.go  the thread pointer
//	errno.go           errno, which needs no debug information
package tls

import (
	"debug/elf"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/target/image"
)

// Module is a program or a library as a process has loaded it. The errors of its methods are [loc.Absent].
type Module struct {
	Image *image.Image
	// Address returns a link address as the process has it.
	Address func(addr.Link) plan.Expr
}

// supported returns why the module's thread-locals are out of reach, or nil.
func (m Module) supported() error {
	if c := m.Image.CPU; m.Image.Kernel != nil || c != arch.AMD64 && c != arch.ARM64 {
		return loc.Unsupported("it is thread-local, and those are read only in programs for x86-64 and arm64")
	}
	return nil
}

// isProgram reports whether the file is surely the main program. Only programs are marked as PIE or have DT_DEBUG.
func (m Module) isProgram() bool {
	flags, _ := m.Image.Dynamic(elf.DT_FLAGS_1)
	_, debug := m.Image.Dynamic(elf.DT_DEBUG)
	return m.Image.Type == elf.ET_EXEC || elf.DynFlag1(flags)&elf.DF_1_PIE != 0 || debug && m.Image.Interp != ""
}

// Own returns the address of an offset in the module's own block.
func (m Module) Own(offset uint64) (plan.Expr, error) {
	if err := m.supported(); err != nil {
		return nil, err
	}
	segment, _ := m.Image.Segment(elf.PT_TLS)
	if offset >= segment.MemSize {
		return nil, loc.OptimizedOut("its offset lies outside the file's thread-local storage")
	}
	if m.isProgram() {
		start, err := programBlock(m.Image.CPU, segment)
		return plan.Plus(m.threadPointer(), start+int64(offset)), err
	}
	for _, slot := range m.Image.TLSSlots() {
		if slot.Symbol == "" {
			return m.through(slot, int64(offset))
		}
	}
	return nil, loc.Unsupported("it is thread-local, and no relocation of the library says where its block is")
}

// Named returns the address of a thread-local that the module's code finds by its symbol, and which any module may
// therefore define. It returns nil and no error if the code does not.
func (m Module) Named(symbol string) (plan.Expr, error) {
	for _, slot := range m.Image.TLSSlots() {
		if slot.Symbol == symbol && symbol != "" {
			return m.through(slot, 0)
		}
	}
	return nil, nil //nolint:nilnil // as documented
}

// programBlock returns the distance from the thread pointer to the program's block. That ends at the thread pointer on
// x86-64, and follows a control block of 16 bytes on arm64.
func programBlock(c *arch.CPU, segment elffile.Segment) (int64, error) {
	const controlBlock = 16
	align := max(segment.Align, 1)
	roundUp := func(n uint64) int64 { return int64((n + align - 1) / align * align) }
	switch {
	case uint64(segment.Addr)%align != 0:
		return 0, loc.Unsupported("the program's thread-local storage is misaligned, and C libraries disagree on where it then lies")
	case c == arch.ARM64:
		return roundUp(controlBlock), nil
	}
	return -roundUp(segment.MemSize), nil
}

// through returns the address of an offset from a slot's symbol, or from the start of the block if it has none. A slot
// is 0 until it has been relocated.
func (m Module) through(slot elffile.TLSSlot, offset int64) (plan.Expr, error) {
	at := m.Address(slot.Slot)
	switch slot.Kind {
	case elffile.TPOffset:
		return plan.Plus(m.static(word(at, 0)), offset-slot.Addend), nil
	case elffile.TLSDescriptor:
		return plan.Plus(m.described(at), offset-slot.Addend), nil
	}
	block, err := m.block(plan.NonNull{X: word(at, 0)}, nil)
	if err != nil {
		return nil, err
	}
	if slot.Symbol != "" {
		block = plan.Combine(plan.Add, block, word(at, 8))
	}
	return plan.Plus(block, offset), nil
}

// static returns the address at a distance from the thread pointer.
func (m Module) static(distance plan.Expr) plan.Expr {
	return plan.Combine(plan.Add, m.threadPointer(), plan.NonNull{X: distance})
}

// described returns the address that the TLS descriptor at an address stands for.
//
// Heuristic: kinds of descriptor. The argument is a distance from the thread pointer if the block is static, and
// otherwise points to a module's number and an offset. On x86-64 a distance is negative. On arm64 it is not, so the
// descriptor's function must be the one that returns its argument, perhaps after a bti or a nop.
func (m Module) described(at plan.Expr) plan.Expr {
	const returnArgument = plan.Const(0xd65f03c0_f9400400) // ldr x0, [x0, #8]; ret
	function, argument := word(at, 0), word(at, 8)
	isStatic := plan.Combine(plan.LtS, argument, plan.Const(0))
	if m.Image.CPU == arch.ARM64 {
		isStatic = plan.Combine(plan.Or, plan.Combine(plan.Eq, word(function, 0), returnArgument), plan.Combine(plan.Eq, word(function, 4), returnArgument))
	}
	dynamic := plan.Expr(plan.Fail(plan.Unsupported))
	if block, err := m.block(word(argument, 0), word(argument, 16)); err == nil {
		dynamic = plan.Combine(plan.Add, block, word(argument, 8))
	}
	return plan.If(isStatic, m.static(argument), dynamic)
}

// word loads the 8 bytes at an offset from an address.
func word(at plan.Expr, offset int64) plan.Expr {
	return plan.Load{Addr: plan.Plus(at, offset), Size: 8}
}
