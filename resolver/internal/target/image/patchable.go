package image

import (
	"probescript/internal/addr"
	"probescript/internal/arch"
)

// With -fpatchable-function-entry, as in every arm64 kernel, a function begins with nops, after a bti if it has one.
// gcc 12 begins its DWARF, lines and call frame information only past those (gcc bug 98776).

// maxPatchArea bounds the bytes of those instructions.
const maxPatchArea = 64

// pastPatchArea returns the first instruction from an address on that is no nop or bti.
func (img *Image) pastPatchArea(at addr.Link) addr.Link {
	for end := at + maxPatchArea; at < end && img.isPatchable(at); {
		at += 4
	}
	return at
}

// beforePatchArea returns the address at which a function is called, given that at which its DWARF begins.
func (img *Image) beforePatchArea(described addr.Link) addr.Link {
	if img.isPatchable(described - 4) {
		if s, ok := img.SymbolAt(described); ok && s.Size > 0 && img.pastPatchArea(s.Addr) >= described {
			return s.Addr
		}
	}
	return described
}

func (img *Image) isPatchable(at addr.Link) bool {
	const nop, btiC = "\x1f\x20\x03\xd5", "\x5f\x24\x03\xd5"
	return img.CPU == arch.ARM64 && (string(img.Bytes(at, 4)) == nop || string(img.Bytes(at, 4)) == btiC)
}

// Described returns the address whose debug information holds at an instruction of the function.
func (fn *Func) Described(at addr.Link) addr.Link {
	if fn.Entry <= at && at < fn.described {
		return fn.described
	}
	return at
}
