package pclntab

import (
	"cmp"
	"math"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/wire"
)

// Line says that the code from Address on comes from a line. In an inlined call that is a line of the callee.
type Line struct {
	Address addr.Link
	File    string
	Number  int
}

// Lines returns the function's lines, by address.
func (f Func) Lines() ([]Line, error) {
	type fileRange struct {
		addr.Range
		file string
	}
	var files []fileRange
	var fileErr error
	err := f.walk(f.files, func(r addr.Range, index int32) bool {
		var file string
		file, fileErr = f.file(index)
		files = append(files, fileRange{r, file})
		return fileErr == nil
	})
	var lines []Line
	lineErr := f.walk(f.lines, func(r addr.Range, number int32) bool {
		for ; len(files) > 0 && files[0].Low < r.High; files = files[1:] {
			lines = append(lines, Line{max(r.Low, files[0].Low), files[0].file, int(max(number, 0))})
			if files[0].High > r.High {
				break
			}
		}
		return true
	})
	return lines, cmp.Or(err, fileErr, lineErr)
}

// Files returns the files that the function has code from. One may be listed several times.
func (f Func) Files() ([]string, error) {
	var files []string
	var fileErr error
	err := f.walk(f.files, func(_ addr.Range, index int32) bool {
		var file string
		if file, fileErr = f.file(index); file != "" {
			files = append(files, file)
		}
		return fileErr == nil
	})
	return files, cmp.Or(err, fileErr)
}

// file returns the path of a file by its index in the function's unit, or "" if it has none.
func (f Func) file(index int32) (string, error) {
	if index < 0 {
		return "", nil
	}
	c := wire.At(section, f.table.units, 4*(uint64(f.unit)+uint64(index)))
	offset := c.U32()
	if c.Err() != nil || offset == math.MaxUint32 {
		return "", c.Err()
	}
	return text(f.table.files, offset)
}

// Call is a function of the source that is running, and the line that it has reached.
type Call struct {
	Func, File string
	Line       int
	Wrapper    bool
}

// CallsAt returns the calls that are inlined at an instruction, innermost first, and then the function itself.
func (f Func) CallsAt(at addr.Link) ([]Call, error) {
	var calls []Call
	for inner := int32(math.MaxInt32); ; {
		index, indexErr := f.valueAt(f.inlineIndex, at)
		fileIndex, fileErr := f.valueAt(f.files, at)
		line, lineErr := f.valueAt(f.lines, at)
		file, nameErr := f.file(fileIndex)
		if err := cmp.Or(indexErr, fileErr, lineErr, nameErr); err != nil {
			return nil, err
		}
		call := Call{Func: f.Name, File: file, Line: int(max(line, 0)), Wrapper: f.Wrapper}
		if index < 0 {
			return append(calls, call), nil
		}
		inlined, name, err := f.namedInlined(index)
		if err != nil {
			return nil, err
		}
		// A caller comes before its callees in the tree, so this ends.
		if index >= inner {
			return nil, f.notATree()
		}
		call.Func, call.Wrapper = name, f.table.isWrapper(inlined.id)
		calls, at, inner = append(calls, call), inlined.mark, index
	}
}
