package planner

import (
	"cmp"
	"slices"
	"sync"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/capture"
	"probescript/resolver/internal/query/syntax"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/sites"
	"probescript/resolver/internal/target/image"
	"probescript/resolver/internal/unwind"
)

// The bounds on the copy of a stack, in bytes. Between them it takes the room that the other values leave.
const maxCopy, minCopy = 32 << 10, 8 << 10

// stack captures $stack, and says how.
func (b *builder) stack(captures *capture.Builder) (shape plan.Shape, how string) {
	if b.KernelStacks != nil {
		return b.kernelStack(captures), "from the kernel's unwinder"
	}
	return b.userStack(captures), "unwound at the hit, or from a copy of the stack"
}

// kernelStack captures the kernel's call chain, and what is needed to correct its first frames.
//
// Heuristic: caller of a frameless function. Until a prologue has run, a frame-pointer unwinder skips the function's
// caller. At such an instruction we also capture the return address.
func (b *builder) kernelStack(captures *capture.Builder) plan.Shape {
	c := captures.CPU
	shape, frameless := &unwind.KernelStack{Kernel: b.KernelStacks, CPU: c}, false
	sp := plan.Reg(c.SP)
	switch {
	case b.live == nil:
		cfa, _ := scope.New(b.Position).CFA()
		shape.Site, frameless = b.siteFrames(), cfa == plan.Plus(sp, int64(c.ReturnAddressSize))
	case !b.live.IsTracepoint():
		shape.Site, frameless = []value.Frame{{Func: b.Func}}, b.live.IsEntry
	}
	var failure error
	add := func(one plan.Capture) plan.CaptureRef {
		source, err := captures.Add(one)
		failure = cmp.Or(failure, err)
		return source
	}
	shape.Callers = add(plan.Capture{Kind: plan.Callers, Max: 8 * unwind.MaxCallers})
	if shape.Site != nil {
		shape.PC = add(plan.Capture{From: plan.Reg(c.PC)})
	}
	if link, has := c.Named("lr"); frameless && has {
		shape.Return = new(add(plan.Capture{From: plan.Reg(link.Reg)}))
	} else if frameless {
		shape.Return = new(add(plan.Capture{From: plan.Load{Addr: sp, Size: 8}}))
	}
	if failure != nil {
		return capture.Missing(failure)
	}
	return shape
}

// userStack captures the general registers, and the top of the stack.
func (b *builder) userStack(captures *capture.Builder) plan.Shape {
	c := b.img.CPU
	shape := &plan.Backtrace{CPU: c, Site: b.siteFrames(), Registers: map[arch.Reg]plan.CaptureRef{}}
	var err error
	for _, row := range c.Registers {
		if c.KernelShows(row.Reg) && row.Reg != c.Flags {
			if shape.Registers[row.Reg], err = captures.Add(plan.Capture{From: plan.Reg(row.Reg)}); err != nil {
				return capture.Missing(err)
			}
		}
	}
	if shape.Copy, err = captures.Add(plan.Capture{Kind: plan.Stack, Max: b.copySize()}); err != nil {
		return capture.Missing(err)
	}
	shape.CopyStart = sync.OnceValues(func() (int64, bool) { return b.copyStart(shape) })
	return shape
}

// allowUnwinding lets a back end unwind a point's stacks at the hit. The point has made its last move.
func allowUnwinding(img *image.Image, point *plan.Point) {
	if !point.Plan.CopiesStack() {
		return
	}
	code := point.UserCode()
	code.ReadTable, point.Plan = unwind.ReadTable, withInnermostRule(point.Plan, img, point.Address)
	if move := code.Cheaper; move != nil {
		move.Plan = withInnermostRule(move.Plan, img, move.Address)
	}
}

func withInnermostRule(p *plan.Plan, img *image.Image, at addr.Link) *plan.Plan {
	with := *p
	with.Captures = slices.Clone(p.Captures)
	for i, c := range with.Captures {
		if c.Kind == plan.Stack {
			with.Captures[i].Innermost = unwind.RuleAt(img, at)
		}
	}
	return &with
}

// siteFrames returns the frames of the anchor itself.
//
// Heuristic: frames from the anchor's scope. gcc may put the entry of an inlined call on an instruction outside that
// call's ranges, where a lookup by address would leave it out. So the frames come from the anchor's scope when it has
// one.
func (b *builder) siteFrames() []value.Frame {
	frames := unwind.Frames(b.img, b.At)
	if own := (value.Frame{Func: b.Func, File: b.File, Line: b.Line}); b.GoCall != nil {
		frames = append([]value.Frame{own}, unwind.GoCallers(b.GoCall)...)
	} else if b.Scope.Valid() || b.Rank == sites.RankEntry && b.At == b.Fn.Entry {
		if own.Line == 0 && len(frames) == 1 {
			own.File, own.Line = frames[0].File, frames[0].Line
		}
		frames = append([]value.Frame{own}, unwind.Callers(b.Fn, b.Scope)...)
	}
	for i := range frames {
		frames[i].Address = b.At
	}
	return frames
}

// copySize returns how much of the stack fits in a record beside the other values at their largest.
func (b *builder) copySize() int {
	const registerRoom = 512
	trial, at := newBuilder(b.Anchor, b.Request), scope.New(b.Position)
	others := trial.newValues(at)
	err := trial.collect(others, at, at, func(it syntax.Item) bool {
		return it.X != syntax.Node(syntax.Special("stack")) && !isAtReturn(it)
	})
	if err != nil {
		return maxCopy
	}
	room := plan.MaxRecord - (&plan.Plan{Captures: others.Captures}).RecordSize() - registerRoom
	return min(max(room&^7, minCopy), maxCopy)
}

// copyStart compares the stack pointer at the probe, where the copy begins, with the one that was captured. A point
// that was moved back computes the second from the first.
func (b *builder) copyStart(shape *plan.Backtrace) (int64, bool) {
	i := slices.IndexFunc(b.Points, func(p plan.Point) bool {
		return slices.ContainsFunc(p.Fields, func(f plan.Field) bool { found, _ := f.Shape.(*plan.Backtrace); return found == shape })
	})
	if i < 0 {
		return 0, true
	}
	base, offset := plan.SplitOffset(b.Points[i].Plan.Captures[shape.Registers[shape.CPU.SP].Capture].From)
	return -offset, base == plan.Expr(plan.Reg(shape.CPU.SP))
}
