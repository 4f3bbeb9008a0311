package planner

import (
	"slices"
	"strings"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver/internal/capture"
	"probescript/resolver/internal/query/syntax"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/sites"
	"probescript/resolver/internal/target/image"
)

// isAtReturn reports whether an item is captured as the call returns, and not as it begins.
func isAtReturn(it syntax.Item) bool {
	return syntax.Any(it.X, func(n syntax.Node) bool {
		_, isExit := n.(syntax.Exit)
		return isExit || n == syntax.Node(syntax.Special("retval")) || n == syntax.Node(syntax.Special("polls"))
	})
}

func isAtEntry(it syntax.Item) bool { return !isAtReturn(it) }

// reservedAtReturn are the names that the event of a return has of its own.
var reservedAtReturn = append(slices.Clone(reserved), "retval", "duration")

// maxCarried bounds the words that go from an entry to its return in slots. Past it the entry makes a record of its
// own.
const maxCarried = 6

// BuildReturn returns the site that fires when the calls that begin at an entry return. others are the traced programs,
// which may hold calls of a library's function.
func BuildReturn(entry sites.Anchor, r Request, others []*image.Image) (Site, error) {
	b := newBuilder(entry, r)
	if b.Fn.IsGo() && b.img.CPU.Go.G == 0 {
		return Site{}, refuse("returns are not followed in 32-bit Go code, which keeps its goroutine in no register")
	}
	if _, ok := b.Fn.Goroutine(); b.Fn.IsGo() && !ok && !strings.HasSuffix(b.Fn.Symbol, ".abi0") {
		return Site{}, refuse("returns are not followed in this Go code, since where it keeps its goroutine is not known")
	}
	if r.Uretprobe && b.Fn.IsGo() {
		return Site{}, refuse("the kernel's return probe crashes Go programs; leave out the option uretprobe")
	}
	// Any instruction of 32-bit ARM may return, under any condition. That code is traced by ptrace, whose return probe
	// leaves the stack alone.
	b.Uretprobe = b.Uretprobe || b.img.CPU == arch.ARM
	b.reserved = reservedAtReturn
	if b.Future != nil {
		return b.buildAsyncReturn()
	}
	x, err := b.findExits(others)
	if err != nil {
		return Site{}, err
	}
	begin, err := b.capture(isAtEntry)
	if err != nil {
		return Site{}, err
	}
	scope := &returnScope{Frame: scope.New(b.Position)}
	scope.Saves = b.saves
	key, err := scope.Key()
	if err != nil {
		return Site{}, Refusal{err}
	}
	end := b.newValuesThrough(scope.Frame, scope.kept)
	scope.carry(end, &begin, key, x.reentered)
	ofEntry := carried{len(end.fields), len(end.Captures)}
	if err := b.returned(end, scope.Frame, scope, &scope.entrySaver); err != nil {
		return Site{}, err
	}
	sharing := b.newStackSharing(end, ofEntry)
	for _, at := range x.found {
		if err := b.addExit(at, end, ofEntry, sharing, len(scope.saves), begin.Role == plan.Begins, x.reentered); err != nil {
			return Site{}, err
		}
	}
	b.Why = "the returns of the calls that begin at " + b.At.String()
	replaces := sharing.atEntry(begin.Plan.Guard, key, x.reentered)
	scope.saveAtEntry(begin, key)
	begin.Plan.Updates = append(replaces, begin.Plan.Updates...)
	b.saves = scope.Saves
	err = b.addAtAnchor(begin)
	return b.Site, err
}

// carry makes the values of the entry the first values of the return. A few words travel in slots, and the entry then
// makes no record. Otherwise it makes one, which the trace holds until the return.
func (r *entrySaver) carry(end *values, begin *plan.Point, key plan.Expr, reentered bool) {
	p := begin.Plan
	entered := plan.Saved{Slot: slotEntered, Frame: keyPlaceholder}
	if !reentered && len(p.Captures) <= maxCarried && !slices.ContainsFunc(p.Captures, func(c plan.Capture) bool { return c.Kind != plan.Word }) {
		for _, c := range p.Captures {
			end.Append(plan.Capture{From: r.kept(c.From), Guess: c.Guess, Symbolic: c.Symbolic})
		}
		elapsed := end.Append(plan.Capture{From: plan.Combine(plan.Sub, plan.Now{}, entered)})
		end.fields, end.duration = begin.Fields, plan.Scalar{CaptureRef: elapsed, Kind: value.KindInt, Size: 8}
		p.Emit, p.Captures, begin.Fields = false, nil, nil
		return
	}
	begin.Role = plan.Begins
	p.Captures = append(p.Captures, plan.Capture{From: key}, plan.Capture{From: plan.Now{}}, plan.Capture{From: isSet(slotJumped, key)})
	for _, e := range []plan.Expr{keyPlaceholder, entered, plan.Now{}} {
		end.Append(plan.Capture{From: e})
	}
	for _, f := range begin.Fields {
		end.fields = append(end.fields, plan.Field{Name: f.Name, Shape: plan.FromEntry{Shape: f.Shape}})
	}
	end.duration = plan.Duration{}
}

// returned adds the values that are captured at the return.
func (b *builder) returned(end *values, f variables, scope capture.Scope, k *entrySaver) error {
	first := len(end.fields)
	if err := b.collect(end, f, scope, isAtReturn); err != nil {
		return err
	}
	f.TookRaw()
	if x, err := scope.Special("retval"); err == nil && !end.has("retval") {
		if b.field(end, "retval", x, nil); f.TookRaw() && len(b.Items) > 0 { // a probe that captures nothing only counts or times
			b.Raw = append(b.Raw, "$retval")
		}
	}
	for i := first; i < len(end.fields) && len(k.saves) > 0; i++ {
		if end.fields[i].Name != "retval" {
			end.fields[i].Shape = plan.OfLastEntry{Shape: end.fields[i].Shape}
		}
	}
	if b.Timed = !end.has("duration"); b.Timed {
		end.fields = append(end.fields, plan.Field{Name: "duration", Shape: end.duration})
		b.Vars = append(b.Vars, Var{Name: "duration", Type: "nanoseconds", Location: "since the entry", Readable: true})
	}
	return nil
}

// exitPlan returns the plan for one exit, at which key and cfa compute the call's slot key and CFA.
func exitPlan(end *values, key, cfa plan.Expr, kept int) *plan.Plan {
	p := (&plan.Plan{Emit: true, Guard: isSet(slotEntered, keyPlaceholder), Captures: end.Captures}).Map(func(e plan.Expr) plan.Expr {
		return plan.Rewrite(e, func(e plan.Expr) plan.Expr {
			switch {
			case e == plan.Expr(keyPlaceholder):
				return key
			case e == plan.Expr(plan.Reg(end.CPU.SP)): // as it was at the ret
				return plan.Plus(cfa, -int64(end.CPU.ReturnAddressSize))
			}
			return e
		})
	})
	for i := range kept {
		p.Updates = append(p.Updates, plan.Update{When: isSet(slotEntered, key), Slot: firstKept + plan.Slot(i), Frame: key})
	}
	p.Updates = append(p.Updates, plan.Update{Slot: slotEntered, Frame: key})
	return p
}

// carried counts the fields and the captures of a return that come from its entry. They are the first.
type carried struct{ fields, captures int }

// only drops from a plan what is captured at the return. It returns the fields; those before end that were dropped give
// why as the reason.
func (c carried) only(p *plan.Plan, fields []plan.Field, end int, why string) []plan.Field {
	fields = slices.Clone(fields)
	for i := c.fields; i < end; i++ {
		fields[i].Shape = plan.Missing{Code: value.CodeUnsupported, Sentence: why}
	}
	p.Captures = p.Captures[:c.captures]
	return fields
}

// addExit adds the point for one exit. joins says that the entry makes a record, and several that one ret may end
// several calls.
func (b *builder) addExit(at exit, end *values, ofEntry carried, sharing *stackSharing, kept int, joins, several bool) error {
	key := scope.KeyOf(b.Fn, at.cfa)
	p := exitPlan(end, key, at.cfa, kept)
	if !at.afterCall && !at.byKernel {
		p.Guard = b.inProgress(key)
	}
	p.Guard = plan.Both(p.Guard, at.When)
	for i := range p.Updates {
		p.Updates[i].When = plan.Both(p.Updates[i].When, at.When)
	}
	if err := b.guardSkippedEdges(p, at.Anchor, slotSkipReturn); err != nil {
		return err
	}
	fields := end.fields
	if at.early {
		fields = ofEntry.only(p, fields, len(fields), "the call ends by a jump that cannot be followed, "+
			"and the kernel's return probe is not known to be safe here; --backend ptrace sees it come back")
	} else if at.inlined {
		untimed := len(fields)
		if b.Timed { // the duration comes last
			untimed--
		}
		fields = ofEntry.only(p, fields, untimed, "the call is inlined, so nothing says where its values are as it ends")
	}
	var unpaired *plan.Unpaired
	if sharing != nil {
		unpaired = sharing.atExit(p, fields, key)
	}
	point := b.pointOf(at.Anchor, p)
	if point.Fields, point.AtReturn, point.Unpaired = fields, at.byKernel, unpaired; joins {
		point.Role, point.EndsSeveral = plan.Ends, several
	}
	return b.add(point)
}

// saveAtEntry makes the entry save its time, and the values that the return will need.
func (r *entrySaver) saveAtEntry(begin plan.Point, key plan.Expr) {
	p := begin.Plan
	var updates []plan.Update
	for i, value := range r.saves {
		updates = append(updates, plan.Update{When: p.Guard, Slot: firstKept + plan.Slot(i), Frame: key, Value: value})
	}
	updates = append(updates, plan.Update{When: p.Guard, Slot: slotEntered, Frame: key, Value: plan.Now{}})
	if begin.Role == plan.Begins {
		updates = append(updates, plan.Update{Slot: slotJumped, Frame: key})
	}
	if p.Updates = append(updates, p.Updates...); !p.Emit {
		p.Guard = nil
	}
}
