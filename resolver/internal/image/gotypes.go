package image

import (
	"probescript/internal/addr"
	"probescript/resolver/internal/dwarf"
	"probescript/resolver/internal/types"
	"probescript/resolver/internal/wire"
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
	for _, d := range img.DWARF().Types(nil) {
		value := d.Own(attrRuntimeType)
		at, isAddress := value.Address()
		if !isAddress {
			n, _ := value.Uint()
			at = addr.Link(n)
		}
		if at != 0 && at < t.base { // an offset, since Go 1.21
			at += t.base
		}
		t.dies[at] = d
	}
	return t
}

// GoType returns the name of the type whose descriptor lies at an address, as Go's %T prints it, and the type if
// DWARF describes it. The name is empty if the file has no descriptor there. The layout is that of internal/abi.Type.
func (img *Image) GoType(at addr.Link) (string, *types.Type) {
	const extraStar, longestName = 2, 4096
	known, word := img.goTypes(), uint64(img.CPU.WordSize)
	descriptor := wire.At("", img.BytesFrom(at), 2*word+4)
	flags := descriptor.U8()
	descriptor.Skip(3 + 2*word)
	text := wire.At("", img.Bytes(known.base+addr.Link(descriptor.U32()), longestName), 1)
	name := string(text.Bytes(text.ULEB()))
	if descriptor.Err() != nil || known.base == 0 || len(name) < 2 {
		return "", nil
	}
	if flags&extraStar != 0 {
		name = name[1:]
	}
	if d, ok := known.dies[at]; ok {
		return name, img.Types().Read(d)
	}
	return name, nil
}
