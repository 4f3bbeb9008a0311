package elffile

import (
	"cmp"
	"slices"

	"probescript/internal/addr"
)

// Pointer is a Relative relocation: once the file is loaded, Slot holds the address of Target. A large program has nearly a
// million of them.
type Pointer struct{ Slot, Target addr.Link }

// Pointers are in the order of their slots.
type Pointers []Pointer

// At returns the target of the pointer in a slot.
func (all Pointers) At(slot addr.Link) (addr.Link, bool) {
	if i, ok := slices.BinarySearchFunc(all, slot, func(p Pointer, slot addr.Link) int { return cmp.Compare(p.Slot, slot) }); ok {
		return all[i].Target, true
	}
	return 0, false
}

// Pointers returns the Relative relocations, which Relocations leaves out. The slice is shared: do not change it.
func (f *File) Pointers() (Pointers, error) {
	read := f.pointers.Get(func() outcome[Pointers] {
		r := relocationReader{file: f, wantsPointers: true}
		if err := r.readAll(); err != nil {
			return outcome[Pointers]{err: err}
		}
		return outcome[Pointers]{value: sortByAddress(r.pointers, func(p *Pointer) addr.Link { return p.Slot })}
	})
	return read.value, read.err
}
