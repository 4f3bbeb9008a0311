package capture

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// Limits bound what one value may take.
type Limits struct{ MaxString, MaxItems int }

// The limits that users cannot change. Past them a value is cut, and marked so.
const (
	// MaxBytes is the most that one string, or the elements of one list, may take.
	MaxBytes = 32 << 10
	// maxBlock is the largest struct that is read in one piece.
	maxBlock = 4 << 10
	// maxFollowed counts references and lists on the way to a value.
	maxFollowed = 4
	// maxInnerItems bounds a list of strings or the like inside another list.
	maxInnerItems = 8
	maxShapes     = 1 << 14
	// spare is the captures that are kept for the values after a large one.
	spare = 64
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
	// guessing marks the captures that are taken meanwhile as guesses.
	guessing bool
}

// context is what a value inherits from those that it lies in.
type context struct {
	// when holds if the value exists. Pointers in it are followed only then.
	when plan.Expr
	// block is a capture that may already hold its bytes.
	block           block
	depth, followed int
	// wrapped counts the Go errors around it.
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

func (c context) guard(e plan.Expr) plan.Expr {
	if c.when == nil {
		return e
	}
	return plan.If(c.when, e, plan.Fail(plan.Unset))
}

// FirstStandIn begins the registers that no CPU has, and that are replaced before a plan runs.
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
	key.Guess, c.Guess = false, c.Guess || b.guessing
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

// room is the share of a plan, in captures, that a large value may still take.
func (b *Builder) room() int {
	const nodesPerCapture = plan.MaxNodes / plan.MaxCaptures
	return min(plan.MaxCaptures-len(b.Captures), (plan.MaxNodes*7/8-b.nodes)/nodesPerCapture) - spare
}

// freeze returns a builder that reads the captures taken so far, and takes no more.
func (b *Builder) freeze() *Builder {
	if b.frozen {
		return b
	}
	return &Builder{CPU: b.CPU, Limits: b.Limits, Dynamic: b.Dynamic, Captures: slices.Clone(b.Captures), index: maps.Clone(b.index), frozen: true}
}

// Shape captures x, and returns how to decode it.
func (b *Builder) Shape(x Operand) plan.Shape { return b.shape(x, context{}) }

// Missing returns the shape of a value that is absent for a reason.
func Missing(why error) plan.Missing {
	var absent loc.Absent
	if !errors.As(why, &absent) {
		absent = loc.OptimizedOut("%v", why)
	}
	return plan.Missing(absent)
}

func (b *Builder) shape(x Operand, c context) plan.Shape {
	if b.shapes++; b.shapes > maxShapes {
		return Missing(errFull)
	}
	if c.depth++; c.depth > types.MaxNesting {
		return plan.Missing{Code: value.CodeTruncated, Sentence: "it lies too deep"}
	}
	shape, err := b.byKind(x, c)
	if err != nil {
		return Missing(err)
	}
	return shape
}

func (b *Builder) byKind(x Operand, c context) (plan.Shape, error) {
	t := x.Type
	if why := x.Loc.Gone(); why != nil && (t.Size != 0 || t.Kind != types.Struct) {
		return nil, why
	}
	if x.tuple != nil {
		return b.tuple(x.tuple, c), nil
	}
	if x.run != nil {
		return b.list(*x.run, c)
	}
	switch t.Kind {
	case types.Int, types.Bool, types.Float:
		return b.scalar(x, c)
	case types.Pointer:
		if t.Elem().Char && !t.Hex {
			r, _ := elements(x)
			return b.list(r, c)
		}
		return b.scalar(x, c)
	case types.Reference:
		if c.followed++; c.followed > maxFollowed || t.Elem().Kind == types.Opaque || t.Elem().Layout().Incomplete && !isLibrary(t.Elem()) {
			return b.scalar(x, c)
		}
		return b.shape(Pointee(x), c), nil
	case types.Complex:
		half := t.Elem()
		x.Type = types.StructOf(t.String(), t.Size, types.Member{Name: "real", Type: half}, types.Member{Name: "imag", Type: half, Bit: 4 * t.Size})
		return b.aggregate(x, c)
	case types.Array:
		r, _ := elements(x)
		return b.list(r, c)
	case types.Struct:
		return b.aggregate(x, c)
	}
	return nil, loc.Unsupported("%v has no value that can be shown", t)
}

// word captures the low bits of a location.
func (b *Builder) word(l loc.Location, bits int64, signed bool, c context) (plan.CaptureRef, error) {
	if source, ok := c.block.find(l, bits); ok && bits <= 64 {
		return source, nil
	}
	word, err := l.Word(int(min(bits, 65)), signed)
	if err != nil {
		return plan.CaptureRef{}, err
	}
	return b.Add(plan.Capture{From: c.guard(word)})
}

func (b *Builder) scalar(x Operand, c context) (plan.Shape, error) {
	t := x.Type
	s := plan.Scalar{Kind: value.KindUint, Size: int(t.Size), Names: t.Enumerators}
	switch {
	case t.Kind == types.Bool:
		s.Kind = value.KindBool
	case t.Kind == types.Float:
		s.Kind = value.KindFloat
	case t.Kind != types.Int || t.Hex:
		s.Kind = value.KindPointer
	case t.Signed:
		s.Kind = value.KindInt
	}
	bits := x.Bits
	if bits == 0 {
		bits = 8 * t.Size
	}
	if t.Extended || bits == 128 && (t.Kind == types.Int || t.Kind == types.Float) {
		return b.wide(x, s.Kind, c)
	}
	if t.Kind == types.Float && t.Size != 2 && t.Size != 4 && t.Size != 8 {
		return nil, loc.Unsupported("%v is a float of %d bytes", t, t.Size)
	}
	var err error
	s.CaptureRef, err = b.word(x.Loc, bits, s.Kind == value.KindInt, c)
	return s, err
}

func (b *Builder) wide(x Operand, kind value.Kind, c context) (plan.Shape, error) {
	highBits := int64(64)
	if x.Type.Extended {
		highBits = 16
	}
	low, lowErr := b.word(x.Loc.Part(0, 64), 64, false, c)
	if word, _ := x.Loc.Part(0, 64).Word(64, false); word == plan.Expr(plan.Reg(arch.ST0Double)) {
		return plan.Scalar{CaptureRef: low, Kind: value.KindFloat, Size: 8}, lowErr
	}
	high, highErr := b.word(x.Loc.Part(64, highBits), highBits, false, c)
	if low.Hidden != "" {
		return nil, loc.Unsupported("it is in %s", low.Hidden)
	}
	return plan.Wide{Low: low, High: high, Kind: kind, Extended: x.Type.Extended}, cmp.Or(lowErr, highErr)
}
