package bpf

import (
	"bytes"
	"encoding/binary"
)

// btfType is the bytes from the start of a type on, as Documentation/bpf/btf.rst lays them out: a name, the kind with
// a count of items, a size, and then the items.
type btfType []byte

const btfStruct, btfUnion = 4, 5

// btfTails gives, by kind, the size of a type's fixed tail and of each of its items.
var btfTails = [...]struct{ fixed, each int }{
	1: {4, 0}, 3: {12, 0}, 4: {0, 12}, 5: {0, 12}, 6: {0, 8}, 13: {0, 8}, 14: {4, 0}, 15: {0, 12}, 17: {4, 0}, 19: {0, 12},
}

func (t btfType) word(i int) uint32 { return binary.NativeEndian.Uint32(t[4*i:]) }
func (t btfType) kind() int         { return int(t.word(1) >> 24 & 0x7f) }
func (t btfType) items() int        { return int(t.word(1) & 0xffffff) }

// skimmed is some structs of the kernel's BTF.
type skimmed struct {
	names   []byte
	structs map[string]btfType
	// unnamed has the structs and unions without a name, by id.
	unnamed map[uint32]btfType
}

// skim finds the structs. It trusts the data, which the kernel has checked.
func skim(data []byte) skimmed {
	header := btfType(data)
	body := data[header.word(1):]
	types := btfType(body[header.word(2):][:header.word(3)])
	b := skimmed{body[header.word(4):][:header.word(5)], map[string]btfType{}, map[uint32]btfType{}}
	// Nothing can be read past a kind whose length is not known here.
	for id := uint32(1); len(types) > 0 && types.kind() < len(btfTails); id++ {
		if kind := types.kind(); types.word(0) == 0 && (kind == btfStruct || kind == btfUnion) {
			b.unnamed[id] = types
		} else if kind == btfStruct {
			for _, name := range structs {
				if b.is(types.word(0), name) {
					b.structs[name] = types
				}
			}
		}
		tail := btfTails[types.kind()]
		types = types[12+tail.fixed+tail.each*types.items():]
	}
	return b
}

func (b skimmed) is(at uint32, name string) bool {
	rest, ok := bytes.CutPrefix(b.names[at:], []byte(name))
	return ok && rest[0] == 0
}

// member returns a member's offset in bytes. With CONFIG_RANDSTRUCT, most of task_struct lies in an unnamed struct.
func (b skimmed) member(t btfType, name string) (uint32, bool) {
	for i := 0; t != nil && i < t.items(); i++ {
		m := t[12+12*i:] // its name, its type, and its offset in bits below the width of a bit field
		offset := m.word(2) & 0xffffff / 8
		if b.is(m.word(0), name) {
			return offset, true
		}
		if inner, ok := b.unnamed[m.word(1)]; ok && m.word(0) == 0 {
			if within, ok := b.member(inner, name); ok {
				return offset + within, true
			}
		}
	}
	return 0, false
}
