package runtime

import (
	"errors"

	"probescript/internal/plan"
	"probescript/internal/private"
	"probescript/resolver"
)

const defaultBuffer = 64 << 20

// Config says what a trace concerns, and how it runs.
type Config struct {
	// Backend is "bpf", "tracefs", "ptrace", or "auto" (also "") for the first of them that opens.
	Backend string
	// PIDs are running processes to trace, with their descendants.
	PIDs []int
	// Buffer bounds the memory of events that wait to be taken, or for their calls to return. Zero means 64 MiB. With that
	// or more, and no PIDs, further events of the commands wait in a temporary file, and this process runs at the highest
	// priority until Close. Otherwise they are counted as lost. Under ptrace the program waits instead.
	Buffer int64
	// Explain, if set, is told how the probes were placed. Warn, if set, is told what the user should know.
	Explain, Warn func(string)
	// OnLive, if set, is called once, when the first probes are in place. A command that Start starts has yet to run.
	OnLive func()
	// Resolver, if it is set, opens the files that stacks lead through, and those that are mapped later.
	// Otherwise the trace makes one.
	Resolver *resolver.Resolver

	handlers //nolint:unused // private.Of reads it
}

// handlers is for package lua, which can compile its handlers to run in the kernel.
type handlers = private.Field[*plan.Offloader[Probe, resolver.Site]] //nolint:unused // private.Of reads it

// ErrConfig is wrapped by the error for a Config that names no back end or has a negative Buffer.
var ErrConfig = errors.New("bad configuration")
