package compile

import (
	"cmp"
	"fmt"
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"golang.org/x/sys/unix"

	"probescript/internal/plan"
)

// StoreControl is what the programs share with their owner about the plan.Store.
//
// A hit holds a lock from its plan.Hold to its end: the first one or, in a store that is by thread, the one of its thread's
// id. It may sleep meanwhile, but not once it is Committing. It changes the store only then, and only if it finds Recalled
// still 0. So the owner has the store to itself once it has set Recalled and then seen no lock Committing.
type StoreControl struct {
	Locks [1024]struct {
		State atomic.Uint64
		// Latest is the latest time of a holder.
		Latest uint64
		_      [48]byte // a cache line for each
	}
	Recalled atomic.Uint64
	_        [56]byte
	// Made counts the entries that were ever made in a map, up to keptEntries.
	Made uint64
	_    [56]byte
	// Filled counts the times that a key of an ordered store has gained an item.
	Filled uint64
	// Stacks counts the numbers of stacks, and Untaken the bytes of their records that the owner has yet to pass on.
	Stacks  atomic.Uint64
	Untaken atomic.Int64
}

// The states of a lock.
const (
	unlocked = iota
	locked
	Committing
)

// StoreValue is a value in a map of the store. One whose Tag is 0 stands for no entry.
type StoreValue struct {
	plan.Item
	// Order is what StoreControl.Filled was as the key gained its item.
	Order uint64
}

// StoreMap is the name of the store's maps. There is one for each length of key.
const StoreMap = "ps_store"

// The room in those maps.
const (
	maxShortKeys  = plan.MaxEntries
	maxLongKeys   = 1 << 18
	maxThreadKeys = 1 << 16
)

// keptEntries is how many entries may be made before a deleted one leaves its map. Most keys soon come again, and to find
// one is quicker than to make it.
const keptEntries = 1 << 12

// kernelRounds bounds the wait for a lock at a kprobe or a tracepoint, which may have interrupted its holder. It is about
// a tenth of a millisecond.
const kernelRounds = 1 << 15

const (
	controlStore  = uint32(unsafe.Offsetof(Control{}.Store))
	storeRecalled = controlStore + uint32(unsafe.Offsetof(StoreControl{}.Recalled))
	storeMade     = controlStore + uint32(unsafe.Offsetof(StoreControl{}.Made))
	storeFilled   = controlStore + uint32(unsafe.Offsetof(StoreControl{}.Filled))

	lockCount  = int32(len(StoreControl{}.Locks))
	lockSize   = int32(unsafe.Sizeof(StoreControl{}.Locks[0]))
	lockState  = int16(unsafe.Offsetof(StoreControl{}.Locks[0].State))
	lockLatest = int16(unsafe.Offsetof(StoreControl{}.Locks[0].Latest))

	itemTag   = int16(unsafe.Offsetof(plan.Item{}.Tag))
	itemWord  = int16(unsafe.Offsetof(plan.Item{}.Word))
	itemSize  = int16(unsafe.Sizeof(plan.Item{}))
	itemOrder = int16(unsafe.Offsetof(StoreValue{}.Order))
)

// These lie just before the variables in the scratch buffer: a key, a StoreValue, and the items that the puts replaced.
const (
	storeRoom    = 8*plan.LongKey + int16(unsafe.Sizeof(StoreValue{})) + plan.MaxPuts*itemSize
	atStoreKey   = -storeRoom
	atStoreValue = atStoreKey + 8*plan.LongKey
	atReplaced   = atStoreValue + int16(unsafe.Sizeof(StoreValue{}))
)

// ifStoreRecalled goes to a label if the store has been recalled.
func (c steps) ifStoreRecalled(to label) {
	c.emit(asm.LoadMapValue(asm.R1, c.env.Control.FD(), storeRecalled), asm.LoadMem(asm.R1, asm.R1, 0, asm.DWord))
	c.ifImm(asm.JNE, asm.R1, 0, to)
}

// share runs the steps after s, and recalls the store if they send the hit.
func (c steps) share(s *plan.Share, handled, send label) {
	recall := c.label()
	c.ifStoreRecalled(send)
	c.tables = s.Store
	c.step(s.Then, handled, recall)
	c.mark(recall)
	c.emit(asm.LoadMapValue(asm.R1, c.env.Control.FD(), storeRecalled), asm.Mov.Imm(asm.R2, 1), Atomic(asm.Xchg, asm.R1, asm.R2, asm.DWord, 0))
	c.jump(send)
}

// lockIndex leaves the index of the hit's lock in R1.
func (c steps) lockIndex() {
	if c.tables.ByThread {
		c.emit(asm.LoadMem(asm.R1, scratch, c.header+headerTID, asm.Word))
	} else {
		c.emit(asm.Mov.Imm(asm.R1, 0))
	}
}

// findLock points R2 at the lock whose index is in R1.
func (c steps) findLock() {
	c.emit(
		asm.And.Imm(asm.R1, lockCount-1),
		asm.Mul.Imm(asm.R1, lockSize),
		asm.LoadMapValue(asm.R2, c.env.Control.FD(), controlStore),
		asm.Add.Reg(asm.R2, asm.R1),
	)
}

// tryLock leaves 0 in R0 if it has taken the lock at R2.
func (c steps) tryLock() {
	c.emit(asm.Mov.Imm(asm.R0, unlocked), asm.Mov.Imm(asm.R1, locked), Atomic(asm.CmpXchg, asm.R2, asm.R1, asm.DWord, lockState))
}

// setLock changes the state of the lock that the hit holds. The exchange is a full barrier.
func (c steps) setLock(state int32) {
	c.lockIndex()
	c.findLock()
	c.emit(asm.Mov.Imm(asm.R1, state), Atomic(asm.Xchg, asm.R2, asm.R1, asm.DWord, lockState))
}

// hold takes the lock, runs the steps after h, and gives the lock back.
func (c steps) hold(h *plan.Hold, handled, send label) {
	held, later, timed := c.label(), c.label(), c.label()
	time := c.variable(h.Into)
	c.eval(h.Time, 0, send)
	c.emit(put(time, acc))
	c.lockIndex()
	c.findLock()
	c.tryLock()
	c.ifImm(asm.JEq, asm.R0, 0, held)
	if c.env.Loops {
		c.lockIndex()
		c.emit(asm.Mov.Imm(asm.R2, 0))
		c.call(routine{"await_lock", c.awaitLock})
		c.ifImm(asm.JEq, asm.R0, 0, held)
	}
	c.jump(send)

	c.mark(held)
	c.lockIndex()
	c.findLock()
	c.emit(asm.LoadMem(asm.R1, asm.R2, lockLatest, asm.DWord), get(acc, time))
	c.ifReg(asm.JGT, acc, asm.R1, later)
	c.emit(put(time, asm.R1))
	c.jump(timed)
	c.mark(later)
	c.emit(asm.StoreMem(asm.R2, lockLatest, acc, asm.DWord))
	c.mark(timed)

	handledHeld, sendHeld := c.label(), c.label()
	c.step(h.Then, handledHeld, sendHeld)
	c.mark(handledHeld)
	c.setLock(unlocked)
	c.jump(handled)
	c.mark(sendHeld)
	c.setLock(unlocked)
	c.jump(send)
}

// awaitLock is a routine that takes the index of a lock, and returns 0 if it has taken that. It spins as awaitScratch does.
func (c steps) awaitLock() {
	const taken = -1 // in place of the index
	round := routine{"try_lock", func() {
		busy, over := c.label(), c.label()
		c.emit(asm.Mov.Reg(asm.R6, asm.R2))
		c.ifStoreRecalled(over)
		c.emit(asm.LoadMem(asm.R1, asm.R6, 0, asm.DWord))
		c.findLock()
		c.emit(asm.LoadMem(asm.R1, asm.R2, lockState, asm.DWord))
		c.ifImm(asm.JNE, asm.R1, unlocked, busy)
		c.tryLock()
		c.ifImm(asm.JNE, asm.R0, 0, busy)
		c.emit(asm.Mov.Imm(asm.R1, taken), asm.StoreMem(asm.R6, 0, asm.R1, asm.DWord))
		c.mark(over)
		c.ret(1)
		c.mark(busy)
		c.ret(0)
	}}
	rounds := int32(maxRounds)
	if c.env.Hook != Uprobe {
		rounds = kernelRounds
	}
	c.emit(
		asm.StoreMem(asm.RFP, stackLoop, asm.R1, asm.DWord),
		asm.Mov.Imm(asm.R1, rounds),
		address(asm.R2, round.name),
		asm.Mov.Reg(asm.R3, asm.RFP), asm.Add.Imm(asm.R3, stackLoop),
		asm.Mov.Imm(asm.R4, 0),
		asm.FnLoop.Call(),
		asm.LoadMem(asm.R0, asm.RFP, stackLoop, asm.DWord),
		asm.Sub.Imm(asm.R0, taken),
	)
	c.exit()
	c.callbacks = append(c.callbacks, round)
}

// storeKey evaluates a key into its place.
func (c steps) storeKey(key []plan.Expr, failed label) {
	for i, e := range key {
		c.eval(e, 0, failed)
		c.emit(put(c.variables+atStoreKey+8*int16(i), acc))
	}
}

// withEntry calls a routine that looks up the key in its place. The routine goes on with one of two functions, which must
// return from it: found has the entry in R0.
func (c steps) withEntry(name string, key []plan.Expr, found, missing func(m *ebpf.Map)) {
	room := uint32(maxShortKeys)
	if c.tables.ByThread {
		room = maxThreadKeys
	} else if len(key) == plan.LongKey {
		room = maxLongKeys
	}
	m, err := c.env.Map(MapSpec{StoreMap, ebpf.Hash, 8 * uint32(len(key)), uint32(unsafe.Sizeof(StoreValue{})), room, unix.BPF_F_NO_PREALLOC})
	c.err = cmp.Or(c.err, err)
	c.emit(get(asm.R1, atIndex), asm.Mov.Imm(asm.R2, 0))
	c.call(routine{fmt.Sprint(name, len(key)), func() {
		absent, lost := c.label(), c.label()
		c.findScratch(asm.R1, lost)
		c.inStore(m, asm.FnMapLookupElem)
		c.ifImm(asm.JEq, asm.R0, 0, absent)
		found(m)
		c.mark(absent)
		missing(m)
		c.mark(lost)
		c.ret(1)
	}})
}

// inStore calls a helper with a map and the key.
func (c steps) inStore(m *ebpf.Map, helper asm.BuiltinFunc) {
	c.emit(asm.LoadMapPtr(asm.R1, m.FD()))
	c.point(asm.R2, c.variables+atStoreKey)
	c.emit(helper.Call())
}

// copyItem copies an item within the scratch buffer.
func (c steps) copyItem(to, from int16) {
	c.emit(get(asm.R1, from+itemTag), put(to+itemTag, asm.R1), get(asm.R1, from+itemWord), put(to+itemWord, asm.R1))
}

// getItem reads an item into the variables of g.
func (c steps) getItem(g *plan.Get, send label) {
	value := c.variables + atStoreValue
	c.storeKey(g.Key, send)
	c.withEntry("get", g.Key, func(*ebpf.Map) {
		for _, at := range []int16{itemTag, itemWord} {
			c.emit(asm.LoadMem(asm.R1, asm.R0, at, asm.DWord), put(value+at, asm.R1))
		}
		c.ret(0)
	}, func(*ebpf.Map) {
		c.zero(value, itemSize)
		c.ret(0)
	})
	c.copyItem(c.variable(g.Into), value)
}

// commit makes a tally's puts and counts the hit, or else does neither and goes to send. Only a new entry and the count can
// fail. So the deletions come last, and the other puts are undone after a failure.
func (c steps) commit(t *plan.Tally, send label) {
	if len(t.Puts) == 0 {
		c.tally(t, send)
		return
	}
	value, done := c.variables+atStoreValue, c.label()
	replaced := func(i int) int16 { return c.variables + atReplaced + int16(i)*itemSize }
	sets := slices.DeleteFunc(slices.Clone(t.Puts), func(p plan.Put) bool { return p.Tag == nil })
	undo := []label{send} // by the number of puts that have been made
	c.setLock(Committing)
	c.ifStoreRecalled(send)
	for i, p := range sets {
		c.eval(p.Tag, 0, undo[i])
		c.emit(put(value+itemTag, acc))
		c.eval(p.Word, 0, undo[i])
		c.emit(put(value+itemWord, acc))
		c.exchange(p.Key, undo[i])
		c.ifImm(asm.JNE, asm.R0, 0, undo[i])
		c.copyItem(replaced(i), value)
		undo = append(undo, c.label())
	}
	c.tally(t, undo[len(sets)])
	for _, p := range t.Puts {
		if p.Tag == nil {
			c.deleteItem(p.Key, done)
		}
	}
	c.jump(done)
	for i, p := range slices.Backward(sets) {
		c.mark(undo[i+1])
		c.copyItem(value, replaced(i))
		c.exchange(p.Key, send)
	}
	c.jump(send)
	c.mark(done)
}

// exchange swaps the item of a key with the one at atStoreValue, and leaves 0 in R0 if it could.
func (c steps) exchange(key []plan.Expr, failed label) {
	value, ordered := c.variables+atStoreValue, c.tables.Ordered
	nextOrder := func(entry asm.Register, at int16) {
		if ordered {
			c.emit(asm.Mov.Imm(asm.R1, 1))
			c.addToStore(storeFilled)
			c.emit(asm.StoreMem(entry, at+itemOrder, asm.R1, asm.DWord))
		}
	}
	c.storeKey(key, failed)
	c.withEntry("exchange", key, func(*ebpf.Map) {
		placed := c.label()
		c.emit(asm.LoadMem(asm.R1, asm.R0, itemTag, asm.DWord))
		c.ifImm(asm.JNE, asm.R1, 0, placed)
		nextOrder(asm.R0, 0)
		c.mark(placed)
		for _, at := range []int16{itemTag, itemWord} {
			c.emit(asm.LoadMem(asm.R1, asm.R0, at, asm.DWord), get(asm.R2, value+at), asm.StoreMem(asm.R0, at, asm.R2, asm.DWord), put(value+at, asm.R1))
		}
		c.ret(0)
	}, func(m *ebpf.Map) {
		counted := c.label()
		c.loadMade()
		c.ifImm(asm.JGE, asm.R1, keptEntries, counted)
		c.emit(asm.Mov.Imm(asm.R1, 1))
		c.addToStore(storeMade)
		c.mark(counted)
		nextOrder(scratch, value)
		c.emit(asm.Mov.Imm(asm.R4, int32(ebpf.UpdateNoExist)))
		c.point(asm.R3, value)
		c.inStore(m, asm.FnMapUpdateElem)
		c.zero(value, itemSize)
		c.exit()
	})
}

// addToStore adds R1 to a count of StoreControl, and leaves in R1 what that was before. It overwrites R2.
func (c steps) addToStore(count uint32) {
	c.emit(asm.LoadMapValue(asm.R2, c.env.Control.FD(), count), Atomic(asm.FetchAdd, asm.R2, asm.R1, asm.DWord, 0))
}

// loadMade leaves StoreControl.Made in R1.
func (c steps) loadMade() {
	c.emit(asm.LoadMapValue(asm.R1, c.env.Control.FD(), storeMade), asm.LoadMem(asm.R1, asm.R1, 0, asm.DWord))
}

// deleteItem cannot fail: if the entry stays in its map, it has no tag.
func (c steps) deleteItem(key []plan.Expr, failed label) {
	c.storeKey(key, failed)
	c.withEntry("delete", key, func(m *ebpf.Map) {
		kept := c.label()
		c.emit(asm.Mov.Imm(asm.R1, 0), asm.StoreMem(asm.R0, itemTag, asm.R1, asm.DWord), asm.StoreMem(asm.R0, itemWord, asm.R1, asm.DWord))
		c.loadMade()
		c.ifImm(asm.JLT, asm.R1, keptEntries, kept)
		c.inStore(m, asm.FnMapDeleteElem)
		c.mark(kept)
		c.ret(0)
	}, func(*ebpf.Map) { c.ret(0) })
}
