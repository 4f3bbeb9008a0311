package image

import (
	"cmp"
	"debug/elf"
	"maps"
	"slices"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/cfi"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/format/pclntab"
)

// goFuncs returns the functions of a Go program that has no DWARF to describe them.
func (img *Image) goFuncs() []pclntab.Func {
	if img.DWARF() != nil {
		return nil
	}
	if table := recordingError(img, img.GoTable); table != nil {
		return recordingError(img, table.Funcs)
	}
	return nil
}

func (img *Image) goFuncAt(at addr.Link) (pclntab.Func, bool) {
	table := recordingError(img, img.GoTable)
	if table == nil {
		return pclntab.Func{}, false
	}
	f, found, err := table.FuncAt(at)
	img.err = cmp.Or(img.err, err)
	return f, found
}

// withGoFunctions adds a symbol for each Go function that has none. The wrappers that the compiler generates get
// none: they have the name of the function that they call, and would make two events of one call.
func (img *Image) withGoFunctions(symbols []elffile.Symbol) []elffile.Symbol {
	var added []elffile.Symbol
	for _, f := range img.goFuncs() {
		_, named := slices.BinarySearchFunc(symbols, f.Range.Low, func(s elffile.Symbol, at addr.Link) int { return cmp.Compare(s.Addr, at) })
		if named || f.Wrapper && f.Name != "runtime.deferreturn" { // which is marked so only to keep it out of tracebacks
			continue
		}
		if f.StackABI && img.goConvention().registers {
			f.Name += ".abi0"
		}
		size := uint64(f.Range.High - f.Range.Low)
		added = append(added, elffile.Symbol{Name: f.Name, Addr: f.Range.Low, Size: size, Kind: elffile.Func, Binding: elf.STB_GLOBAL, Default: true})
	}
	if added == nil {
		return symbols
	}
	return elffile.MergeSymbols(symbols, added)
}

// isGoCode reports whether Go's table has a function at an address. The entry point stands for the whole file, even
// where an external linker put C's start-up code there.
func (img *Image) isGoCode(at addr.Link) bool {
	_, found := img.goFuncAt(at)
	return found || at == img.Entry && recordingError(img, img.GoTable) != nil
}

// goRows returns a function's lines. The table does not mark statements, so each change of line counts as one.
func (img *Image) goRows(fn *Func) []dwarf.Row {
	f, found := img.goFuncAt(fn.Entry)
	if !found {
		return nil
	}
	var rows []dwarf.Row
	for _, line := range recordingError(img, f.Lines) {
		rows = append(rows, dwarf.Row{Address: line.Address, File: line.File, Line: line.Number, IsStmt: true})
	}
	return rows
}

// GoCFARule returns how to compute the CFA at an instruction, by the frame sizes in Go's own table.
func (fn *Func) GoCFARule(at addr.Link) (cfi.CFA, bool) {
	f, found := fn.GoRecord()
	if !found || f.SwitchesStack {
		return cfi.CFA{}, false
	}
	c := fn.Image.CPU
	size, err := f.FrameSize(at)
	return cfi.CFA{Reg: c.SP, Offset: size + int64(c.ReturnAddressSize)}, err == nil && size >= 0
}

func (img *Image) goFiles() []string {
	files := map[string]bool{}
	for _, f := range img.goFuncs() {
		for _, file := range recordingError(img, f.Files) {
			files[file] = true
		}
	}
	return slices.Sorted(maps.Keys(files))
}

// goFuncsWith returns the functions with code from a file. With no DIE to tell its inlined calls apart, a function is
// given once for each, under the name of the callee and with no lines but that call's.
func (img *Image) goFuncsWith(file string) []*Func {
	var funcs []*Func
	for _, f := range img.goFuncs() {
		if !slices.Contains(recordingError(img, f.Files), file) {
			continue
		}
		whole := img.function(f.Range.Low, []addr.Range{f.Range}, dwarf.DIE{})
		for _, c := range recordingError(img, f.Copies) {
			if slices.ContainsFunc(c.Ranges, func(r addr.Range) bool { return whole.hasFileIn(r, file) }) {
				funcs = append(funcs, whole.confinedTo(c))
			}
		}
	}
	return funcs
}

func (fn *Func) hasFileIn(r addr.Range, file string) bool {
	return fn.RowAt(r.Low).File == file || slices.ContainsFunc(fn.RowsIn(r), func(row dwarf.Row) bool { return row.File == file })
}

// rowsOnlyIn returns the function's rows, with no file in those outside the ranges, which are in order.
func (fn *Func) rowsOnlyIn(ranges []addr.Range) []dwarf.Row {
	var rows []dwarf.Row
	add := func(r addr.Range, own bool) {
		if r.Low >= r.High {
			return
		}
		for _, row := range append([]dwarf.Row{fn.RowAt(r.Low)}, fn.RowsIn(addr.Range{Low: r.Low + 1, High: r.High})...) {
			if row.Address = max(row.Address, r.Low); !own {
				row.File = ""
			}
			rows = append(rows, row)
		}
	}
	done := fn.Entry
	for _, r := range ranges {
		add(addr.Range{Low: done, High: r.Low}, false)
		add(r, true)
		done = r.High
	}
	add(addr.Range{Low: done, High: fn.Ranges[0].High}, false)
	return rows
}
