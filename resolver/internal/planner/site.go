package planner

import (
	"fmt"
	"sync"

	"probescript/internal/plan"
	"probescript/resolver/internal/capture"
	"probescript/resolver/internal/query/syntax"
	"probescript/resolver/internal/sites"
	"probescript/resolver/internal/unwind"
)

// Request is what to capture.
type Request struct {
	Items  []syntax.Item
	Limits capture.Limits
	// Reads, unless it is nil, names the only fields that are worth a walk.
	Reads []string
	// Uretprobe asks for the kernel's return probe, whether or not that is safe.
	Uretprobe bool
	// jumpsByKernel uses it only at the tail calls that would otherwise be taken for the return.
	jumpsByKernel bool
	// Offline says that no probe will be attached, so there is no need to look for cheaper alternatives.
	Offline bool
	// KernelStacks is set for anchors in the kernel, and names the frames of their $stack.
	KernelStacks *unwind.Kernel
	// Files is held by a shape that reads the open files while it decodes a value.
	Files sync.Locker
}

// Site is an anchor with the points that implement it.
type Site struct {
	sites.Anchor
	plan.Site
	Vars []Var
	// Timed says that one of the Vars is the call's duration.
	Timed bool
	// EndsEarly says that some returns are reported at a tail call, before their result is known.
	EndsEarly bool
	// MayUnwind says that the targets of those tail calls may inspect the return address.
	MayUnwind bool
	// Unknown holds, by the index of an item, the error for a name in it that is not in scope here.
	Unknown map[int]error
	// Raw lists the items that were read without a type.
	Raw []string
	// Warnings are about what the site cannot see.
	Warnings []string
}

// Var describes one value of a site.
type Var struct {
	Name, Type, Location string
	Readable             bool
}

// Refusal is the error for an anchor that cannot be probed, as opposed to a mistake in the request.
type Refusal struct{ error }

// Refuse returns a Refusal that gives this reason.
func Refuse(why string) error { return refuse("%s", why) }

func refuse(format string, args ...any) error { return Refusal{fmt.Errorf(format, args...)} }
