package capture

import (
	"maps"
	"slices"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/loc"
)

// Limits bound what one value may take.
type Limits struct{ MaxString, MaxItems int }

// The limits that users cannot change. Past them a value is cut, and marked so.
const (
	// MaxBytes is the most that one string, or the elements of one list, may take.
	MaxBytes = 32 << 10
	// maxBlock is the largest struct that is read in one piece.
	maxBlock = 4 << 10
	// maxFollowed is the most references and lists of unknown length that are followed to reach a value.
	maxFollowed = 4
	// maxInnerItems bounds a list of strings or the like inside another list.
	maxInnerItems = 8
	maxShapes     = 1 << 14
	// reservedCaptures is how many captures a large value leaves for the values after it.
	reservedCaptures = 64
)

// Builder collects the captures of one plan. Equal captures are taken once.
type Builder struct {
	CPU    *arch.CPU
	Limits Limits
	// Dynamic, if it is set, knows the types that a Go interface may hold.
	Dynamic  DynamicTypes
	Captures []plan.Capture

	index  map[plan.Capture]int
	nodes  int
	shapes int
	// frozen says that the plan is in use, so that a shape can only read what it already captures.
	frozen bool
	// speculating says that new captures are marked as guesses, which the value may turn out not to need.
	speculating bool
}

// context is what a value inherits from the values that contain it.
type context struct {
	// when is the condition under which the value exists. Pointers in the value are followed only if it holds.
	when plan.Expr
	// block is a capture that may already hold the value's bytes.
	block block
	// depth counts the values around it, and followed the references and lists of unknown length among them.
	depth, followed int
	// wrapped counts the dynamic values around it.
	wrapped int
	inList  bool
}

// block is a Bytes capture of the size bytes at an address.
type block struct {
	source plan.CaptureRef
	at     plan.Expr
	size   int64
}

// find returns the source of some bits, if the block holds them.
func (k block) find(l loc.Location, bits int64) (plan.CaptureRef, bool) {
	if k.at == nil || len(l.Pieces) != 1 || l.Pieces[0].Addr == nil || bits <= 0 {
		return plan.CaptureRef{}, false
	}
	base, start := plan.SplitOffset(k.at)
	other, offset := plan.SplitOffset(l.Pieces[0].Addr)
	bit := 8*(offset-start) + l.Pieces[0].Shift
	source := k.source
	source.Bit, source.Bits = int(bit), int(bits)
	return source, other == base && bit >= 0 && bit+bits <= 8*k.size
}

// guard makes e fail, without being evaluated, where the value does not exist.
func (c context) guard(e plan.Expr) plan.Expr {
	if c.when == nil {
		return e
	}
	return plan.If(c.when, e, plan.Fail(plan.Unset))
}

// FirstStandIn is the first number of the placeholder registers, which no CPU has. They are replaced before a plan runs.
const FirstStandIn = 2000

var errFull = loc.Absent{Code: value.CodeTruncated, Sentence: "one event cannot hold this much; capture fewer values, or lower max_items"}

// Add takes a capture, and returns where to read it.
func (b *Builder) Add(c plan.Capture) (plan.CaptureRef, error) {
	nodes := 0
	var source plan.CaptureRef
	for _, e := range []plan.Expr{c.From, c.Len} {
		if e == nil {
			continue
		}
		if !plan.Within(e, plan.MaxNodes/8, plan.MaxDepth-8) {
			return source, errFull
		}
		plan.Any(e, func(e plan.Expr) bool {
			if r, ok := e.(plan.Reg); ok && r < FirstStandIn && arch.Reg(r) != arch.FSBase && !b.CPU.KernelShows(arch.Reg(r)) {
				source.Hidden = b.CPU.RegName(arch.Reg(r))
			}
			nodes++
			return false
		})
	}
	key := c
	key.Guess, c.Guess = false, c.Guess || b.speculating
	i, taken := b.index[key]
	switch {
	case taken:
	case b.frozen:
		return source, loc.Unsupported(`an interface's type is not known until the hit; name it, as in "((main.T *)v.data)->x"`)
	case len(b.Captures) == plan.MaxCaptures || b.nodes+nodes > plan.MaxNodes*7/8:
		return source, errFull
	default:
		if b.index == nil {
			b.index = map[plan.Capture]int{}
		}
		i = len(b.Captures)
		b.index[key], b.Captures, b.nodes = i, append(b.Captures, c), b.nodes+nodes
	}
	source.Capture = i
	return source, nil
}

// Append takes a capture as the next one, even if an equal one has been taken.
func (b *Builder) Append(c plan.Capture) plan.CaptureRef {
	b.Captures = append(b.Captures, c)
	return plan.CaptureRef{Capture: len(b.Captures) - 1}
}

// room returns how many more captures a large value may take.
func (b *Builder) room() int {
	const nodesPerCapture = plan.MaxNodes / plan.MaxCaptures
	return min(plan.MaxCaptures-len(b.Captures), (plan.MaxNodes*7/8-b.nodes)/nodesPerCapture) - reservedCaptures
}

// freeze returns a builder that reads the captures taken so far, and takes no more.
func (b *Builder) freeze() *Builder {
	if b.frozen {
		return b
	}
	return &Builder{CPU: b.CPU, Limits: b.Limits, Dynamic: b.Dynamic, Captures: slices.Clone(b.Captures), index: maps.Clone(b.index), frozen: true}
}
