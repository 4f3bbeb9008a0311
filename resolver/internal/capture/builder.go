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
	Dynamic DynamicTypes
	// Vtables, if it is set, knows the dynamic types of C++ and Rust.
	Vtables Vtables
	// Unread says that nothing will read the value in hand, so that it is not worth a walk.
	Unread   bool
	Captures []plan.Capture

	index  map[plan.Capture]int
	nodes  int
	shapes int
	// nested counts the captures inside its walks, and nesting the walks around its own captures.
	nested, nesting int
	// walkNodes is the part of nodes that its walks have.
	walkNodes int
	// twice says that a walk around its captures is taken twice.
	twice bool
	// outer is the builder of the walk, for one that builds an element.
	outer *Builder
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
	// holder decodes the data word of the innermost of them.
	holder plan.Shape
	inList bool
	// tree is set inside a node of a recursive type whose nodes a walk visits.
	tree *tree
	// unrolled is set inside the first levels of such a type, as they are captured without a walk.
	unrolled bool
	// raw says that no library's type has a view.
	raw bool
}

// block is a Bytes capture of the size bytes at an address.
type block struct {
	source plan.CaptureRef
	at     plan.Expr
	size   int64
}

// capture returns the capture of a block that has been taken as a guess at what its value needs.
func (k block) capture() plan.Capture {
	return plan.Capture{Kind: plan.Bytes, From: k.at, Len: plan.Const(k.size), Max: int(k.size), Guess: true}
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

// standInNodes is about the most that replaces one of them, which is the key of a call in Go.
const standInNodes = 20

var errFull = loc.Absent{Code: value.CodeTruncated, Sentence: "one event cannot hold this much; capture fewer values, or lower max_items"}

var errFrozen = loc.Unsupported(`a dynamic type is not known until the hit; name it in a cast, as in "((T *)p)->x", or "((main.T *)v.data)->x" in Go`)

// Add takes a capture, and returns where to read it.
func (b *Builder) Add(c plan.Capture) (plan.CaptureRef, error) {
	var source plan.CaptureRef
	for _, e := range c.Exprs() {
		if !plan.Within(e, plan.MaxNodes/8, plan.MaxDepth-8) {
			return source, errFull
		}
		plan.Any(e, func(e plan.Expr) bool {
			if r, ok := e.(plan.Reg); ok && r < FirstStandIn && !b.CPU.IsThreadState(arch.Reg(r)) && !b.CPU.KernelShows(arch.Reg(r)) {
				source.Hidden = b.CPU.RegName(arch.Reg(r))
			}
			return false
		})
	}
	nodes := countNodes(c.Exprs()...)
	if b.nesting+c.Nesting() > plan.MaxNesting {
		return source, errTooDeep
	}
	key, count := c, plan.CountCaptures(c)
	key.Guess, c.Guess = false, c.Guess || b.speculating
	i, taken := b.index[key]
	switch {
	case taken:
	case b.frozen:
		return source, errFrozen
	case !b.fits(count, nodes):
		return source, errFull
	default:
		if b.index == nil {
			b.index = map[plan.Capture]int{}
		}
		i = len(b.Captures)
		b.index[key], b.Captures, b.nodes = i, append(b.Captures, c), b.nodes+nodes
		b.nested += count - 1
		if c.Walk != nil {
			b.walkNodes += nodes
		}
	}
	source.Capture = i
	return source, nil
}

// Append takes a capture as the next one, even if an equal one has been taken.
func (b *Builder) Append(c plan.Capture) plan.CaptureRef {
	b.Captures, b.nodes = append(b.Captures, c), b.nodes+countNodes(c.Exprs()...)
	return plan.CaptureRef{Capture: len(b.Captures) - 1}
}

// countNodes returns how many nodes some expressions will have once their stand-ins are replaced.
func countNodes(roots ...plan.Expr) (nodes int) {
	for _, root := range roots {
		plan.Any(root, func(e plan.Expr) bool {
			if r, ok := e.(plan.Reg); ok && r >= FirstStandIn {
				nodes += standInNodes
			}
			nodes++
			return false
		})
	}
	return nodes
}

// left returns how many more captures and nodes the plan may have. A builder of an element must leave some to each walk
// around it, for its loop and its checks.
func (b *Builder) left() (captures, nodes int) {
	const walkCaptures, walkNodes = 8, 600
	captures, nodes = plan.MaxCaptures, plan.MaxNodes*7/8
	if b.outer != nil {
		captures, nodes = b.outer.left()
		captures, nodes = captures-walkCaptures, nodes-walkNodes
	}
	return captures - len(b.Captures) - b.nested, nodes - b.nodes
}

// ownLeft is left, within what one round of a walk may have.
func (b *Builder) ownLeft() (captures, nodes int) {
	captures, nodes = b.left()
	if b.outer != nil {
		captures, nodes = min(captures, plan.MaxElementCaptures-len(b.Captures)), min(nodes, plan.MaxElementNodes-b.nodes+b.walkNodes)
	}
	return captures, nodes
}

// fits reports whether there is room for a capture, which counts as several if it has a walk.
func (b *Builder) fits(captures, nodes int) bool {
	all, allNodes := b.left()
	own, ownNodes := b.ownLeft()
	return captures <= all && nodes <= allNodes && own > 0 && (captures > 1 || nodes <= ownNodes)
}

// room returns how many more captures a large value may take.
func (b *Builder) room() int {
	const nodesPerCapture = plan.MaxNodes / plan.MaxCaptures
	captures, nodes := b.ownLeft()
	if b.outer != nil {
		return min(captures, nodes/nodesPerCapture)
	}
	return min(captures, nodes/nodesPerCapture) - reservedCaptures
}

// forElements returns the builder for the captures of each element of a walk.
func (b *Builder) forElements() *Builder {
	return &Builder{CPU: b.CPU, Limits: b.Limits, Dynamic: b.Dynamic, Vtables: b.Vtables, shapes: b.shapes, speculating: b.speculating, nesting: b.nesting + 1, twice: b.twice, outer: b}
}

// freeze returns a builder that reads the captures taken so far, and takes no more.
func (b *Builder) freeze() *Builder {
	if b.frozen {
		return b
	}
	return &Builder{CPU: b.CPU, Limits: b.Limits, Dynamic: b.Dynamic, Vtables: b.Vtables, Captures: slices.Clone(b.Captures), index: maps.Clone(b.index), frozen: true}
}
