// Package offload compiles a handler into steps that run at the hit (plan.Step).
//
// It executes the handler's bytecode symbolically (execute.go), once for each path through it (path.go). field.go reads
// the event's fields, and number.go and text.go compute with them. library.go has the few pure functions that a handler
// may call, and formatted.go has hex and texts. tally.go turns the calls of add on one path into one plan.Tally.
// table.go reads and writes the items of tables, which may be stacks (stack.go) or new tables (nested.go). store.go decides
// which tables can be kept at the hit, and fill.go brings their items back.
//
// The kernel computes only what is sure to equal Lua's result. Where a product could exceed 64 bits, a string is long,
// or Lua would raise an error, the steps test for that and send the hit to Lua. reach.go finds what the handlers that
// stay in Lua could do to the results of those that do not.
package offload

import (
	"fmt"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/agg"
	"probescript/internal/plan"
	"probescript/lua/internal/compile"
)

// Host is what the compiler needs of the session.
type Host struct {
	Assignments *compile.Assignments
	// Aggregation returns the aggregation that a value is, or nil.
	Aggregation func(lua.LValue) *agg.Map
	// Builtin returns the name of a builtin that ends a trace, changes its probes or formats a value, and otherwise "".
	Builtin func(lua.LValue) string
}

// Compiler compiles the handlers of one Lua state.
type Compiler struct {
	Host
	// libraries are the names of the standard tables that hold the functions.
	libraries map[*lua.LTable]string
	functions map[*lua.LFunction]function
	// strings is the metatable of all strings, whose methods any code may call.
	strings lua.LValue
	// iterators are pairs and ipairs.
	iterators []lua.LValue
}

// New returns a Compiler. No script may have run in L yet.
func New(L *lua.LState, host Host) *Compiler {
	c := &Compiler{Host: host, libraries: map[*lua.LTable]string{}, functions: map[*lua.LFunction]function{}}
	c.strings = L.GetMetatable(lua.LString(""))
	c.iterators = []lua.LValue{L.GetGlobal("pairs"), L.GetGlobal("ipairs")}
	for name, members := range library() {
		table := L.GetGlobal(name).(*lua.LTable)
		c.libraries[table] = name
		for member, f := range members {
			c.functions[table.RawGetString(member).(*lua.LFunction)] = f
		}
	}
	return c
}

// Job is a handler at one point.
type Job struct {
	Handler *lua.LFunction
	Point   *plan.Point
	// Began is the time from which e.time is counted.
	Began uint64
	// Constant returns a field of the events that is the same at each hit of the point, such as func.
	Constant func(name string) lua.LValue
	// Shared returns why an aggregation must be updated in Lua, or "".
	Shared func(*agg.Map) string
}

// Result is the part of a handler that runs at the hit.
type Result struct {
	// Steps is nil if the whole handler runs in Lua.
	Steps plan.Step
	// Obstacle is empty if the whole handler runs at the hit. Otherwise it names the first line that cannot, and says
	// why. The steps are then only a filter, which drops the hits for which the handler would do nothing.
	Obstacle string
	// Adds are the aggregations that the steps update.
	Adds []*agg.Map
	// Shares says that the handler can reach a table of the store, so that its steps must follow a plan.Share.
	Shares bool

	assumptions map[variable]func() bool
	// tables are those that the steps use. otherKeys says that some key is not e.tid, and ordered that the order of some
	// table's keys can be seen.
	tables             []*lua.LTable
	otherKeys, ordered bool
	// timed says that the steps read e.time.
	timed bool
	// underHold are made after the plan.Hold.
	underHold reads
}

// reads are what some steps take from the traced process.
type reads struct {
	captures []plan.Capture
	stack    *plan.Backtrace
}

// Holds reports whether the variables that the steps took for constants still are.
func (r *Result) Holds() bool {
	for _, holds := range r.assumptions {
		if !holds() {
			return false
		}
	}
	return true
}

// compile compiles as much of a handler as it can.
func (c *Compiler) compile(job Job, store *Store) Result {
	if job.Handler.IsG {
		return Result{Obstacle: "the handler is not written in Lua"}
	}
	if job.Point.EndsSeveral {
		return Result{Obstacle: place(job.Handler.Proto, -1) + " one return may end several calls, by tail calls that lead back into the function"}
	}
	whole := c.explore(job, mode{store: store, whole: true})
	if len(whole.tables) > 0 {
		whole = c.explore(job, mode{store: store, whole: true, timesInStore: whole.timed, beforeHold: whole.underHold})
	}
	if whole.Obstacle == "" {
		return whole
	}
	filter := c.explore(job, mode{store: store})
	filter.Obstacle = whole.Obstacle
	return filter
}

// maxPaths limits the paths through a handler.
const maxPaths = 512

// mode is how a handler is explored.
type mode struct {
	store *Store
	// whole gives up at an obstacle. Otherwise the hit is sent to Lua there.
	whole bool
	// timesInStore takes e.time from the plan.Hold.
	timesInStore bool
	// beforeHold are made before the plan.Hold, whether or not the path will need them.
	beforeHold reads
}

// explore follows each path through the handler.
func (c *Compiler) explore(job Job, m mode) Result {
	t := &tree{
		Compiler: c, Job: job, mode: m, Result: Result{assumptions: map[variable]func() bool{}},
		risky: map[*plan.Test]bool{}, early: map[*plan.Test]bool{}, names: map[*lua.LTable]named{},
	}
	tooLarge := Result{Obstacle: place(job.Handler.Proto, -1) + " the handler has too many branches"}
	for choices, n := []bool{}, 0; choices != nil; n++ {
		if n == maxPaths {
			return tooLarge
		}
		choices = t.follow(choices)
		if m.whole && t.Obstacle != "" {
			return Result{Obstacle: t.Obstacle}
		}
	}
	for _, send := range t.unconstrained {
		send.Final = m.whole && t.fails
	}
	if t.sweep != "" && !slices.ContainsFunc(plan.Tallies(t.Steps), func(leaf *plan.Tally) bool { return leaf.Merge != nil }) {
		return Result{Obstacle: t.sweep}
	}
	if prune(&t.Steps) {
		why := " the handler fails for every event"
		if len(t.tables) > 0 {
			why = " every event would move the handler's tables back to Lua"
		}
		return Result{Obstacle: place(job.Handler.Proto, -1) + why}
	}
	with := *job.Point.Plan
	with.Handler = t.Steps
	if with.Check() != nil {
		return tooLarge
	}
	return t.Result
}

// prune drops the steps after which every hit is sent anyway, and reports whether that is all of them.
func prune(at *plan.Step) (sent bool) {
	var then plan.Step
	switch s := (*at).(type) {
	case *plan.Send:
		return true
	case *plan.Take:
		sent = prune(&s.Then)
		then = s.Then
	case *plan.Let:
		sent = prune(&s.Then)
		then = s.Then
	case *plan.Hold:
		sent = prune(&s.Then)
		then = s.Then
	case *plan.Get:
		sent = prune(&s.Then)
		then = s.Then
	case *plan.TakeStack:
		sent = prune(&s.Then)
		then = s.Then
	case *plan.KeepStack:
		sent = prune(&s.Then)
		then = s.Then
	case *plan.Test:
		if both := []bool{prune(&s.Then), prune(&s.Else)}; !slices.Contains(both, false) {
			sent, then = true, &plan.Send{Final: s.Then.(*plan.Send).Final || s.Else.(*plan.Send).Final}
		}
	}
	if sent {
		*at = then
	}
	return sent
}

// place returns the file and line of an instruction or, for a negative pc, of the function.
func place(proto *lua.FunctionProto, pc int) string {
	line := proto.LineDefined
	if pc >= 0 {
		line = proto.DbgSourcePositions[pc]
	}
	return fmt.Sprintf("%s:%d:", proto.SourceName, line)
}
