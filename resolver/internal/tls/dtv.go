package tls

import (
	"encoding/binary"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/loc"
)

// unallocated is the value of a block that the thread does not have yet.
const unallocated = plan.Fail(plan.Absent)

// block returns the address of the thread's block for a module's number. A TLS descriptor under glibc gives the
// generation at which that module was loaded. Otherwise generation is nil.
func (m Module) block(number, generation plan.Expr) (plan.Expr, error) {
	libc, err := m.libc()
	if err != nil {
		return nil, err
	}
	if _, isMusl := libc.muslErrno(); isMusl {
		offset, ok := libc.muslDTV()
		if !ok {
			return nil, unknownDTV(libc)
		}
		return confirmed(libc, muslBlock(word(m.threadPointer(), offset), number)), nil
	}
	layout, ok := readDTVLayout(libc)
	if !ok {
		return nil, unknownDTV(libc)
	}
	if generation == nil {
		generation = layout.generation(number)
	} else {
		generation = confirmed(libc, generation)
	}
	return m.glibcBlock(number, generation), nil
}

func unknownDTV(libc Module) error {
	return loc.Unsupported("it is thread-local, and how %s keeps those of libraries is not known", libc.Image.Name)
}

// muslDTV returns the distance from the thread pointer to musl's pointer to the DTV. On arm64 that has moved between
// releases, so one of the first instructions of __tls_get_addr must load it from where it is in musl 1.2.
func (m Module) muslDTV() (int64, bool) {
	const loadBelow, registers, searched = 0xf85f8000, 0x3ff, 6 // ldur xN, [xM, #-8]
	if m.Image.CPU == arch.AMD64 {
		return 8, true
	}
	at, ok := function(m.Image, "__tls_get_addr")
	for code := m.Image.Bytes(at, 4*searched); ok && len(code) >= 4; code = code[4:] {
		if binary.LittleEndian.Uint32(code)&^registers == loadBelow {
			return -8, true
		}
	}
	return 0, false
}

// muslBlock reads the DTV of musl 1.2, which holds a count and then an address for each module. musl never
// unloads a library, and dlopen gives every thread its block.
func muslBlock(dtv, number plan.Expr) plan.Expr {
	entry := word(plan.Combine(plan.Add, dtv, plan.Combine(plan.Mul, number, plan.Const(8))), 0)
	return plan.If(plan.Combine(plan.LeU, number, word(dtv, 0)), plan.NonNull{X: entry}, unallocated)
}

// glibcEntry is the size of an entry in glibc's DTV, and of one in its list of modules.
const glibcEntry = 16

// glibcBlock reads glibc's DTV, whose entry 0 is the generation up to which it has seen libraries come and go. If the module
// is newer, its entry may lie past the end, or be that of a closed library that had the same number. An entry is -1, or 0,
// until the thread first uses the block.
func (m Module) glibcBlock(number, generation plan.Expr) plan.Expr {
	dtv := word(m.threadPointer(), 8)
	if m.Image.CPU == arch.ARM64 {
		dtv = word(m.threadPointer(), 0)
	}
	entry := word(plan.Combine(plan.Add, dtv, plan.Combine(plan.Mul, number, plan.Const(glibcEntry))), 0)
	usable := plan.Both(plan.Combine(plan.LeU, generation, word(dtv, 0)), plan.Combine(plan.LtS, plan.Const(0), entry))
	return plan.If(usable, entry, unallocated)
}

// dtvLayout says where glibc keeps the generation of each module: in a linked list of arrays, indexed by its number.
type dtvLayout struct {
	first                 plan.Expr
	length, next, entries int64
	generationInEntry     int64
}

// readDTVLayout reads what libc.so says of that list, as it does from glibc 2.34 on.
func readDTVLayout(libc Module) (dtvLayout, bool) {
	d := descriptions{Module: libc}
	l := dtvLayout{
		length: d.offset("dtv_slotinfo_list_len"), next: d.offset("dtv_slotinfo_list_next"),
		entries: d.offset("dtv_slotinfo_list_slotinfo"), generationInEntry: d.offset("dtv_slotinfo_gen"),
	}
	global, ok := libc.Image.Data("__nptl_rtld_global", 0)
	l.first = word(word(libc.Address(global.Addr), 0), d.offset("rtld_global__dl_tls_dtv_slotinfo_list"))
	ok = ok && d.size("dtv_slotinfo") == glibcEntry && d.bits("dtv_dtv") == 8*glibcEntry && d.offset("dtv_t_pointer_val") == 0 && d.offset("dtv_t_counter") == 0
	return l, ok && !d.missing
}

// generation returns that at which the module with a number was loaded.
func (l dtvLayout) generation(number plan.Expr) plan.Expr {
	const maxArrays = 64 // of about 64 modules each
	loop := plan.Loop{Rounds: maxArrays}
	array, index := loop.Cursor(l.first), loop.Cursor(number)
	length := word(array, l.length)
	loop.While, loop.When = array, plan.Combine(plan.LtU, index, length)
	loop.Next[array], loop.Next[index] = word(array, l.next), plan.Combine(plan.Sub, index, length)
	entry := plan.Combine(plan.Add, array, plan.Combine(plan.Mul, index, plan.Const(glibcEntry)))
	return plan.Find{Loop: loop, Value: word(entry, l.entries+l.generationInEntry)}
}
