package backend

// Counter is the part of a Backend that keeps the counts of plan.SlotCounter. Every back end has it.
type Counter interface {
	// Counted returns that of a point. It outlasts Detach, and is complete once Sync has returned.
	Counted(id PointID) uint64
}
