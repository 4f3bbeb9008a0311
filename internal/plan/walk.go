package plan

func (e Const) mapOperands(func(Expr) Expr) Expr   { return e }
func (e Reg) mapOperands(func(Expr) Expr) Expr     { return e }
func (e Now) mapOperands(func(Expr) Expr) Expr     { return e }
func (e Payload) mapOperands(func(Expr) Expr) Expr { return e }
func (e Fail) mapOperands(func(Expr) Expr) Expr    { return e }
func (e Var) mapOperands(func(Expr) Expr) Expr     { return e }
func (e Cursor) mapOperands(func(Expr) Expr) Expr  { return e }
func (e Fact) mapOperands(func(Expr) Expr) Expr    { return e }

func (e Load) mapOperands(f func(Expr) Expr) Expr   { return Load{f(e.Addr), e.Size} }
func (e Binary) mapOperands(f func(Expr) Expr) Expr { return Binary{e.Op, f(e.X), f(e.Y)} }
func (e Extract) mapOperands(f func(Expr) Expr) Expr {
	return Extract{f(e.X), e.Shift, e.Bits, e.Signed}
}
func (e Select) mapOperands(f func(Expr) Expr) Expr  { return Select{f(e.If), f(e.Then), f(e.Else)} }
func (e NonNull) mapOperands(f func(Expr) Expr) Expr { return NonNull{f(e.X)} }
func (e Try) mapOperands(f func(Expr) Expr) Expr     { return Try{f(e.X), f(e.Else)} }
func (e Saved) mapOperands(f func(Expr) Expr) Expr   { return Saved{e.Slot, f(e.Frame)} }

func (e Find) mapOperands(f func(Expr) Expr) Expr {
	return Find{e.Loop.mapExprs(f), f(e.Value), e.Optional}
}

func (s *Take) mapParts(expr func(Expr) Expr, next func(Step) Step) Step {
	return &Take{s.Map(expr), s.Into, next(s.Then)}
}

func (s *Let) mapParts(expr func(Expr) Expr, next func(Step) Step) Step {
	return &Let{s.Var, expr(s.Value), next(s.Then)}
}

func (s *Test) mapParts(expr func(Expr) Expr, next func(Step) Step) Step {
	return &Test{expr(s.If), next(s.Then), next(s.Else)}
}

func (s *Send) mapParts(func(Expr) Expr, func(Step) Step) Step { return &Send{s.Final} }

func (s *Tally) mapParts(expr func(Expr) Expr, _ func(Step) Step) Step {
	mapped := &Tally{Merge: s.Merge, Key: mapEach(s.Key, expr)}
	for _, sum := range s.Sums {
		mapped.Sums = append(mapped.Sums, Sum{expr(sum.Value), sum.Extremes})
	}
	for _, put := range s.Puts {
		mapped.Puts = append(mapped.Puts, put.mapExprs(expr))
	}
	return mapped
}

// Map returns a copy of the capture in which the root of each expression has been passed through change, also in its walk.
func (c Capture) Map(change func(Expr) Expr) Capture {
	c.From, c.Len = unlessNil(change, c.From), unlessNil(change, c.Len)
	if w := c.Walk; w != nil {
		c.Walk = &Walk{Loop: w.Loop.mapExprs(change), MaxElements: w.MaxElements, Twice: w.Twice}
		for _, inner := range w.Captures {
			c.Walk.Captures = append(c.Walk.Captures, inner.Map(change))
		}
	}
	return c
}

// Exprs returns the roots of all the capture's expressions.
func (c Capture) Exprs() (roots []Expr) {
	c.Map(collectInto(&roots))
	return roots
}

// Outside returns those of them that are evaluated outside its walk, if it has one.
func (c Capture) Outside() []Expr {
	roots := Capture{From: c.From, Len: c.Len}.Exprs()
	if c.Walk != nil {
		roots = append(roots, c.Walk.Loop.Init[:c.Walk.Loop.Cursors()]...)
	}
	return roots
}

func unlessNil(change func(Expr) Expr, e Expr) Expr {
	if e == nil {
		return nil
	}
	return change(e)
}

// Operands returns the expressions directly below e, from left to right.
func Operands(e Expr) (operands []Expr) {
	if e != nil {
		e.mapOperands(collectInto(&operands))
	}
	return operands
}

func collectInto(list *[]Expr) func(Expr) Expr {
	return func(e Expr) Expr {
		*list = append(*list, e)
		return e
	}
}

// Any reports whether match holds for e or for anything below it.
func Any(e Expr, match func(Expr) bool) bool {
	if match(e) {
		return true
	}
	for _, operand := range Operands(e) {
		if Any(operand, match) {
			return true
		}
	}
	return false
}

// IsConstant reports whether e is the same at every hit, so that [Eval] needs no machine for it.
func IsConstant(e Expr) bool {
	return !Any(e, func(e Expr) bool {
		switch e.(type) {
		case Const, Fail, Binary, Extract, Select, NonNull, Try:
			return false
		}
		return true
	})
}

// Rewrite rebuilds e from its leaves up, and passes each node to change once its operands have been. The nodes that only
// compute with their operands are not passed, and are simplified instead.
func Rewrite(e Expr, change func(Expr) Expr) Expr {
	e, simplified := rebuild(e, func(operand Expr) Expr { return Rewrite(operand, change) })
	if simplified {
		return e
	}
	return change(e)
}

// MapOperands rebuilds the root of e from its operands, each passed through change, and simplifies it as Rewrite does.
// It serves a rewrite that must look at a node before its operands change.
func MapOperands(e Expr, change func(Expr) Expr) Expr {
	e, _ = rebuild(e, change)
	return e
}

// rebuild is MapOperands, and also reports whether the root only computes with its operands.
func rebuild(e Expr, change func(Expr) Expr) (Expr, bool) {
	if e != nil {
		e = e.mapOperands(change)
	}
	switch n := e.(type) {
	case Binary:
		return Combine(n.Op, n.X, n.Y), true
	case Extract:
		return Bits(n.X, int(n.Shift), int(n.Bits), n.Signed), true
	case Select:
		return If(n.If, n.Then, n.Else), true
	case NonNull:
		return n, true
	}
	return e, false
}

// Map returns a copy of the plan in which the root of each expression has been passed through change.
func (p *Plan) Map(change func(Expr) Expr) *Plan {
	mapped := &Plan{Emit: p.Emit, Stops: p.Stops, Guard: unlessNil(change, p.Guard)}
	for _, c := range p.Captures {
		mapped.Captures = append(mapped.Captures, c.Map(change))
	}
	for _, u := range p.Updates {
		u.When, u.Frame, u.Value = unlessNil(change, u.When), unlessNil(change, u.Frame), unlessNil(change, u.Value)
		mapped.Updates = append(mapped.Updates, u)
	}
	var mapStep func(Step) Step
	mapStep = func(s Step) Step { return s.mapParts(change, mapStep) }
	if p.Handler != nil {
		mapped.Handler = mapStep(p.Handler)
	}
	return mapped
}

// Exprs returns the roots of all the plan's expressions.
func (p *Plan) Exprs() (roots []Expr) {
	p.Map(collectInto(&roots))
	return roots
}

// Steps visits a tree, each step before those that follow it, and a Test's Then before its Else.
func Steps(root Step, visit func(Step)) {
	if root == nil {
		return
	}
	visit(root)
	root.mapParts(func(e Expr) Expr { return e }, func(next Step) Step {
		Steps(next, visit)
		return next
	})
}

// StepExprs returns the roots of the expressions of one step.
func StepExprs(step Step) (roots []Expr) {
	step.mapParts(collectInto(&roots), func(next Step) Step { return next })
	return roots
}
