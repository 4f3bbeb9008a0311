package planner

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/abi"
	"probescript/resolver/internal/capture"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/query/suggest"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/sites"
	"probescript/resolver/internal/types"
)

// AsyncScope returns the names at the return of an async fn, for completion, and the fields that its arguments have.
func AsyncScope(entry sites.Anchor) (capture.Scope, []scope.Name) {
	last := newCompletionScope(entry, entry.Future.Polls[0].Starts[0])
	return last, last.first.Params()
}

// futureScope resolves names at the first poll of an async fn, when its arguments lie in the future.
type futureScope struct {
	*scope.Frame
	*sites.Polled
	start sites.PollStart
	name  string
}

func (f *futureScope) Register(r arch.Reg) capture.Operand { return f.Frame.Register(r) }

var errNotInFuture = loc.OptimizedOut("the call is inlined, and the code does not show that this argument is stored in its future")

func (f *futureScope) argument(i int) capture.Operand {
	m := f.Arguments[i]
	if slices.Contains(f.start.Missing, i) {
		return capture.Operand{Type: m.Type, Loc: loc.Nowhere(errNotInFuture)}
	}
	x := lang.InMemory(m.Type, plan.Plus(f.start.Future, m.Bit/8))
	if f.IsBlock && strings.HasPrefix(m.Name, byReference) {
		return x.Pointee()
	}
	return x
}

// byReference begins the name of a variable that an async block has captured by reference.
const byReference = "_ref__"

// Params lists an argument that is a pattern, which rustc names _ or __N, as argN counted from 1.
func (f *futureScope) Params() (list []scope.Name) {
	for i, m := range f.Arguments {
		name := strings.TrimPrefix(m.Name, byReference)
		if !f.IsBlock && (name == "_" || strings.HasPrefix(name, "__")) {
			name = fmt.Sprint("arg", i+1)
		}
		list = append(list, scope.Name{Field: name, Value: func() (capture.Operand, error) { return f.argument(i), nil }})
	}
	return list
}

func (f *futureScope) Vars() []scope.Name { return f.Params() }

// find returns the index of the argument of a name, or -1.
func (f *futureScope) find(name string) int {
	return slices.IndexFunc(f.Params(), func(n scope.Name) bool { return n.Field == name })
}

func (f *futureScope) Variable(name string) (capture.Operand, error) {
	if i := f.find(name); i >= 0 {
		return f.argument(i), nil
	}
	if x, err := f.Frame.Variable(name); err == nil && !f.isLocal(name) {
		return x, nil
	}
	var known []string
	for _, n := range f.Params() {
		known = append(known, n.Field)
	}
	message := "no argument or global %q in %s%s"
	if f.IsBlock {
		message = "%q is no global, and the async block that %s returns does not capture it%s"
	}
	return capture.Operand{}, &capture.Unknown{Message: fmt.Sprintf(message, name, f.name, suggest.Among(name, known))}
}

// isLocal reports whether a name is that of a variable of the body, which has no value yet.
func (f *futureScope) isLocal(name string) bool {
	return slices.ContainsFunc(f.Frame.Vars(), func(n scope.Name) bool { return n.Field == name })
}

// argumentNumber returns the N of argN.
func argumentNumber(name string) (int, bool) {
	digits, isArgument := strings.CutPrefix(name, "arg")
	n, err := strconv.Atoi(digits)
	return n, isArgument && err == nil && n >= 1
}

func (f *futureScope) Special(name string) (capture.Operand, error) {
	switch n, isArgument := argumentNumber(name); {
	case !isArgument:
		return f.Frame.Special(name)
	case f.IsBlock:
		return capture.Operand{}, &capture.Unknown{Message: fmt.Sprintf("%s returns an async block, so it has no $%s; name a variable that the block captures", f.name, name)}
	case n > len(f.Arguments):
		return capture.Operand{}, &capture.Unknown{Message: fmt.Sprintf("%s has %d parameters, so no $%s", f.name, len(f.Arguments), name)}
	default:
		return f.argument(n - 1), nil
	}
}

// completionScope resolves names as an async fn completes. Arguments have their values from the first poll, since the
// future reuses their room.
type completionScope struct {
	returnScope
	first *futureScope
	// countsPolls says that $polls was asked for. output, unless it is nil, is what each poll must store in slotOutput.
	countsPolls bool
	output      plan.Expr
}

func newCompletionScope(entry sites.Anchor, start sites.PollStart) *completionScope {
	first := &futureScope{Frame: scope.New(start.Position), Polled: entry.Future, start: start, name: entry.Func}
	return &completionScope{returnScope: returnScope{Frame: first.Frame}, first: first}
}

func (c *completionScope) Variable(name string) (capture.Operand, error) {
	if i := c.first.find(name); i >= 0 {
		return c.keepArgument(i)
	}
	return c.keep(c.first.Variable(name))
}

// keepArgument carries an argument to the completion. All starts must save the same words, so one that lacks it decides.
func (c *completionScope) keepArgument(i int) (capture.Operand, error) {
	x := c.first.argument(i)
	for _, poll := range c.first.Polls {
		if slices.ContainsFunc(poll.Starts, func(s sites.PollStart) bool { return slices.Contains(s.Missing, i) }) {
			return capture.Operand{Type: x.Type, Loc: loc.Nowhere(errNotInFuture)}, nil
		}
	}
	x.Loc = inWords(x)
	return c.keep(x, nil)
}

func (c *completionScope) Special(name string) (capture.Operand, error) {
	switch name {
	case "retval":
		return c.result()
	case "polls":
		if c.first.PolledElsewhere {
			return lang.Computed(types.Integer(8, true), nil, loc.Unsupported("other copies of the code of %s may have polled it too", c.first.name)), nil
		}
		c.countsPolls = true
		return lang.Computed(types.Integer(8, true), plan.Saved{Slot: slotPolls, Frame: keyPlaceholder}, nil), nil
	}
	x, err := c.first.Special(name)
	if n, isArgument := argumentNumber(name); err == nil && isArgument {
		return c.keepArgument(n - 1)
	}
	return c.keep(x, err)
}

func (c *completionScope) Register(r arch.Reg) capture.Operand {
	x := c.returnScope.Register(r)
	if r == c.CPU().PC {
		x.Loc = loc.Nowhere(loc.Unsupported("the program counter is not captured as an async fn completes"))
	}
	return x
}

// result returns the output of the future: what Poll::Ready holds.
func (c *completionScope) result() (capture.Operand, error) {
	poll := capture.Operand{Type: c.Fn.Image.Types().Of(c.Scope)}
	variants := poll.Type.Layout().Variants
	i := slices.IndexFunc(variants, func(v types.Variant) bool { return v.Name == "Ready" && len(v.Type.Fields()) == 1 })
	if i < 0 {
		return lang.Computed(types.Raw(8), nil, loc.Unsupported("the debug information does not describe its output")), nil
	}
	ready := variants[i]
	output := ready.Type.Fields()[0]
	if output.Type.Size == 0 {
		return capture.Operand{}, &capture.Unknown{Message: c.first.name + " returns nothing, so it has no $retval"}
	}
	if c.first.start.IsInlined() {
		return capture.Operand{Type: output.Type, Loc: loc.Nowhere(loc.OptimizedOut("the call is inlined, so nothing says where its output is"))}, nil
	}
	poll.Loc = c.locatePoll(poll.Type)
	return poll.Field(ready.Member).Field(output), nil
}

// locatePoll locates the result of the poll function. That is never extern "C", and on x86-64 it has a hidden result
// pointer exactly if the future is its second argument.
func (c *completionScope) locatePoll(t *types.Type) loc.Location {
	cpu := c.CPU()
	atEntry := func(e plan.Expr) plan.Expr {
		c.output = e
		return plan.Saved{Slot: slotOutput, Frame: keyPlaceholder}
	}
	candidates := abi.RustOf(c.Fn.Compiler()).Results(cpu, t, atEntry)
	candidates = candidates[:max(1, len(candidates)-1)] // the last is C's
	if cpu == arch.AMD64 {
		takesPointer := c.first.start.Future == plan.Expr(plan.Reg(cpu.Args[1]))
		candidates = slices.DeleteFunc(candidates, func(l loc.Location) bool { return isInMemory(l) != takesPointer })
	}
	l := c.agreedResult(t, candidates, loc.Unsupported("the code of %s does not show how it returns its output", c.first.name))
	if !isInMemory(l) {
		c.output = nil
	}
	if c.LacksVectors(l) {
		return loc.Nowhere(loc.Unsupported("the code of %s does not show that it returns floats in vector registers", c.first.name))
	}
	return l
}
