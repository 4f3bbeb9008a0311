package plan

// The slots that the resolver does not use for the points of one site. A trace chooses among the hits with them.
const (
	// LastSiteSlot is the last that the resolver may use for a site.
	LastSiteSlot Slot = slotDrawn - 1
	// slotDrawn belongs to its site too. It carries the draw of a sample past a function's prologue.
	slotDrawn Slot = SlotChosen - 1
	// SlotChosen also does. It carries the choice of a call from its entry to its return.
	SlotChosen Slot = SlotCounter - 1
	// SlotCounter holds nothing. Each update of it adds one to a count that the back end keeps for the point.
	SlotCounter Slot = FirstProcessSlot - 1
	// FirstProcessSlot begins SharedSlots slots that are the same for all the sites in user code of one process.
	FirstProcessSlot Slot = FirstThreadSlot - SharedSlots
	// FirstThreadSlot begins SharedSlots slots of which each thread has its own, for all sites. Their frame is always 0, and to
	// store a 0 or a fault clears one. The child of a fork has those of the thread that made it, and an exec clears them.
	FirstThreadSlot Slot = 256 - SharedSlots

	// SharedSlots is the number of slots of a process, and of a thread.
	SharedSlots = 16
)

// IsShared reports whether the slot is that of a process or a thread, and not of a site.
func (s Slot) IsShared() bool { return s >= FirstProcessSlot }

// OfThread reports whether the slot is a thread's.
func (s Slot) OfThread() bool { return s >= FirstThreadSlot }

// Count returns the update that counts a hit, under a condition that may be nil.
func Count(when Expr) Update { return Update{When: when, Slot: SlotCounter, Frame: Const(0)} }

// SharingMachine is a Machine that has the state which belongs to no site. A plan that uses that needs one.
type SharingMachine interface {
	Machine
	// ProcessSlots and ThreadSlots return those of the hit. They are not nil.
	ProcessSlots() Slots
	ThreadSlots() Slots
	// Count takes an update of SlotCounter.
	Count()
}

// slotsWith returns the slots among which one lies.
func (in interpreter) slotsWith(slot Slot) Slots {
	switch {
	case slot.OfThread():
		return in.m.(SharingMachine).ThreadSlots()
	case slot.IsShared():
		return in.m.(SharingMachine).ProcessSlots()
	}
	return in.slots
}
