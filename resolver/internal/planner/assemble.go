// Package planner makes a site of a place: the plan that captures the wanted values there, and the silent plans
// elsewhere that it works with.
//
// [Build] does that for an entry, a line or a marker, with the fields of values.go and stack.go. [BuildReturn] finds
// the ways out of a call (exits.go, callers.go, devirtualized.go) and what names mean there (result.go); saferet.go says when the
// kernel's return probe may stand in for those, and kernelreturn.go makes a site of that probe alone. bare.go serves
// places in a kernel whose code is not at hand. A point is kept off instructions that take no probe (move.go,
// kprobe.go), and is offered one that costs less (cheaper.go).
package planner

import (
	"fmt"
	"sync"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/capture"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/query/syntax"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/sites"
	"probescript/resolver/internal/target/image"
	"probescript/resolver/internal/unwind"
)

// Request is what to capture.
type Request struct {
	Items  []syntax.Item
	Limits capture.Limits
	// Uretprobe sees returns through the kernel's return probe, safe or not.
	Uretprobe bool
	// jumpsByKernel does so only at the tail calls that would otherwise be taken for the return.
	jumpsByKernel bool
	// Offline says that no probe will be placed, so that no cheaper way to have a point is looked for.
	Offline bool
	// KernelStacks is set for places in the kernel, and names the frames of their $stack.
	KernelStacks *unwind.Kernel
	// Files is held by a shape that reads the open files while it decodes a value.
	Files sync.Locker
}

// Site is a place with its plans.
type Site struct {
	sites.Anchor
	plan.Site
	Vars []Var
	// Timed says that one of them is the call's duration.
	Timed bool
	// EndsEarly says that some returns are seen at a jump, before their result is known.
	EndsEarly bool
	// MayUnwind says that what those jumps lead to may look at the return address.
	MayUnwind bool
	// Unknown holds, by the index of an item, the error of a name in it that means nothing here.
	Unknown map[int]error
	// Raw lists the items that were read with no type to go by.
	Raw []string
	// Warnings are about what the site cannot see.
	Warnings []string
}

// Var describes one value of a site.
type Var struct {
	Name, Type, Location string
	Readable             bool
}

// Refusal is the error of a place at which no probe can be put, as opposed to a mistake in the request.
type Refusal struct{ error }

// Refuse returns a Refusal that gives this reason.
func Refuse(why string) error { return refuse("%s", why) }

func refuse(format string, args ...any) error { return Refusal{fmt.Errorf(format, args...)} }

// The slots of a site. Those from scope.FirstSave up hold values from the function's entry.
const (
	slotSkip plan.Slot = iota
	slotSkipEntry
	slotEntered
	slotJumped
	slotSkipReturn
	slotChoice
	slotReplaced
	slotJoined // and those after it
)

// The ranks of the silent points: a value is saved before any plan reads it, and an edge is taken last of all.
const (
	rankSave   = sites.RankEntry - 1
	rankReturn = sites.RankInstruction + 1
	rankEdge   = rankReturn + maxTailCallees + 1
)

// builder collects the points of one site.
type builder struct {
	Request
	Site
	// img is nil at a bare place, and bare anywhere else.
	img  *image.Image
	bare *LiveKernelAnchor
	// images are the files of its points, by path.
	images map[string]*image.Image
	// reserved are the names that $params and $vars may not take.
	reserved []string
	// saves are what the place's plan needs from the function's entry.
	saves []plan.Expr
	// joined counts the points that have moved past a join, each of which takes a slot.
	joined plan.Slot
}

func newBuilder(p sites.Anchor, r Request) *builder {
	return &builder{Request: r, Site: Site{Anchor: p, Unknown: map[int]error{}}, img: p.Fn.Image, images: map[string]*image.Image{}, reserved: reserved}
}

// Build returns the site at a place.
func Build(p sites.Anchor, r Request) (Site, error) {
	b := newBuilder(p, r)
	event, err := b.capture(nil)
	if err != nil {
		return Site{}, err
	}
	err = b.addAtPlace(event)
	return b.Site, err
}

// addAtPlace adds the point that capture made, with what it needs from the function's entry.
func (b *builder) addAtPlace(point plan.Point) error {
	if err := b.save(b.saves, point.Plan); err != nil {
		return err
	}
	moved := b.pointOf(b.Anchor, point.Plan)
	point.Address, point.Plan = moved.Address, moved.Plan
	return b.add(point)
}

// capture returns the point that takes, at the place, the items that keep accepts; all if it is nil. It may move the
// place past the prologue, and adds the points that the result needs.
func (b *builder) capture(keep func(syntax.Item) bool) (plan.Point, error) {
	f := scope.New(b.Position)
	v := b.newValues(f)
	if err := b.collect(v, f, f, keep); err != nil {
		return plan.Point{}, err
	}
	if f.NeedsBody && !b.Exact {
		if later, ok := sites.AfterPrologue(b.Anchor); ok {
			b.Anchor, b.Vars, b.Raw = later, nil, nil
			return b.capture(keep)
		}
	}
	p := &plan.Plan{Emit: true, Guard: b.When, Captures: v.Captures}
	if err := b.gate(p, b.Anchor, slotSkip); err != nil {
		return plan.Point{}, err
	}
	if err := b.onlyIfChosen(p, f); err != nil {
		return plan.Point{}, err
	}
	point := b.point(b.img, b.At, b.Rank, p)
	point.Fields, b.saves = v.fields, f.Saves
	if b.Marker != nil {
		point.UserCode().Semaphore, _ = b.Marker.Counter(b.img.File) // the place is not made if it has a bad one
	}
	return point, nil
}

// pointOf puts a plan, made for a place, at that place's probe.
func (b *builder) pointOf(at sites.Anchor, p *plan.Plan) plan.Point {
	point := b.point(at.Fn.Image, at.At, at.Rank, p)
	if at.Probe != 0 {
		moveTo(&point, at.Probe, func(e plan.Expr) plan.Expr { return e })
	}
	return point
}

func (b *builder) point(img *image.Image, at addr.Link, rank int, p *plan.Plan) plan.Point {
	b.images[img.Path] = img
	code := &plan.UserCode{File: plan.File{Path: img.Path, Library: img.IsLibrary()}} // add completes it, or names the kernel's
	return plan.Point{Source: code, CPU: img.CPU, Address: at, Rank: rank, Plan: p}
}

// add completes a point. One that makes events goes before the others.
func (b *builder) add(point plan.Point) error {
	code := new(*point.UserCode())
	point.Source = code
	img := b.images[code.File.Path]
	fixed := b.Exact && point.Address == b.At
	if err := settle(img, &point, fixed); err != nil && (fixed || !b.movePastJoins(img, &point)) {
		return err
	}
	var inFile bool
	if code.Offset, inFile = img.FileOffset(point.Address); !inFile {
		return refuse("%v is not in the code of %s", point.Address, img.Path)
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
			code.Cheaper = cheaper(img, &point, in)
		}
	}
	if b.Points = append(b.Points, point); point.Plan.Emit && !b.Points[0].Plan.Emit {
		last := len(b.Points) - 1
		b.Points[0], b.Points[last] = b.Points[last], b.Points[0]
	}
	return nil
}

// save adds the point at the function's entry that keeps the values which a plan reads from there.
func (b *builder) save(values []plan.Expr, reader *plan.Plan) error {
	if len(values) == 0 {
		return nil
	}
	entry := sites.Entry(b.Fn, b.Func)
	entry.Rank = rankSave
	key, _ := scope.New(entry.Position).Key() // at an entry it needs no tables
	var saves []plan.Update
	for i, value := range values {
		if slot := scope.FirstSave + plan.Slot(i); reads(reader, slot) {
			saves = append(saves, plan.Update{Slot: slot, Frame: key, Value: value})
		}
	}
	if saves == nil {
		return nil
	}
	p := &plan.Plan{}
	if err := b.gate(p, entry, slotSkipEntry); err != nil {
		return err
	}
	for i := range saves {
		saves[i].When = p.Guard
	}
	p.Guard, p.Updates = nil, append(saves, p.Updates...)
	return b.add(b.pointOf(entry, p))
}

func reads(p *plan.Plan, slot plan.Slot) bool {
	for _, e := range p.Exprs() {
		if plan.Any(e, func(e plan.Expr) bool { saved, ok := e.(plan.Saved); return ok && saved.Slot == slot }) {
			return true
		}
	}
	return false
}

// isSet returns the condition that a slot holds a word other than 0.
func isSet(slot plan.Slot, key plan.Expr) plan.Expr {
	return plan.Try{X: plan.Saved{Slot: slot, Frame: key}, Else: plan.Const(0)}
}

// gate keeps a plan from firing after the edges that its place skips. A point on each such edge sets a slot, and the
// plan tests and clears it.
func (b *builder) gate(p *plan.Plan, at sites.Anchor, slot plan.Slot) error {
	if len(at.Start.Skip) == 0 {
		return nil
	}
	g, _ := at.Fn.Graph() // the edges came from it
	keyAt := func(where addr.Link) (plan.Expr, error) {
		return scope.New(scope.Position{Fn: at.Fn, At: where}).Key()
	}
	if _, err := keyAt(g.Insts[at.Start.Skip[0].From].At); err != nil && onlyJumps(g, at.Start) {
		keyAt = func(addr.Link) (plan.Expr, error) { return plan.Reg(b.img.CPU.SP), nil }
	}
	for value, edges := range [][]disasm.Edge{at.Start.Rearm, at.Start.Skip} {
		for _, e := range edges {
			from := g.Insts[e.From]
			when, known := g.Takes(from, g.Insts[e.To].At)
			key, err := keyAt(from.At)
			if !known || err != nil {
				return refuse("a jump at %v leads back to %v, and there is no way to tell it from a new pass", from.At, at.At)
			}
			u := plan.Update{When: when, Slot: slot, Frame: key}
			if value == 1 {
				u.Value = plan.Const(1)
			}
			if err := b.add(b.point(at.Fn.Image, from.At, rankEdge, &plan.Plan{Updates: []plan.Update{u}})); err != nil {
				return err
			}
		}
	}
	key, err := keyAt(at.At)
	if err != nil {
		return refuse("a jump leads back to %v: %v", at.At, err)
	}
	p.Guard = plan.Both(p.Guard, plan.Not(isSet(slot, key)))
	p.Updates = append(p.Updates, plan.Update{Slot: slot, Frame: key})
	return nil
}

// onlyJumps reports whether the stack pointer cannot change between the edges of a start and its instruction.
func onlyJumps(g *disasm.Graph, start disasm.Start) bool {
	for _, e := range start.Skip {
		if flow := g.Insts[e.From].Flow; flow != disasm.Jump && flow != disasm.Branch {
			return false
		}
	}
	return len(start.Rearm) == 0
}
