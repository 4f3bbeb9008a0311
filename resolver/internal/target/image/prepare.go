package image

import (
	"probescript/internal/arch"
	"probescript/resolver/internal/format/parallel"
)

// ReadAhead starts to read what nearly every probe needs, so that it overlaps with inflating and indexing the DWARF.
func (img *Image) ReadAhead() {
	parallel.Ahead(func() { _, _ = img.File.Symbols() }) // each keeps its error for whoever needs it
	parallel.Ahead(func() { _, _ = img.GoTable() })
}

// StopReadAhead ends the inflating of DWARF that nobody has asked for.
func (img *Image) StopReadAhead() {
	if img.data != nil {
		img.data.StopReadAhead()
	}
}

// Prepare reads the lines, the inlined calls and the instructions of functions on all CPUs at once, ahead of their use.
func Prepare(funcs []*Func) {
	parallel.Each(funcs, func(fn *Func) {
		// Only DWARF and x86 code are read without touching the Image's own state.
		if fn.DIE.Valid() && (fn.Image.CPU == arch.AMD64 || fn.Image.CPU == arch.I386) {
			fn.Rows()
			fn.Inlined()
			_, _ = fn.Graph() // its user gets the error
		}
	})
}
