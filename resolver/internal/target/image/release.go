package image

import (
	"slices"

	"probescript/resolver/internal/format/dwarf"
)

// Keep says that values will be decoded with the help of the file, so that Release leaves what they need. An event then
// never waits for a section to be inflated again, which would fail if the file had been overwritten.
func (img *Image) Keep(use dwarf.Use) { img.kept |= use }

// Size returns that of the file together with the units of DWARF that have been read, in bytes.
func (img *Image) Size() uint64 {
	size := uint64(len(img.Image()))
	if img.data != nil {
		size += img.data.Size()
	}
	return size
}

// Release frees the memory that only another query would need. The Image and all that it has returned stay valid. Nothing is
// freed of a file that has been overwritten, since it could not be read again.
func (img *Image) Release() {
	img.ReadIntact(img.releaseDecoded)
	for _, file := range img.Debug.Files() {
		file.Release(file.Image())
	}
}

func (img *Image) releaseDecoded() {
	isGo := false
	if img.data != nil {
		img.data.Release(img.kept)
		isGo = slices.ContainsFunc(img.data.Units(), func(u *dwarf.Unit) bool { return u.Language == dwarf.LangGo })
	}
	if isGo || img.kept == dwarf.Nothing {
		img.ReleasePointers()
	}
	if isGo || img.kept&dwarf.Frames == 0 {
		img.Debug.ReleaseFrames()
	}
}
