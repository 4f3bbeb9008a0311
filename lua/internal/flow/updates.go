package flow

import (
	"math"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"probescript/lua/internal/compile"
	"probescript/lua/internal/vm"
)

// siteFields are the same in all the events of a site. The earlier ones tell more sites apart.
var siteFields = []string{"func", "line", "file", "probe"}

var (
	// theEvent is a handler's argument, and theMethod what an aggregation gives for "add".
	theEvent, theMethod = Term{Field: "(event)"}, Term{Field: "(add)"}
	addName             = lua.LString("add")
	// Length is what the operator # gives for a field of the event.
	Length = Term{Field: "(length)"}
)

// value is what a register may hold.
type value struct {
	// is has the terms that it may equal. If it is empty, the value may be anything.
	is      [2]Term
	tainted bool
}

func exactly(t Term) value { return value{is: [2]Term{t}} }

// only returns the one term that the value is, or the zero Term.
func (v value) only() Term {
	if v.is[1] != (Term{}) {
		return Term{}
	}
	return v.is[0]
}

func (v value) join(other value) value {
	v.tainted = v.tainted || other.tainted
	for i, t := range other.is {
		switch {
		case v.is[0] == Term{} || i == 0 && t == Term{}:
			v.is = [2]Term{}
		case t == Term{} || t == v.is[0] || t == v.is[1]:
		case v.is[1] == Term{}:
			v.is[1] = t
		default:
			v.is = [2]Term{}
		}
	}
	return v
}

// pass is a data-flow analysis of one function.
type pass struct {
	*analysis
	fn *lua.LFunction
	// does has the actions of the function's footprint, and affected says that something in the footprint is tainted.
	does     actions
	affected bool
	// before has the registers at each instruction that can be reached. controlTainted marks the instructions that are
	// control dependent on a tainted value.
	before         [][]value
	controlTainted []bool
	found          []Update

	changed, gaveUp bool
}

// updates returns the calls of add that a handler, a timer or an on_exit function may make.
func (a *analysis) updates(fn *lua.LFunction) []Update {
	f := a.footprint(fn)
	if f.does&adds == 0 && !f.opaque {
		return nil
	}
	p := &pass{analysis: a, fn: fn, does: f.does, affected: a.readsTaint(f, f.does)}
	if f.opaque || f.addsElsewhere || len(fn.Proto.FunctionPrototypes) > 0 || !p.solve() {
		return f.anyUpdates(p.affected)
	}
	return p.found
}

// solve goes over the code until nothing changes, and reports whether it has understood each call of add.
func (p *pass) solve() bool {
	proto := p.fn.Proto
	p.before, p.controlTainted = make([][]value, len(proto.Code)), make([]bool, len(proto.Code))
	p.before[0] = make([]value, int(proto.NumUsedRegisters)+1)
	if proto.NumParameters > 0 {
		p.before[0][0] = exactly(theEvent)
	}
	for p.changed = true; p.changed && !p.gaveUp; {
		p.changed, p.found = false, nil
		for pc := range p.before {
			p.budget -= len(p.before[pc])
			if p.budget <= 0 {
				return false
			}
			if p.before[pc] != nil {
				p.step(pc)
			}
		}
	}
	return !p.gaveUp
}

// successors returns the instructions that may follow one.
func (p *pass) successors(pc int) []int {
	switch i := compile.Instruction(p.fn.Proto.Code[pc]); i.Op() {
	case lua.OP_RETURN:
		return nil
	case lua.OP_JMP:
		return []int{pc + 1 + i.Jump()}
	case lua.OP_FORPREP, lua.OP_FORLOOP:
		return []int{pc + 1, pc + 1 + i.Jump()}
	case lua.OP_TEST, lua.OP_EQ, lua.OP_LT, lua.OP_LE, lua.OP_TFORLOOP:
		return []int{pc + 1, pc + 2}
	case lua.OP_LOADBOOL:
		return []int{pc + 1 + i.C()}
	}
	return []int{pc + 1}
}

// taintControl marks the instructions from a tainted branch up to where all its paths have joined again.
func (p *pass) taintControl(branch int) {
	low, high := branch, branch+1
	for pc := low; pc < high; pc++ {
		p.budget--
		p.changed, p.controlTainted[pc] = p.changed || !p.controlTainted[pc], true
		next := p.successors(pc)
		if next == nil {
			high = len(p.controlTainted)
		}
		for _, to := range next {
			high = max(high, to)
			if to < low {
				low, pc = to, to-1
			}
		}
	}
}

func (p *pass) step(pc int) {
	r := slices.Clone(p.before[pc])
	if p.execute(compile.Instruction(p.fn.Proto.Code[pc]), r, p.controlTainted[pc]) {
		p.taintControl(pc)
	}
	for _, to := range p.successors(pc) {
		if p.before[to] == nil {
			p.before[to], p.changed = slices.Clone(r), true
		}
		for n, old := range p.before[to] {
			p.before[to][n] = old.join(r[n])
			p.changed = p.changed || p.before[to][n] != old
		}
	}
}

func anyTainted(values ...value) bool {
	return slices.ContainsFunc(values, func(v value) bool { return v.tainted })
}

// execute changes the registers as an instruction does, and reports whether it branches on a tainted value.
func (p *pass) execute(i compile.Instruction, r []value, controlTainted bool) bool {
	a := i.A()
	operand := func(n int) value {
		if n >= compile.ConstantBit {
			return p.constant(n - compile.ConstantBit)
		}
		return r[n]
	}
	set := func(to []value, v value) {
		v.tainted = v.tainted || controlTainted
		for n := range to {
			to[n] = v
		}
	}
	from := func(inputs ...value) value { return value{tainted: anyTainted(inputs...)} }
	switch target := r[min(a, len(r)-1):][:1]; i.Op() {
	case lua.OP_MOVE:
		set(target, r[i.B()])
	case lua.OP_LOADK:
		set(target, p.constant(i.Bx()))
	case lua.OP_LOADBOOL:
		set(target, value{})
	case lua.OP_LOADNIL:
		set(r[a:i.B()+1], value{})
	case lua.OP_VARARG:
		set(r[a:], value{})
	case lua.OP_GETUPVAL:
		cell := p.fn.Upvalues[i.B()]
		set(target, p.load(cell, cell.Value(), p.assignments.FixedUpvalue(p.fn, i.B())))
	case lua.OP_GETGLOBAL:
		name := p.fn.Proto.Constants[i.Bx()]
		v := p.load(global{p.fn.Env, name}, p.fn.Env.RawGet(name), p.assignments.FixedGlobal(p.fn, name.String()))
		v.tainted = v.tainted || p.affected && p.fn.Env.Metatable != lua.LNil
		set(target, v)
	case lua.OP_GETTABLE:
		set(target, p.index(r[i.B()], operand(i.C())))
	case lua.OP_SELF:
		object, method := r[i.B()], exactly(theMethod)
		if _, known := p.firstKey(object.only().Constant); !known || i.C() < compile.ConstantBit ||
			p.fn.Proto.Constants[i.C()-compile.ConstantBit] != addName {
			method = p.index(object, operand(i.C()))
		}
		set(target, method)
		set(r[a+1:a+2], object)
	case lua.OP_NEWTABLE: // anything may be put there, also through another name
		set(target, value{tainted: p.affected})
	case lua.OP_SETTABLE:
		r[a].tainted = controlTainted || anyTainted(r[a], operand(i.B()), operand(i.C()))
	case lua.OP_ADD, lua.OP_SUB, lua.OP_MUL, lua.OP_DIV, lua.OP_MOD, lua.OP_POW:
		set(target, from(operand(i.B()), operand(i.C())))
	case lua.OP_UNM, lua.OP_NOT, lua.OP_LEN:
		v := from(operand(i.B()))
		if i.Op() == lua.OP_LEN && operand(i.B()).only().Field != "" {
			v.is[0] = Length
		}
		set(target, v)
	case lua.OP_CONCAT:
		set(target, from(r[i.B():i.C()+1]...))
	case lua.OP_CALL, lua.OP_TAILCALL:
		call := r[a:]
		if i.B() != 0 {
			call = call[:i.B()]
		}
		if call[0].only() == theMethod {
			p.add(call[1].only().Constant, call[2:], controlTainted)
		}
		set(r[a:], from(call...))
	case lua.OP_TEST:
		return r[a].tainted
	case lua.OP_EQ, lua.OP_LT, lua.OP_LE:
		return anyTainted(operand(i.B()), operand(i.C()))
	case lua.OP_FORPREP, lua.OP_FORLOOP, lua.OP_TFORLOOP:
		set(r[a:], from(r[a:a+3]...))
		return r[a].tainted
	}
	return false
}

// constant returns a constant of the function. The string "add" as a value could lead to any aggregation, so it ends the
// pass.
func (p *pass) constant(index int) value {
	c := p.fn.Proto.Constants[index]
	p.gaveUp = p.gaveUp || c == addName
	return exactly(Term{Constant: c})
}

func (p *pass) load(from variable, now lua.LValue, fixed bool) value {
	v := p.object(now)
	v.tainted = v.tainted || p.isTainted(from)
	if !fixed {
		v.is = [2]Term{}
	}
	return v
}

// object returns a value that is tainted if anything that can be reached from it is.
func (p *pass) object(now lua.LValue) value {
	if number, ok := now.(lua.LNumber); ok && math.IsNaN(float64(number)) { // which no Term would equal
		return value{}
	}
	v := exactly(Term{Constant: now})
	v.tainted = p.affected && now.Type() >= lua.LTFunction && p.readsTaint(p.footprint(now), p.does)
	return v
}

func (p *pass) index(object, key value) value {
	name, _ := key.only().Constant.(lua.LString)
	if object.only() == theEvent && name != "" && name[0] != '(' {
		return value{is: [2]Term{{Field: string(name)}}, tainted: object.tainted || key.tainted}
	}
	if table, ok := object.only().Constant.(*lua.LTable); ok && key.only().Constant != nil && !p.tainted[table] {
		if item := vm.RawGet(table, key.only().Constant); item.Type() >= lua.LTFunction && !key.tainted {
			return p.object(item)
		}
	}
	return value{tainted: object.tainted || key.tainted}
}

// add notes a call of add, its amount, and the part of its key that says most about where the event came from.
func (p *pass) add(to lua.LValue, args []value, controlTainted bool) {
	first, known := p.firstKey(to)
	p.gaveUp = p.gaveUp || !known
	u, best := Update{To: to, Tainted: controlTainted || anyTainted(args...)}, len(siteFields)+1
	if first > 0 && len(args) > 0 {
		u.Amount = args[0].is
	}
	for at, key := range args[min(first, len(args)):] {
		rank := slices.Index(siteFields, key.is[0].Field)
		if key.is[0].Constant != nil {
			rank = len(siteFields)
		}
		if rank >= 0 && rank < best && (key.is[1].Field == "" || slices.Contains(siteFields, key.is[1].Field)) {
			u.Key, best = Key{at, key.is}, rank
		}
	}
	p.found = append(p.found, u)
}
