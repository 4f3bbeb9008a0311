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
		id, name, parent, err := f.inlined(index)
		if err != nil {
			return nil, err
		}
		// A caller comes before its callees in the tree, so this ends.
		if index >= inner || !f.Range.Contains(parent) {
			return nil, wire.Errorf(section, uint64(f.inlineTree), "the inlined calls of %s do not make a tree", f.Name)
		}
		call.Func, call.Wrapper = name, f.table.isWrapper(id)
		calls, at, inner = append(calls, call), parent, index
	}
}

// Copy is the code of one call in the source, without that of the calls that are inlined into it.
type Copy struct {
	Func   string
	Ranges []addr.Range
}

// Copies divides the function's code: first its own, and then that of each call that was inlined into it.
func (f Func) Copies() ([]Copy, error) {
	if f.inlineIndex == 0 {
		return []Copy{{f.Name, []addr.Range{f.Range}}}, nil
	}
	copies, copyOf := []Copy{{Func: f.Name}}, map[int32]int{-1: 0}
	var treeErr error
	err := f.walk(f.inlineIndex, func(r addr.Range, index int32) bool {
		if _, seen := copyOf[index]; !seen {
			var name string
			_, name, _, treeErr = f.inlined(index)
			copyOf[index], copies = len(copies), append(copies, Copy{Func: name})
		}
		copies[copyOf[index]].Ranges = append(copies[copyOf[index]].Ranges, r)
		return treeErr == nil
	})
	return copies, cmp.Or(err, treeErr)
}

// inlined reads a runtime.inlinedCall. The parent is an instruction that has the position of the call.
func (f Func) inlined(index int32) (id uint8, name string, parent addr.Link, err error) {
	if !f.table.knowsFuncData() {
		return 0, "", 0, errNoFuncData
	}
	size, beforeID, beforeName := uint64(16), uint64(0), uint64(3)
	if f.table.magic != magic120 {
		size, beforeID, beforeName = 20, 2, 9
	}
	c := wire.At("go:func.*", f.table.memory.BytesFrom(f.inlineTree), size*uint64(index))
	c.Skip(beforeID)
	id = c.U8()
	c.Skip(beforeName)
	name, err = text(f.table.names, c.U32())
	parent = f.Range.Low + addr.Link(c.U32())
	return id, name, parent, cmp.Or(c.Err(), err)
}
