package planner

import (
	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/query/syntax"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/sites"
	"probescript/resolver/internal/target/image"
)

// The slots of a site. Those from scope.FirstSave up hold values from the function's entry.
const (
	slotSkip       plan.Slot = iota // the next hit of the anchor is not an event
	slotSkipEntry                   // the next hit of the entry is a loop iteration, so it saves nothing
	slotEntered                     // the time at which the call in this frame began
	slotJumped                      // the next function to be entered was reached by a tail call
	slotSkipReturn                  // the next hit of a return address was reached by a jump
	slotChoice                      // what an IFUNC resolver returned
	slotReplaced                    // see return_shared_stack.go
	slotJoined                      // this and the following ones serve movePastJoins
)

// The ranks of silent points, which make no event. A value is saved before any plan reads it, and an edge is recorded
// after everything else at its instruction.
const (
	rankSave   = sites.RankEntry - 1
	rankReturn = sites.RankInstruction + 1
	rankEdge   = rankReturn + maxTailCallees + 1
)

// builder collects the points of one site.
type builder struct {
	Request
	Site
	// img is nil for a LiveKernelAnchor, and live is nil for any other.
	img  *image.Image
	live *LiveKernelAnchor
	// images are the files of its points, by path.
	images map[string]*image.Image
	// reserved are the names that $params and $vars may not take.
	reserved []string
	// saves are the values that the anchor's plan needs from the function's entry.
	saves []plan.Expr
	// joined counts the points that have moved past a join, each of which takes a slot.
	joined plan.Slot
}

func newBuilder(p sites.Anchor, r Request) *builder {
	b := &builder{Request: r, Site: Site{Anchor: p, Unknown: map[int]error{}}, img: p.Fn.Image, images: map[string]*image.Image{}, reserved: reserved}
	b.Goroutine, _ = p.Fn.Goroutine()
	return b
}

// Build returns the site for an entry, a line, an address or an SDT marker.
func Build(p sites.Anchor, r Request) (Site, error) {
	b := newBuilder(p, r)
	event, err := b.capture(nil)
	if err != nil {
		return Site{}, err
	}
	err = b.addAtAnchor(event)
	return b.Site, err
}

// addAtAnchor adds the point that capture made, and the point that saves what it needs at the function's entry.
func (b *builder) addAtAnchor(point plan.Point) error {
	if err := b.save(b.saves, point.Plan); err != nil {
		return err
	}
	moved := b.pointOf(b.Anchor, point.Plan)
	point.Address, point.Plan = moved.Address, moved.Plan
	return b.add(point)
}

// capture returns the point that captures, at the anchor, the items that keep accepts, or all if keep is nil. It may
// move the anchor past the prologue, and it adds the silent points that its guard depends on.
func (b *builder) capture(keep func(syntax.Item) bool) (plan.Point, error) {
	f := scope.New(b.Position)
	v := b.newValues(f)
	if err := b.collect(v, f, f, keep); err != nil {
		return plan.Point{}, err
	}
	if f.NeedsBody && !b.Exact {
		if later, ok := sites.AfterPrologue(b.Anchor); ok {
			b.Prologue = b.prologue(later)
			b.Anchor, b.Vars, b.Raw = later, nil, nil
			return b.capture(keep)
		}
	}
	if b.Landing != nil && !v.has("to") {
		to := plan.Scalar{CaptureRef: v.Append(plan.Capture{From: b.Landing}), Kind: value.KindUint, Size: 8}
		v.fields = append(v.fields, plan.Field{Name: "to", Shape: to})
		b.Vars = append(b.Vars, Var{Name: "to", Type: "u64", Location: "the stack pointer after the jump", Readable: true})
	}
	p := &plan.Plan{Emit: true, Guard: b.When, Captures: v.Captures}
	if err := b.guardSkippedEdges(p, b.Anchor, slotSkip); err != nil {
		return plan.Point{}, err
	}
	if err := b.onlyIfChosen(p, f); err != nil {
		return plan.Point{}, err
	}
	point := b.point(b.img, b.At, b.Rank, p)
	point.Fields, b.saves = v.fields, f.Saves
	if b.Marker != nil {
		point.UserCode().Semaphore, _ = b.Marker.Counter(b.img.File) // package sites has refused a marker with a bad semaphore
	}
	return point, nil
}

// pointOf returns the point for a plan that was made for an anchor, moved to the anchor's Probe if it has one.
func (b *builder) pointOf(at sites.Anchor, p *plan.Plan) plan.Point {
	point := b.point(at.Fn.Image, at.At, at.Rank, p)
	if at.Probe != 0 {
		moveTo(&point, at.Probe, func(e plan.Expr) plan.Expr { return e })
	}
	return point
}

func (b *builder) point(img *image.Image, at addr.Link, rank int, p *plan.Plan) plan.Point {
	b.images[img.Path] = img
	code := &plan.UserCode{File: plan.File{Path: img.Path, Name: img.Name, Library: img.IsLibrary()}} // add completes it, or replaces it for the kernel
	return plan.Point{Source: code, CPU: img.CPU, Address: at, Rank: rank, Plan: p}
}

// add moves a point to an instruction that can be probed, fills in its details, and adds it to the site. A point that
// makes events goes first.
func (b *builder) add(point plan.Point) error {
	code := new(*point.UserCode())
	point.Source = code
	img := b.images[code.File.Path]
	fixed := b.Exact && point.Address == b.At
	if err := makeProbeable(img, &point, fixed); err != nil && (fixed || !b.movePastJoins(img, &point)) {
		return err
	}
	var inFile bool
	if code.Offset, inFile = img.FileOffset(point.Address); !inFile {
		return refuse("%v is not in the code of %s", point.Address, img.Name)
	}
	var err error
	if code.SelfCheck, err = img.SelfCheckAt(point.Address); err != nil && !b.Offline {
		return Refusal{err}
	}
	code.Thumb = img.CPU == arch.ARM && img.Text.Mode(point.Address) == disasm.ModeThumb
	if err := point.Plan.Check(); err != nil {
		return err
	}
	if in, ok := img.Text.Decode(point.Address); ok && img.Kernel == nil {
		code.AtCall = in.Flow == disasm.Call
		if code.Emulated = img.Text.IsEmulated(in); !code.Emulated && !b.Offline && !b.Exact && b.Marker == nil {
			code.Cheaper = atEmulatedInst(img, &point, in)
		}
	}
	allowUnwinding(img, &point)
	if b.Points = append(b.Points, point); point.Plan.Emit && !b.Points[0].Plan.Emit {
		last := len(b.Points) - 1
		b.Points[0], b.Points[last] = b.Points[last], b.Points[0]
	}
	return nil
}

// isSet returns the condition that a slot holds a word other than 0.
func isSet(slot plan.Slot, key plan.Expr) plan.Expr {
	return plan.Try{X: plan.Saved{Slot: slot, Frame: key}, Else: plan.Const(0)}
}
