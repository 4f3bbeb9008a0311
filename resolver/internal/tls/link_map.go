package tls

import (
	"debug/elf"
	"encoding/binary"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/resolver/internal/format/elffile"
)

// LoadedAt returns the address of the dynamic section of the object that holds an address, if any does. That is the module
// itself, or else the nearest object at or below the address in the dynamic linker's list (struct link_map in <link.h>).
// It is a fault where that list is out of reach.
func (m Module) LoadedAt(address plan.Expr) plan.Expr {
	const bias, dynamicSection, next, maxObjects = 0, 2, 3, 4096
	dynamic, ok := m.Image.Segment(elf.PT_DYNAMIC)
	if !ok || len(m.Image.Loads) == 0 {
		return plan.Fail(plan.Unsupported)
	}
	nearest := plan.Expr(plan.Fail(plan.Unsupported))
	if first := m.firstObject(dynamic); first != nil {
		loop := plan.Loop{Rounds: maxObjects}
		object, wanted := loop.Cursor(first), loop.Cursor(address)
		least, best := loop.Cursor(plan.Const(1<<64-1)), loop.Cursor(plan.Const(0))
		distance := plan.Combine(plan.Sub, wanted, m.pointer(object, bias))
		nearer := plan.Combine(plan.LtU, distance, least)
		loop.While, loop.When = plan.Const(1), plan.Not(object)
		loop.Next[object] = m.pointer(object, next)
		loop.Next[least], loop.Next[best] = plan.If(nearer, distance, least), plan.If(nearer, object, best)
		nearest = plan.Find{Loop: loop, Value: m.pointer(best, dynamicSection)}
	}
	start, last := m.Image.Loads[0].Addr, m.Image.Loads[len(m.Image.Loads)-1]
	isOwn := plan.Combine(plan.LtU, plan.Combine(plan.Sub, address, m.Address(start)), plan.Const(uint64(last.Addr-start)+last.MemSize))
	return plan.If(isOwn, m.Address(dynamic.Addr), nearest)
}

// firstObject returns the head of the dynamic linker's list, or nil. A program has it through DT_DEBUG, in the second word of
// struct r_debug. glibc also keeps it in the first word of _rtld_global, which libc.so imports.
func (m Module) firstObject(dynamic elffile.Segment) plan.Expr {
	size := m.Image.CPU.WordSize
	entries := m.Image.Bytes(dynamic.Addr, int(dynamic.FileSize))
	for at := 0; at+2*size <= len(entries); at += 2 * size {
		if elf.DynTag(binary.LittleEndian.Uint32(entries[at:])) == elf.DT_DEBUG && m.isProgram() {
			return m.pointer(m.pointer(m.Address(dynamic.Addr+addr.Link(at)), 1), 1)
		}
	}
	if m.supported() != nil {
		return nil
	}
	if libc, err := m.libc(); err == nil {
		for _, r := range libc.Image.Relocations() {
			if r.Kind == elffile.GlobDat && r.Symbol == "_rtld_global" {
				return word(word(libc.Address(r.Slot), 0), 0)
			}
		}
	}
	return nil
}

// pointer loads the word with an index at an address.
func (m Module) pointer(at plan.Expr, index int) plan.Expr {
	size := m.Image.CPU.WordSize
	return plan.Load{Addr: plan.Plus(at, int64(index*size)), Size: uint8(size)}
}
