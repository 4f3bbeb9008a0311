package image

import (
	"math/bits"
	"strings"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/wire"
	"probescript/resolver/internal/types"
)

// goTypes is where a Go program's type descriptors begin, and the DIEs that describe them.
type goTypes struct {
	base addr.Link
	dies map[addr.Link]dwarf.DIE
}

func (img *Image) readGoTypes() goTypes {
	const attrRuntimeType = 0x2904
	start, _ := img.Data("runtime.types", 0)
	t := goTypes{start.Addr, map[addr.Link]dwarf.DIE{}}
	dies, base := map[addr.Link]dwarf.DIE{}, addr.Link(0)
	for _, d := range img.DWARF().Types(nil) {
		value := d.Own(attrRuntimeType)
		at, isAddress := value.Address()
		if !isAddress {
			n, _ := value.Uint()
			at = addr.Link(n)
		}
		if at != 0 {
			dies[at] = d
		}
		if at != 0 && at < t.base { // then all are offsets, as they are since Go 1.21
			base = t.base
		}
	}
	for at, d := range dies {
		t.dies[base+at] = d
	}
	return t
}

// GoType returns the name of the type whose descriptor lies at an address, as Go's %T prints it, and the type if
// DWARF describes it. The name is empty if the file has no descriptor there, or has been overwritten. An interface holds a
// value of a direct type itself, and a pointer to a copy of any other.
func (img *Image) GoType(at addr.Link) (name string, t *types.Type, direct bool) {
	if !img.ReadIntact(func() { name, t, direct = img.readGoType(at) }) {
		return "", nil, false
	}
	return name, t, direct
}

// readGoType follows the layout of internal/abi.Type.
func (img *Image) readGoType(at addr.Link) (name string, t *types.Type, direct bool) {
	if img.IsStrippedGo() {
		return img.strippedGoType(at)
	}
	const extraStar, directBit, longestName = 2, 1 << 5, 4096
	release, isKnown := img.GoRelease()
	known, word := img.goTypes(), img.CPU.WordSize
	if d, ok := known.dies[at]; ok {
		t = img.Types().Read(d)
	}
	if !isKnown {
		return describedType(t, word)
	}
	descriptor := wire.At("", img.BytesFrom(at), 0)
	size := descriptor.Uint(word)
	descriptor.Skip(uint64(word) + 4)
	flags := descriptor.U8()
	descriptor.Skip(2)
	kind := descriptor.U8()
	descriptor.Skip(2 * uint64(word))
	text := wire.At("", img.Bytes(known.base+addr.Link(descriptor.U32()), longestName), 1)
	if release == 16 {
		name = string(text.Bytes(uint64(bits.ReverseBytes16(text.U16()))))
	} else {
		name = string(text.Bytes(text.ULEB()))
	}
	if descriptor.Err() != nil || known.base == 0 || len(name) < 2 {
		return "", nil, false
	}
	if flags&extraStar != 0 {
		name = name[1:]
	}
	if t != nil && uint64(t.Size) != size {
		t = nil
	}
	if t == nil && img.goTypeReader() != nil { // the linker leaves some types out of DWARF
		_, t, _ = img.strippedGoType(at)
	}
	return name, t, (flags|kind)&directBit != 0 // Go 1.26 moved that bit from the kind to the flags
}

// describedType is GoType for a release whose descriptors are not known. DWARF spells the package of a type as %T does
// only where its path has one part, and does not say whether an aggregate of one word is direct.
func describedType(t *types.Type, word int) (string, *types.Type, bool) {
	switch {
	case t == nil || strings.Contains(t.String(), "/"):
		return "", nil, false
	case t.Size == int64(word) && (t.Kind == types.Struct || t.Kind == types.Array):
		return t.String(), nil, false
	}
	return t.String(), t, t.Kind == types.Pointer
}
