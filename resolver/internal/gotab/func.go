package gotab

import (
	"cmp"
	"math"

	"probescript/internal/addr"
	"probescript/resolver/internal/wire"
)

// Func is a function's record: runtime._func.
type Func struct {
	Name string
	// Range is its code, without the padding after it.
	Range addr.Range
	// Outermost says that nothing called it. SwitchesStack says that it sets the stack pointer in a way that
	// FrameSize does not follow.
	Outermost, SwitchesStack bool
	// Wrapper says that the compiler generated it, to pass calls on.
	Wrapper bool
	// StackABI says that it is assembly that takes its arguments on the stack.
	StackABI bool

	table *Table
	id    uint8
	// These are offsets into the table's parts; inlineTree is one into its funcData.
	name, unit, sizes, files, lines, inlineIndex, inlineTree uint32
}

// The flags of a function, and the indexes of its tables (internal/abi/symtab.go).
const (
	flagTopFrame, flagSPWrite, flagAsm = 1, 2, 4

	pcdataInlineIndex  = 2
	funcdataArgsMap    = 0
	funcdataInlineTree = 3
	noFuncData         = math.MaxUint32
)

// record reads the fixed part of function i. Its Range still includes the padding.
func (t *Table) record(i int) (Func, error) {
	c := wire.At(section, t.funcs, 8*uint64(i)+4)
	c.MoveTo(uint64(c.U32()))
	f := Func{table: t, Range: addr.Range{Low: t.entry(i), High: t.entry(i + 1)}, inlineTree: noFuncData}
	if t.text+addr.Link(c.U32()) != f.Range.Low || f.Range.High < f.Range.Low {
		c.Failf("a function is not where the index says")
	}
	f.name = c.U32()
	c.Skip(8) // the size of the arguments, and the call of deferreturn
	f.sizes, f.files, f.lines = c.U32(), c.U32(), c.U32()
	pcdatas := uint64(c.U32())
	if f.unit = c.U32(); t.magic != magic118 {
		c.Skip(4) // the first line
	}
	f.id = c.U8()
	flags := c.U8()
	c.Skip(1)
	funcdatas := c.U8()
	if pcdata := c.Sub(4 * pcdatas); pcdatas > pcdataInlineIndex {
		pcdata.Skip(4 * pcdataInlineIndex)
		f.inlineIndex = pcdata.U32()
	}
	for n := range funcdatas {
		switch offset := c.U32(); n {
		case funcdataArgsMap:
			// The assembler gives a map of the arguments only to functions that have them on the stack.
			f.StackABI = flags&flagAsm != 0 && offset != noFuncData
		case funcdataInlineTree:
			f.inlineTree = offset
		}
	}
	f.Outermost, f.SwitchesStack = flags&flagTopFrame != 0, flags&flagSPWrite != 0
	return f, c.Err()
}

func (t *Table) function(i int) (Func, error) {
	f, err := t.record(i)
	if err != nil {
		return f, err
	}
	end := f.Range.Low
	err = f.walk(f.sizes, func(r addr.Range, _ int32) bool { end = r.High; return true })
	f.Range.High, f.Wrapper = end, t.isWrapper(f.id)
	name, nameErr := text(t.names, f.name)
	f.Name = name
	return f, cmp.Or(err, nameErr)
}

func (t *Table) isWrapper(id uint8) bool { return id != 0 && id == t.wrapper }

// walk gives visit each stretch of code with its value in a pc-value table, until that returns false. A table is
// pairs of varints: the zig-zag change of the value, and the length of the stretch. Offset 0 is the empty table.
func (f Func) walk(offset uint32, visit func(addr.Range, int32) bool) error {
	c := wire.At(section, f.table.values, uint64(offset))
	value, at := int32(-1), f.Range.Low
	for first := true; offset != 0 && at < f.Range.High; first = false {
		change := uint32(c.ULEB())
		if change == 0 && !first {
			break
		}
		value += int32(change>>1) ^ -int32(change&1)
		end := min(at+addr.Link(uint32(c.ULEB()))*f.table.quantum, f.Range.High)
		if c.Err() != nil || !visit(addr.Range{Low: at, High: end}, value) {
			break
		}
		at = end
	}
	return c.Err()
}

// valueAt returns a table's value at an address, or -1.
func (f Func) valueAt(offset uint32, at addr.Link) (int32, error) {
	found := int32(-1)
	err := f.walk(offset, func(r addr.Range, value int32) bool {
		if r.Contains(at) {
			found = value
		}
		return r.High <= at
	})
	return found, err
}

// FrameSize returns how far the stack pointer at an instruction lies below its value at the function's entry.
// It is negative where the table does not say, and where assembly has popped its own return address.
func (f Func) FrameSize(at addr.Link) (int64, error) {
	size, err := f.valueAt(f.sizes, at)
	return int64(size), err
}
