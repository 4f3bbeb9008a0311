package image

import (
	"errors"
	"slices"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/resolver/internal/format/cfi"
)

// CFARule returns how to compute the CFA at an instruction.
func (img *Image) CFARule(at addr.Link) (cfi.CFA, bool) {
	row, err := img.Debug.Frames().RowAt(at)
	if err != nil && !errors.Is(err, cfi.ErrNoFrame) && img.err == nil {
		img.err = err
	}
	return row.CFA, err == nil
}

// IsUnsaved reports whether the call frame information shows a callee-saved register to hold the caller's value at an instruction.
func (img *Image) IsUnsaved(r arch.Reg, at addr.Link) bool {
	row, err := img.Debug.Frames().RowAt(at)
	return err == nil && row.Rule(r).Kind == cfi.Unspecified
}

// FrameSize returns how far a register lies below the CFA once a function has made its frame. It is false if the
// call frame information does not say, as for the stack pointer of a function that also has a frame pointer.
func (img *Image) FrameSize(fn *Func, r arch.Reg) (int64, bool) {
	fde, err := img.Debug.Frames().FDEAt(fn.Described(fn.Entry))
	if err != nil {
		return 0, false
	}
	rows, _ := fde.Rows()
	for _, row := range rows {
		if row.CFA.Expr != nil || row.CFA.Reg != img.CPU.SP {
			return row.CFA.Offset, row.CFA.Expr == nil && row.CFA.Reg == r
		}
	}
	// i386 code learns its address by a call of the next instruction, which pops it.
	rows = slices.DeleteFunc(slices.Clone(rows), func(row cfi.Row) bool { return string(img.Bytes(row.Range.Low-5, 5)) == "\xe8\x00\x00\x00\x00" })
	if r != img.CPU.SP || len(rows) == 0 {
		return 0, false
	}
	// Past the prologue, pushed arguments move the stack pointer further.
	if body, ok := img.CFARule(fn.Body()); ok && body.Offset > rows[0].CFA.Offset {
		return body.Offset, true
	}
	// The frame is made only on the paths that need it, by a run of instructions that each move the stack pointer.
	const longestStep = 7
	i := min(1, len(rows)-1)
	for i+1 < len(rows) && rows[i+1].CFA.Offset >= rows[i].CFA.Offset && rows[i].Range.High-rows[i].Range.Low <= longestStep {
		i++
	}
	return rows[i].CFA.Offset, true
}
