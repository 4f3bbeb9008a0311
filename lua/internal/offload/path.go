package offload

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/plan"
)

// tree is the steps of a handler, as far as its paths have been followed.
type tree struct {
	*Compiler
	Job
	Result
	mode
	// names has the variables through which the handler has reached tables.
	names map[*lua.LTable]named
	// risky are the tests that send a hit to Lua, where the rest of the handler may then raise an error.
	risky map[*plan.Test]bool
	// unconstrained are the sends after which Lua may take any path. fails says that some path may end in an error.
	unconstrained []*plan.Send
	fails         bool
	// early are the tests that send a hit before the steps have checked that a value is readable, although the path has
	// already assumed so.
	early map[*plan.Test]bool
	// sweep is the obstacle of a loop whose hits are sent to Lua.
	sweep string
}

// variable names an upvalue of a function, a global or a library.
type variable struct {
	fn   *lua.LFunction
	name string
}

// path is one run of the handler. It passes through the steps that earlier runs have made, and adds its own.
type path struct {
	*tree
	// at points to the next step, or to where it will be stored.
	at *plan.Step
	// choices are the outcomes of the tests on this path, and made counts those that have been used.
	choices []bool
	made    int
	known   map[plan.Expr]bool

	vars     plan.Var
	taken    map[plan.Capture]plan.Var
	adds     []add
	frame    *frame
	executed int  // instructions
	ending   bool // the handler has returned
	// passed are the tests on this path whose other outcome sends the hit to Lua.
	passed []*plan.Test
	// narrowed says that hits with numbers out of range have been sent to Lua, which may take a path with them that is
	// not explored here.
	narrowed bool
	// signedZero says that some number so far may be -0.
	signedZero bool

	// held is set once the path has the store. gotten and written are its items there, and no two written have one key.
	held    *plan.Hold
	gotten  []item
	written []*item
	// testsBeforeHold is what made was then.
	testsBeforeHold int
	// stack is set once the path has taken that, and stackKept once it has its number.
	stack     *plan.TakeStack
	stackKept bool
}

// ended unwinds a path that has reached its leaf.
type ended struct{}

// follow runs the handler with these outcomes of its first tests. It returns those of the next path, or nil.
func (t *tree) follow(choices []bool) (next []bool) {
	p := &path{tree: t, at: &t.Steps, choices: choices, known: map[plan.Expr]bool{}, taken: map[plan.Capture]plan.Var{}}
	defer func() {
		if cause := recover(); cause != (ended{}) {
			panic(cause)
		}
		for next = p.choices; len(next) > 0; next = next[:len(next)-1] {
			if next[len(next)-1] {
				next[len(next)-1] = false
				return
			}
		}
		next = nil
	}()
	p.call(t.Handler, []symbol{event{}})
	p.ending = true
	p.end(p.tally())
	return nil
}

func (p *path) end(leaf plan.Step) {
	*p.at = leaf
	panic(ended{})
}

// send leaves the hit to Lua. If Lua may then raise an error, which stops the handler, the kernel must count no later
// hit.
func (p *path) send(mayFail bool) { p.end(&plan.Send{Final: mayFail && p.whole && !p.ending}) }

// fail leaves the hit to Lua, which will raise an error.
func (p *path) fail() {
	p.mayFail()
	p.send(true)
}

// mayFail notes that the hits which earlier tests on this path have sent to Lua may end in an error.
func (p *path) mayFail() {
	p.fails = true
	for _, test := range p.passed {
		p.risky[test] = true
	}
}

// refuse ends the path at something that the kernel cannot do.
func (p *path) refuse(format string, args ...any) {
	p.Obstacle = cmp.Or(p.Obstacle, p.obstacle(fmt.Sprintf(format, args...)))
	p.send(false)
}

// obstacle gives a reason the place that the path has come to.
func (p *path) obstacle(why string) string {
	if p.frame == nil {
		return place(p.Handler.Proto, -1) + " " + why
	}
	return place(p.frame.fn.Proto, p.frame.pc-1) + " " + why
}

// step returns the step of this kind that comes next, which is fresh unless an earlier path has made it.
func step[S plan.Step](p *path, fresh S) S {
	if *p.at == nil {
		*p.at = fresh
	}
	return (*p.at).(S)
}

// test reports whether a condition is not 0 on this path.
func (p *path) test(cond plan.Expr) bool {
	if c, ok := cond.(plan.Const); ok {
		return c != 0
	}
	if holds, ok := p.known[cond]; ok {
		return holds
	}
	if p.made == len(p.choices) {
		p.choices = append(p.choices, true)
	}
	holds, s := p.choices[p.made], step(p, &plan.Test{If: cond})
	p.made, p.known[cond], p.at = p.made+1, holds, &s.Else
	if holds {
		p.at = &s.Then
	}
	return holds
}

// require sends to Lua the hits for which a condition is 0. Lua must then take one of the paths that continue from here.
// The true outcome is explored first, so it is known whether any of those may fail.
func (p *path) require(cond plan.Expr) {
	at := p.at
	holds := p.test(cond)
	if p.at == at { // it needed no test
		if !holds {
			p.send(true)
		}
		return
	}
	test := (*at).(*plan.Test)
	switch {
	case holds:
		p.passed = append(p.passed, test)
	case p.early[test]:
		p.sendUnconstrained()
	default:
		p.send(p.risky[test])
	}
}

// requireReadable sends the hit to Lua if a word cannot be read. Lua then has nil for a value that this path took to be
// present. The same may hold for the hits that earlier tests on this path have sent.
func (p *path) requireReadable(word plan.Expr) {
	if !p.ending {
		for _, test := range p.passed {
			p.early[test] = true
		}
	}
	if !p.test(plan.Combine(plan.Ne, p.attempt(plan.Capture{From: word}), plan.Const(plan.Unreadable))) {
		p.sendUnconstrained()
	}
}

// sendUnconstrained leaves the hit to Lua, which may take any path through the handler.
func (p *path) sendUnconstrained() {
	leaf := new(plan.Send)
	if !p.ending {
		p.unconstrained = append(p.unconstrained, leaf)
	}
	p.end(leaf)
}

// requireNumber is require for a condition on a number.
func (p *path) requireNumber(cond plan.Expr) {
	_, sure := cond.(plan.Const)
	p.narrowed = p.narrowed || !sure
	p.require(cond)
}

// dependOnNumbers must be called before each step that may fail, or branch, depending on a number's size.
func (p *path) dependOnNumbers() {
	if p.narrowed {
		p.mayFail()
	}
}

func (p *path) reserve(n int) plan.Var {
	p.vars += plan.Var(n)
	if p.vars > plan.MaxVars {
		p.refuse("the handler computes too many values")
	}
	return p.vars - plan.Var(n)
}

// let evaluates e once, and returns a variable or a constant that has its value.
func (p *path) let(e plan.Expr) plan.Expr {
	switch e.(type) {
	case plan.Const, plan.Var:
		return e
	}
	s := step(p, &plan.Let{Var: p.reserve(1), Value: e})
	p.at = &s.Then
	return s.Var
}

// take makes a capture, once, and returns its first variable. A failed read goes to Lua, where it is counted.
func (p *path) take(c plan.Capture) plan.Var {
	fault := p.attempt(c)
	if c.Kind != plan.Word || plan.Any(c.From, mayBeUnreadable) {
		p.require(plan.Combine(plan.Ne, fault, plan.Const(plan.Unreadable)))
	}
	return fault
}

// attempt is take without the check for a failed read.
func (p *path) attempt(c plan.Capture) plan.Var {
	if first, ok := p.taken[c]; ok {
		return first
	}
	if p.held != nil && !slices.Contains(p.underHold.captures, c) && !slices.ContainsFunc(c.Exprs(), hasVar) {
		p.underHold.captures = append(p.underHold.captures, c)
	}
	size := 2
	if c.Kind != plan.Word {
		size += plan.TextVars(c.Max)
	}
	s := step(p, &plan.Take{Capture: c, Into: p.reserve(size)})
	p.at, p.taken[c] = &s.Then, s.Into
	return s.Into
}

func hasVar(root plan.Expr) bool {
	return plan.Any(root, func(e plan.Expr) bool {
		_, ok := e.(plan.Var)
		return ok
	})
}

func mayBeUnreadable(e plan.Expr) bool {
	switch e.(type) {
	case plan.Load, plan.Saved, plan.Fail:
		return true
	}
	return false
}

// assume returns the value of a variable, and notes that the steps rely on it. It refuses one that may change.
func (p *path) assume(v variable, read func() (value lua.LValue, fixed bool)) known {
	was, fixed := read()
	if !fixed {
		p.refuse("%s may change", v.name)
	}
	p.assumptions[v] = func() bool {
		now, fixed := read()
		return fixed && (now == was || isNaN(now) && isNaN(was))
	}
	return known{was}
}

func isNaN(v lua.LValue) bool {
	n, ok := v.(lua.LNumber)
	return ok && math.IsNaN(float64(n))
}
