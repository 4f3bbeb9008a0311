package compile

import (
	"cmp"
	"fmt"
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
)

// Control is what the programs that run handlers share with their owner.
//
// Tallies lie in pairs of maps. Programs use the one that Side names, and count themselves Busy meanwhile. So the owner
// has the other to itself once it has changed Side and then seen each count at 0.
type Control struct {
	Busy [256]struct {
		Count atomic.Uint64
		_     [56]byte // a cache line for each CPU
	}
	Cells [CellsSize / 8]uint64
	Store StoreControl
	Side  atomic.Uint32
	// Recalled is not 0 for a probe whose hits must all be sent.
	Recalled [backend.MaxPoints]byte
}

// CellsSize is the room for all Cells.
const CellsSize = 256 << 10

// Cells are where a tally that has no key lies in Control.Cells, which is quicker to reach than a map: a value for each
// side and each CPU. CPUs is a power of two.
type Cells struct{ Start, Stride, CPUs int }

// At returns the offset of one value.
func (c Cells) At(side, cpu int) int { return c.Start + (side*c.CPUs+cpu)*c.Stride }

// End returns the offset after them all.
func (c Cells) End() int { return c.At(2, 0) }

// TallyKey begins a key in a map of tallies. The words of the plan.Tally follow, and then zeros.
type TallyKey struct {
	Point uint32
	// Tally is its index in plan.Tallies. Each CPU has its own entries, so that none waits for another's cache.
	Tally, CPU uint16
}

// TallyValue begins a value. A plan.Summed follows for each sum, with the complement of its Least.
type TallyValue struct{ Count, First uint64 }

// TallyMap is the name of the maps of tallies, followed by their side. MaxTallies is the room in each.
const (
	TallyMap   = "ps_tallies"
	MaxTallies = 1 << 14
)

const (
	controlCells    = uint32(unsafe.Offsetof(Control{}.Cells))
	controlSide     = uint32(unsafe.Offsetof(Control{}.Side))
	controlRecalled = uint32(unsafe.Offsetof(Control{}.Recalled))

	keyPoint = int16(unsafe.Offsetof(TallyKey{}.Point))
	keyTally = int16(unsafe.Offsetof(TallyKey{}.Tally))
	keyCPU   = int16(unsafe.Offsetof(TallyKey{}.CPU))
	keyWords = int16(unsafe.Sizeof(TallyKey{}))

	valueCount = int16(unsafe.Offsetof(TallyValue{}.Count))
	valueFirst = int16(unsafe.Offsetof(TallyValue{}.First))
	valueSums  = int16(unsafe.Sizeof(TallyValue{}))

	sumLow      = int16(unsafe.Offsetof(plan.Summed{}.Low))
	sumHigh     = int16(unsafe.Offsetof(plan.Summed{}.High))
	sumLeast    = int16(unsafe.Offsetof(plan.Summed{}.Least))
	sumGreatest = int16(unsafe.Offsetof(plan.Summed{}.Greatest))
	sumSize     = int16(unsafe.Sizeof(plan.Summed{}))
)

// These lie before the variables and the store's room in the scratch buffer: a key, the words to add up, and a new entry's value.
const (
	tallyRoom  = keyRoom + 8*plan.MaxSums + valueSums + plan.MaxSums*sumSize + storeRoom
	keyRoom    = 8 * 64
	atTallyKey = -tallyRoom
	atAmounts  = atTallyKey + keyRoom
	atNewValue = atAmounts + 8*plan.MaxSums
)

// tallyShape is all that the routine for a tally depends on.
type tallyShape struct {
	keySize  int16
	sums     int16
	extremes uint8 // a bit for each sum
	byStack  bool
}

func (s tallyShape) valueSize() int16 { return valueSums + s.sums*sumSize }

// tally counts the hit, or goes to send.
func (c *compiler) tally(t *plan.Tally, send label) {
	key := c.variables + atTallyKey
	shape := tallyShape{keySize: 8 << bits.Len(uint(len(t.Key))), sums: int16(len(t.Sums)), byStack: t.IsByStack()}
	for i, e := range t.Key {
		if stack, ok := e.(plan.StackKey); ok {
			c.stackKey(stack, send)
		} else {
			c.eval(e, 0, send)
		}
		c.emit(put(key+keyWords+8*int16(i), acc))
	}
	for i, sum := range t.Sums {
		c.eval(sum.Value, 0, send)
		if c.emit(put(c.variables+atAmounts+8*int16(i), acc)); sum.Extremes {
			shape.extremes |= 1 << i
		}
	}
	index := c.tallies
	if c.tallies++; len(t.Key) == 0 && c.cells != nil {
		if cells, ok := c.cells(int(c.row), int(index), int(shape.valueSize())); ok {
			c.count(shape, func(found, _ label) { c.findCell(cells, found) })
			return
		}
	}
	used := keyWords + 8*int16(len(t.Key))
	c.zero(key+used, shape.keySize-used)
	c.emit(asm.StoreImm(scratch, key+keyTally, index, asm.Half), get(asm.R1, atIndex), asm.Mov.Imm(asm.R2, 0))
	var sides [2]*ebpf.Map
	for side := range sides {
		// The entries are made beforehand. To free many starts a slow grace period, which removing a probe then waits for.
		var err error
		sides[side], err = c.env.Map(MapSpec{fmt.Sprint(TallyMap, side), ebpf.Hash, uint32(shape.keySize), uint32(shape.valueSize()), MaxTallies, 0})
		c.err = cmp.Or(c.err, err)
	}
	c.call(routine{fmt.Sprintf("tally%d_%d_%d_%t", shape.keySize, shape.sums, shape.extremes, shape.byStack), func() { c.countInMap(shape, sides) }})
	c.ifImm(asm.JNE, asm.R0, 0, send)
}

// countInMap is a routine that takes the index of the scratch buffer, and returns 0 if it has counted the hit.
func (c *compiler) countInMap(shape tallyShape, sides [2]*ebpf.Map) {
	key, lost := c.variables+atTallyKey, c.label()
	c.findScratch(asm.R1, lost)
	c.emit(asm.LoadMem(asm.R1, scratch, c.header+headerPoint, asm.Word), asm.StoreMem(scratch, key+keyPoint, asm.R1, asm.Word))
	c.count(shape, func(found, full label) {
		second := c.label()
		c.emit(asm.StoreMem(scratch, key+keyCPU, asm.R0, asm.Half))
		c.ifImm(asm.JNE, asm.R1, 0, second)
		c.findEntry(sides[0], shape, found, full)
		c.mark(second)
		c.findEntry(sides[1], shape, found, full)
	})
	c.exit()
	c.mark(lost)
	c.ret(1)
}

// count adds the hit to a value, and leaves 0 in R0 if it could. The code of find starts with the CPU in R0 and the side
// in R1, and goes to found with the value in R0.
func (c *compiler) count(shape tallyShape, find func(found, full label)) {
	const busy, entry, result = asm.R7, asm.R8, asm.R9
	found, done := c.label(), c.label()
	c.emit(
		asm.FnGetSmpProcessorId.Call(),
		asm.Mov.Reg(asm.R1, asm.R0),
		asm.And.Imm(asm.R1, int32(len(Control{}.Busy)-1)),
		asm.Mul.Imm(asm.R1, int32(unsafe.Sizeof(Control{}.Busy[0]))),
		asm.LoadMapValue(busy, c.env.Control.FD(), 0),
		asm.Add.Reg(busy, asm.R1),
		asm.Mov.Imm(result, 1),
		asm.Mov.Imm(asm.R1, 1),
		Atomic(asm.FetchAdd, busy, asm.R1, asm.DWord, 0), // one that fetches is a full barrier
		asm.LoadMapValue(asm.R1, c.env.Control.FD(), controlSide),
		asm.LoadMem(asm.R1, asm.R1, 0, asm.Word),
	)
	find(found, done)
	c.mark(found)
	c.emit(asm.Mov.Reg(entry, asm.R0), asm.Mov.Imm(result, 0))
	c.increment(entry, valueCount)
	for i := range shape.sums {
		c.emit(get(asm.R2, c.variables+atAmounts+8*i))
		c.addUp(entry, valueSums+i*sumSize, shape.extremes>>i&1 != 0)
	}
	c.mark(done)
	c.emit(asm.Mov.Imm(asm.R1, -1), Atomic(asm.FetchAdd, busy, asm.R1, asm.DWord, 0), asm.Mov.Reg(asm.R0, result))
}

// findCell is a find for count.
func (c *compiler) findCell(cells Cells, found label) {
	c.emit(
		asm.And.Imm(asm.R0, int32(cells.CPUs-1)),
		asm.And.Imm(asm.R1, 1),
		asm.Mul.Imm(asm.R1, int32(cells.CPUs)),
		asm.Add.Reg(asm.R1, asm.R0),
		asm.Mul.Imm(asm.R1, int32(cells.Stride)),
		asm.LoadMapValue(asm.R8, c.env.Control.FD(), controlCells+uint32(cells.Start)),
		asm.Add.Reg(asm.R8, asm.R1),
		asm.Mov.Reg(asm.R0, asm.R8),
		asm.LoadMem(asm.R1, asm.R0, valueCount, asm.DWord),
	)
	c.ifImm(asm.JNE, asm.R1, 0, found)
	c.emit(asm.FnKtimeGetNs.Call(), asm.StoreMem(asm.R8, valueFirst, asm.R0, asm.DWord), asm.Mov.Reg(asm.R0, asm.R8))
}

// findEntry goes to found with the key's entry in R0, after making that if it must, or else to full.
func (c *compiler) findEntry(m *ebpf.Map, shape tallyShape, found, full label) {
	key, value := c.variables+atTallyKey, c.variables+atNewValue
	arguments := func() {
		c.emit(asm.LoadMapPtr(asm.R1, m.FD()))
		c.point(asm.R2, key)
	}
	lookUp := func() {
		arguments()
		c.emit(asm.FnMapLookupElem.Call())
		c.ifImm(asm.JNE, asm.R0, 0, found)
	}
	lookUp()
	if shape.byStack {
		c.sendChain(full)
	}
	c.zero(value, shape.valueSize())
	c.emit(asm.FnKtimeGetNs.Call(), put(value+valueFirst, asm.R0))
	arguments()
	c.point(asm.R3, value)
	c.emit(asm.Mov.Imm(asm.R4, int32(ebpf.UpdateNoExist)), asm.FnMapUpdateElem.Call())
	lookUp()
	c.jump(full)
}

func (c *compiler) increment(entry asm.Register, at int16) {
	c.emit(asm.Mov.Imm(asm.R1, 1), Atomic(asm.AddAtomic, entry, asm.R1, asm.DWord, at))
}

// addUp enters R2 in a plan.Summed.
func (c *compiler) addUp(entry asm.Register, at int16, extremes bool) {
	noCarry := c.label()
	c.emit(asm.Mov.Reg(asm.R1, asm.R2), Atomic(asm.FetchAdd, entry, asm.R1, asm.DWord, at+sumLow), asm.Add.Reg(asm.R1, asm.R2))
	c.ifReg(asm.JGE, asm.R1, asm.R2, noCarry)
	c.increment(entry, at+sumHigh)
	c.mark(noCarry)
	if extremes {
		c.raise(entry, at+sumGreatest)
		c.emit(asm.Xor.Imm(asm.R2, -1))
		c.raise(entry, at+sumLeast)
	}
}

// raise makes a word at least R2. Only its own CPU writes it, so a try fails only if this thread is preempted or
// interrupted within it, by a hit that raises the same word.
func (c *compiler) raise(entry asm.Register, at int16) {
	const tries = 4
	done := c.label()
	for range tries {
		c.emit(asm.LoadMem(asm.R0, entry, at, asm.DWord))
		c.ifReg(asm.JGE, asm.R0, asm.R2, done)
		c.emit(Atomic(asm.CmpXchg, entry, asm.R2, asm.DWord, at))
	}
	c.mark(done)
}
