package pclntab

import (
	"cmp"
	"strings"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/wire"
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

	// ArgumentSize is the room that its caller makes for its arguments and results, in bytes.
	ArgumentSize int64

	table     *Table
	id, flags uint8
	// These are offsets into the table's parts.
	name, unit, sizes, files, lines, inlineIndex uint32
	// These are 0 where it has none.
	argsMap, inlineTree, argInfo addr.Link
}

// The flags of a function, and the indexes of its tables (internal/abi/symtab.go).
const (
	flagTopFrame, flagSPWrite, flagAsm = 1, 2, 4

	pcdataInlineIndex  = 2
	funcdataArgsMap    = 0
	funcdataInlineTree = 3
	funcdataArgInfo    = 5
)

// record reads the fixed part of function i. Its Range still includes the padding.
func (t *Table) record(i int) (Func, error) {
	c := wire.At(section, t.funcs, (2*uint64(i)+1)*t.slot)
	c.MoveTo(c.Uint(int(t.slot)))
	f := Func{table: t, Range: addr.Range{Low: t.entry(i), High: t.entry(i + 1)}}
	if t.address(&c, t.text) != f.Range.Low || f.Range.High < f.Range.Low {
		c.Failf("a function is not where the index says")
	}
	f.name, f.ArgumentSize = c.U32(), int64(int32(c.U32()))
	c.Skip(4) // the call of deferreturn
	f.sizes, f.files, f.lines = c.U32(), c.U32(), c.U32()
	pcdatas := uint64(c.U32())
	if f.unit = c.U32(); t.magic == magic120 {
		c.Skip(4) // the first line
	}
	f.id, f.flags = c.U8(), c.U8()
	c.Skip(1)
	funcdatas := c.U8()
	if pcdata := c.Sub(4 * pcdatas); pcdatas > pcdataInlineIndex {
		pcdata.Skip(4 * pcdataInlineIndex)
		f.inlineIndex = pcdata.U32()
	}
	if funcdatas > 0 {
		c.Skip(-c.Pos() % t.slot)
	}
	for n := range funcdatas {
		switch at := t.address(&c, t.funcData); n {
		case funcdataArgsMap:
			f.argsMap = at
		case funcdataInlineTree:
			f.inlineTree = at
		case funcdataArgInfo:
			f.argInfo = at
		}
	}
	return f, c.Err()
}

// highestID returns the highest funcID. It reads no more of a record than that and its address, as there may be very many.
func (t *Table) highestID() (highest uint8, err error) {
	between := uint64(8 * 4)
	if t.magic == magic120 {
		between += 4 // the first line
	}
	index, record := wire.At(section, t.funcs, 0), wire.At(section, t.funcs, 0)
	for range t.count {
		entry := t.address(&index, t.text)
		if record.MoveTo(index.Uint(int(t.slot))); t.address(&record, t.text) != entry {
			record.Failf("a function is not where the index says")
		}
		record.Skip(between)
		highest = max(highest, record.U8())
	}
	return highest, record.Err()
}

// impliedFlags returns the flags that Go 1.16 and 1.17 do not record. Any of the runtime's assembly may switch stacks.
func (f Func) impliedFlags() uint8 {
	files, _ := f.Files() // Lines reports the damage
	switch {
	case len(files) == 0 || !strings.HasSuffix(files[0], ".s"):
		return 0
	case f.Name == "runtime.goexit", f.Name == "runtime.rt0_go", f.Name == "runtime.sigtramp":
		return flagAsm | flagTopFrame
	case strings.HasPrefix(f.Name, "runtime.") && f.Name != "runtime.asyncPreempt" && !strings.HasPrefix(f.Name, "runtime.call"):
		return flagAsm | flagSPWrite
	}
	return flagAsm
}

// Parameters returns how many parameters the function has, from the list by which a traceback prints them
// (cmd/compile/internal/ssagen.EmitArgInfo). It is false before Go 1.17, and where that list is cut short.
func (f Func) Parameters() (int, bool) {
	const tooFar, more, endAggregate, startAggregate, end = 0xfb, 0xfc, 0xfd, 0xfe, 0xff
	if f.argInfo == 0 || !f.table.knowsFuncData() {
		return 0, false
	}
	c := wire.At("go:func.*", f.table.memory.BytesFrom(f.argInfo), 0)
	count, depth := 0, 0
	if strings.Contains(f.Name, "[") { // the list leaves out one, for the dictionary
		count++
	}
	for c.More() {
		op := c.U8()
		switch {
		case depth == 0 && (op == end || op == more):
			return count, op == end
		case depth == 0:
			count++
		}
		switch {
		case op == startAggregate:
			depth++
		case op == endAggregate:
			depth--
		case op < tooFar: // an offset, and then a size
			c.Skip(1)
		}
	}
	return 0, false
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
	if f.Name = name; t.magic == magic116 {
		f.flags |= f.impliedFlags()
	}
	f.Outermost, f.SwitchesStack = f.flags&flagTopFrame != 0, f.flags&flagSPWrite != 0
	// The assembler gives a map of the arguments only to functions that have them on the stack.
	f.StackABI = f.flags&flagAsm != 0 && f.argsMap != 0
	return f, cmp.Or(err, nameErr)
}

func (t *Table) isWrapper(id uint8) bool { return id != 0 && id == t.wrapper }

// walk calls visit for each range of code with its value in a pc-value table, until that returns false. A table is
// pairs of varints: the zig-zag change of the value, and the length of the range. Offset 0 is the empty table.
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
