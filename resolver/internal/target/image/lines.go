package image

import (
	"path"
	"slices"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/dwarf"
)

// HasLines reports whether the file maps addresses to lines.
func (img *Image) HasLines() bool { return img.DWARF() != nil || img.isGoCode(img.Entry) }

// SourceFiles returns the paths of the source files, in order.
func (img *Image) SourceFiles() []string {
	if img.DWARF() == nil {
		return img.goFiles()
	}
	return filesOf(img.DWARF().Units())
}

// SourceFilesLike is a quicker SourceFiles, which may leave out the files whose base name is not that of this one.
func (img *Image) SourceFilesLike(file string) []string {
	if img.DWARF() == nil {
		return img.goFiles()
	}
	return filesOf(img.DWARF().UnitsWithFile(path.Base(file)))
}

func filesOf(units []*dwarf.Unit) []string {
	var files []string
	for _, unit := range units {
		files = append(files, unit.Files()...)
	}
	slices.Sort(files)
	return slices.Compact(files)
}

// FuncsWith returns the functions that have code for a line of a file, or for any line of it if the number is 0.
func (img *Image) FuncsWith(file string, line int) []*Func {
	if img.DWARF() == nil {
		return img.goFuncsWith(file)
	}
	var funcs []*Func
	seen := map[*Func]bool{nil: true}
	add := func(at addr.Link) {
		if n := len(funcs); n > 0 && funcs[n-1].Contains(at) {
			return
		}
		if fn := img.FuncAt(at); !seen[fn] {
			seen[fn], funcs = true, append(funcs, fn)
		}
	}
	for _, unit := range img.DWARF().UnitsWithFile(path.Base(file)) {
		if !slices.Contains(unit.Files(), file) {
			continue
		}
		for _, row := range unit.Lines().Rows {
			if (line == 0 || row.Line == line) && row.File == file && !row.EndSequence {
				add(row.Address)
			}
		}
		// A line that only makes an inlined call may have no row of its own.
		if line != 0 && !isGCC(unit) {
			for _, d := range unit.Functions(nil) {
				if at, ok := d.EntryPC(); ok && d.CallLine() == line && d.CallFile() == file {
					add(at)
				}
			}
		}
	}
	return funcs
}
