package backend

// Lingerer is a Backend whose breakpoints may outlast Detach, since the kernel is slow to remove them.
type Lingerer interface {
	// AwaitRemoval returns once the breakpoints of the detached points have gone.
	AwaitRemoval() error
}
