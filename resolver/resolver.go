package resolver

import (
	"errors"
	"sync"

	"probescript/internal/addr"
	"probescript/internal/bound"
	"probescript/internal/plan"
	"probescript/internal/private"
	"probescript/resolver/internal/sites"
)

// Config says where a Resolver looks for debug information and sources.
type Config struct {
	DebugDirs  []string
	SourceDirs []string
	// Progress, if set, is told of slow work, such as a download.
	Progress func(string)
	// Kernel is the running one, as runtime.RunningKernel gives it. Without it no spec can reach the running kernel.
	Kernel *Kernel
	// Vmlinux, if set, is the file that "kernel" means.
	Vmlinux string
}

// Programs are the files that a trace concerns. A TARGET is looked up among them first.
type Programs struct {
	// Executables are those of the command or of the attached processes. A spec without a TARGET means these.
	Executables []File
	// Loaded are the files that the traced processes have mapped.
	Loaded []File
	// Settings are those of the processes that run the Executables.
	Settings []Setting
}

// Setting is the environment in which a running process looks for files.
type Setting struct {
	// Root is as in File. Dir is its working folder, as it knows that, and Env its environment.
	Root, Dir string
	Env       []string
}

// File is a file of a traced process.
type File struct {
	// Name is its path as the process knows it.
	Name string
	// Path opens it from this process.
	Path string
	// Root opens the process's root folder, in which debug files are looked for too. It is "" if that is our own.
	Root string
}

// Query is what to resolve.
type Query struct {
	Spec string
	// Exprs are the values to capture. Nil means "$params", where there are any to name.
	Exprs []string
	// MaxString and MaxItems bound strings and lists. Zero means 1024 bytes and 64 items.
	MaxString, MaxItems int
	// Reads, unless it is nil, names the only values that will be read. The maps and linked lists in the others are nil, which
	// saves walking them at each hit.
	Reads []string
	// Uretprobe makes a %return use the kernel's return probe. It costs less, but breaks a program that unwinds or
	// switches the stack during the call, and drops returns past a depth of 64. It is refused for Go.
	Uretprobe bool
	// Offline says that the sites will only be described, so they need not be those of the running kernel, nor the
	// cheapest to probe.
	Offline  bool
	Programs Programs
	// Interrupted, if it is set, is polled while the query is resolved. Once it says so, Resolve returns ErrInterrupted.
	Interrupted func() bool
}

// Result is the sites of a query, and what its user should be told about them.
type Result struct {
	Sites []Site
	// Unseen stands for the functions that the spec names, which may be called, and have no site. Each has a Bound, and
	// no Points.
	Unseen   []Site
	Warnings []string
}

// Site is one instruction at which a probe fires.
type Site struct {
	// Target is the path of the program or library.
	Target string
	// Func, File and Line are its position in the source. They are zero if that is not known.
	Func string
	File string
	Line int
	// Address and Offset are those of the instruction at which the event is made.
	Address addr.Link
	Offset  addr.Offset
	// Symbol and InSymbol give Address as in "vfs_read+90".
	Symbol   string
	InSymbol addr.InSymbol
	Inlined  bool
	// Returns says that it is a %return. Timed says that its value named duration is the time that the call took, and not a
	// variable of the program.
	Returns, Timed bool
	// Vars are the values that its events hold.
	Vars []Var
	// Why says why this instruction was chosen.
	Why string
	// Bound says how the number of its events may differ from that of the calls or passes in the source.
	Bound Bound
	// Doubts are the reasons for the Bound, one sentence each.
	Doubts []string

	planned //nolint:unused // private.Of reads it
}

// planned holds the points that make up a site, for the back ends.
type planned = private.Field[plan.Site] //nolint:unused // private.Of reads it

// Bound is how a figure may be off, and why. Its Kind prints as "at_least" or "about". The zero value is exact.
type Bound = bound.Bound

// Var describes a value at a site.
type Var struct {
	Name string
	// Type is spelled as in the source.
	Type string
	// Place is its location, or the reason that it cannot be read.
	Place    string
	Readable bool
}

// ErrNoTarget is wrapped by the error for a TARGET that was found nowhere.
var ErrNoTarget = errors.New("no such file")

// ErrInterrupted is the error of a query that was given up at the request of its Interrupted.
var ErrInterrupted = sites.ErrInterrupted

// Resolver resolves queries, and keeps the files that it has opened. Any goroutine may use it, or decode the values of
// its sites, and one lock serializes them. So Config.Progress must do neither.
//
// When the queries pause, it frees what it has decoded from large files, and calls debug.FreeOSMemory.
type Resolver struct {
	unwinders //nolint:unused // private.Of reads it

	// mu guards the rest, and the open files, which are read on first use.
	mu      sync.Mutex
	config  Config
	sources sites.Sources
	opened  []openFile
	kernels map[kernelKey]openKernel
	live    *runningKernel
	idle    idleRelease
}

// New returns a Resolver.
func New(config Config) *Resolver {
	r := &Resolver{config: config, kernels: map[kernelKey]openKernel{}, sources: sites.Sources{Dirs: config.SourceDirs}}
	*private.Of(r) = r.newUnwinder
	return r
}
