package pclntab

import (
	"cmp"
	"sort"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/wire"
)

// inlinedCall is a decoded runtime.inlinedCall.
type inlinedCall struct {
	id uint8
	// name is an offset among the names.
	name uint32
	// mark is an instruction of the caller that has the position of the call.
	mark addr.Link
	// firstLine is 0 before Go 1.20.
	firstLine int
}

// inlined reads an entry of the function's inline tree.
func (f Func) inlined(index int32) (inlinedCall, error) {
	if !f.table.knowsFuncData() {
		return inlinedCall{}, errNoFuncData
	}
	size, beforeID, beforeName := uint64(16), uint64(0), uint64(3)
	if f.table.magic != magic120 {
		size, beforeID, beforeName = 20, 2, 9
	}
	c := wire.At("go:func.*", f.table.memory.BytesFrom(f.inlineTree), size*uint64(index))
	c.Skip(beforeID)
	call := inlinedCall{id: c.U8()}
	c.Skip(beforeName)
	call.name, call.mark = c.U32(), f.Range.Low+addr.Link(c.U32())
	if f.table.magic == magic120 {
		call.firstLine = max(0, int(int32(c.U32())))
	}
	if c.Err() == nil && !f.Range.Contains(call.mark) {
		return call, f.notATree()
	}
	return call, c.Err()
}

// namedInlined is inlined, with the name of the callee.
func (f Func) namedInlined(index int32) (inlinedCall, string, error) {
	call, err := f.inlined(index)
	if err != nil {
		return call, "", err
	}
	name, err := text(f.table.names, call.name)
	return call, name, err
}

func (f Func) notATree() error {
	return wire.Errorf(section, uint64(f.inlineTree), "the inlined calls of the function at %v do not make a tree", f.Range.Low)
}

// Copy is the code of one call in the source, without that of the calls that are inlined into it.
type Copy struct {
	Func    string
	Wrapper bool
	Ranges  []addr.Range
	// The rest is set only for an inlined call. Caller is the copy that makes the call, and Mark an instruction of
	// that one which has the call's position.
	Caller *Copy
	Mark   addr.Link
	// FirstLine is the line that declares Func. It is 0 before Go 1.20.
	FirstLine int

	// index is its place in the inline tree, or -1.
	index int32
}

// Copies divides the function's code: first its own, and then that of each call that was inlined into it.
func (f Func) Copies() ([]*Copy, error) {
	own := &Copy{Func: f.Name, Wrapper: f.Wrapper, index: -1}
	if f.inlineIndex == 0 {
		own.Ranges = []addr.Range{f.Range}
		return []*Copy{own}, nil
	}
	type run struct {
		end addr.Link
		of  *Copy
	}
	var runs []run
	var treeErr error
	copies, copyOf := []*Copy{own}, map[int32]*Copy{-1: own}
	err := f.walk(f.inlineIndex, func(r addr.Range, index int32) bool {
		c := copyOf[index]
		if c == nil {
			call, name, err := f.namedInlined(index)
			c = &Copy{Func: name, Wrapper: f.table.isWrapper(call.id), Mark: call.mark, FirstLine: call.firstLine, index: index}
			copyOf[index], copies, treeErr = c, append(copies, c), err
		}
		c.Ranges, runs = append(c.Ranges, r), append(runs, run{r.High, c})
		return treeErr == nil
	})
	if err = cmp.Or(err, treeErr); err != nil {
		return nil, err
	}
	for _, c := range copies[1:] {
		// A caller comes before its callees in the tree, so a chain of callers ends.
		i := sort.Search(len(runs), func(i int) bool { return runs[i].end > c.Mark })
		if i == len(runs) || runs[i].of.index >= c.index {
			return nil, f.notATree()
		}
		c.Caller = runs[i].of
	}
	return copies, nil
}

// Inliners returns, by the name of each function that was inlined, the entries of the functions that hold its calls.
// The map is shared.
func (t *Table) Inliners() (map[string][]addr.Link, error) { return t.inliners() }

func (t *Table) readInliners() (map[string][]addr.Link, error) {
	byOffset := map[uint32][]addr.Link{}
	for i := range t.count {
		f, err := t.record(i)
		if err != nil {
			return nil, err
		}
		var treeErr error
		err = f.walk(f.inlineIndex, func(_ addr.Range, index int32) bool {
			if index == -1 {
				return true
			}
			var call inlinedCall
			call, treeErr = f.inlined(index)
			if holders := byOffset[call.name]; len(holders) == 0 || holders[len(holders)-1] != f.Range.Low {
				byOffset[call.name] = append(holders, f.Range.Low)
			}
			return treeErr == nil
		})
		if err = cmp.Or(err, treeErr); err != nil {
			return nil, err
		}
	}
	inliners := make(map[string][]addr.Link, len(byOffset))
	for offset, holders := range byOffset {
		name, err := text(t.names, offset)
		if err != nil {
			return nil, err
		}
		inliners[name] = append(inliners[name], holders...)
	}
	return inliners, nil
}
