package capture

import (
	"cmp"
	"errors"
	"fmt"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/lang/rust"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/query/suggest"
	"probescript/resolver/internal/query/syntax"
	"probescript/resolver/internal/types"
)

// Scope is what the names in an expression mean at one site.
type Scope interface {
	// Variable fails with an *Unknown if there is no such name.
	Variable(name string) (Operand, error)
	// Special returns the value of a name written after a $.
	Special(name string) (Operand, error)
	Register(r arch.Reg) Operand
	// Type returns a type of the program by a name such as "struct req".
	Type(name string) (*types.Type, error)
}

// Unknown is the error for a name that means nothing at one site. It may at another.
type Unknown struct{ Message string }

func (u *Unknown) Error() string { return u.Message }

// Evaluator evaluates expressions at one site.
type Evaluator struct {
	CPU   *arch.CPU
	Scope Scope
	// Dynamic, if it is set, knows the types that a Go interface may hold.
	Dynamic DynamicTypes
	// LoadedAt, if it is set, finds the dynamic section of the program or library that holds an address at the hit.
	LoadedAt func(address plan.Expr) plan.Expr
	// TooEarly, unless it is nil, is told when a value is absent that could be read after the function's prologue.
	TooEarly func()

	// stale gathers Operand.Stale during Item.
	stale *plan.Expr
}

// Item evaluates one expression of a probe. An error means that the expression is wrong. A value that merely cannot be
// read is an operand with no location.
func (ev Evaluator) Item(it syntax.Item) (Operand, error) {
	ev.stale = new(plan.Expr)
	x, err := ev.item(it)
	x.Stale = *ev.stale
	return x, err
}

func (ev Evaluator) item(it syntax.Item) (Operand, error) {
	if address, ok := it.X.(syntax.AddressOf); ok && it.As == "" {
		return ev.unary(address.X, ev.addressOf)
	}
	x, err := ev.eval(it.X)
	switch {
	case err != nil:
		return x, err
	case it.As == "raw":
		x.Raw = true
	case it.As == "string" && x.Slice != nil && isTextUnit(x.Slice.Elem):
		return ev.asString(x)
	case it.As != "":
		return each(x, func(x Operand) (Operand, error) { return ev.as(x, it.As) })
	case x.Type.Kind == types.Void && x.Slice == nil:
		return x, fmt.Errorf("%s is void; say how to read it, as in \"%[1]s:u32\"", it.Text)
	}
	return x, nil
}

// as evaluates what follows the colon.
func (ev Evaluator) as(x Operand, name string) (Operand, error) {
	switch name {
	case "string":
		return ev.asString(x)
	case "sym":
		return ev.asSymbol(x)
	case "text":
		return ev.asText(x)
	}
	t, ok := types.Builtin(name, ev.CPU.WordSize)
	if !ok || t.Kind == types.Void {
		return x, fmt.Errorf("no type %q after the colon; write s8 to u64, x8 to x64, f32, f64, string, text, sym or raw", name)
	}
	return readAs(x, t), nil
}

func (ev Evaluator) eval(n syntax.Node) (Operand, error) {
	switch n := n.(type) {
	case syntax.Ident:
		return ev.Scope.Variable(string(n))
	case syntax.Special:
		return ev.Scope.Special(string(n))
	case syntax.Register:
		return ev.register(string(n))
	case syntax.Number:
		return lang.Computed(types.Integer(8, true), plan.Const(n), nil), nil
	case syntax.String:
		return Operand{}, errors.New(`a string in quotes can only be a key, as in m["name"]`)
	case syntax.Call:
		return ev.call(n)
	case syntax.Exit:
		return ev.eval(n.X)
	case syntax.Member:
		return ev.dotted(n)
	case syntax.Deref:
		return ev.unary(n.X, ev.deref)
	case syntax.AddressOf:
		return ev.unary(n.X, ev.pointerTo)
	case syntax.Cast:
		return ev.unary(n.X, func(x Operand) (Operand, error) { return ev.cast(x, n) })
	case syntax.Assertion:
		return ev.unary(n.X, func(x Operand) (Operand, error) { return ev.assert(x, n.Type) })
	case syntax.Index:
		return ev.unary(n.X, func(x Operand) (Operand, error) { return ev.subscript(x, n.At) })
	case syntax.Slice:
		return ev.binary(n.X, n.Len, ev.slice)
	case syntax.Sum:
		return ev.binary(n.X, n.Y, func(x Operand, y number) (Operand, error) { return ev.sum(x, y, n.Minus) })
	}
	return Operand{}, fmt.Errorf("unknown expression %T", n)
}

func (ev Evaluator) unary(n syntax.Node, apply func(Operand) (Operand, error)) (Operand, error) {
	x, err := ev.eval(n)
	if err != nil {
		return x, err
	}
	if isProjected(x) { // what is known of one element means nothing outside the loop
		defer func(outside plan.Expr) { *ev.stale = outside }(*ev.stale)
	}
	return each(x, apply)
}

func (ev Evaluator) call(n syntax.Call) (Operand, error) {
	if n.Name == "walk" {
		return ev.unary(n.X, func(head Operand) (Operand, error) { return ev.walk(head, n.Y) })
	}
	if n.Name == "type" {
		return ev.unary(n.X, func(x Operand) (Operand, error) { return typeOf(x, n.X) })
	}
	x, err := ev.eval(n.X)
	if err != nil {
		return x, err
	}
	return ev.length(containerIn(x))
}

// number is an integer operand as a word, or the reason that it is absent.
type number struct {
	word   plan.Expr
	signed bool
	why    error
}

func (ev Evaluator) binary(left, right syntax.Node, apply func(Operand, number) (Operand, error)) (Operand, error) {
	return ev.unary(left, func(x Operand) (Operand, error) { return ev.withNumber(x, right, apply) })
}

func (ev Evaluator) withNumber(x Operand, right syntax.Node, apply func(Operand, number) (Operand, error)) (Operand, error) {
	y, err := ev.eval(right)
	if err != nil {
		return y, err
	}
	if y = contents(y); y.IsSlice() || y.Type.Kind != types.Int && y.Type.Kind != types.Bool {
		return y, fmt.Errorf("an index, a length or an addend must be an integer, not %v", y.Type)
	}
	word, why := y.Word()
	return apply(x, number{word, y.Type.Signed, why})
}

func (ev Evaluator) register(name string) (Operand, error) {
	row, ok := ev.CPU.Named(name)
	if !ok {
		var names []string
		for _, row := range ev.CPU.Registers {
			names = append(names, row.Name)
		}
		return Operand{}, fmt.Errorf("%s has no register %%%s%s", ev.CPU.Name, name, suggest.Among(name, names))
	}
	return ev.Scope.Register(row.Reg), nil
}

// deref evaluates *x.
//
// Heuristic: references. A C++ reference is transparent, so * and & apply to what it refers to. rustc's references and
// boxes have the same kind, but Rust's * removes exactly one level and its & gives the address of the reference itself.
func (ev Evaluator) deref(x Operand) (Operand, error) {
	if x.Type.Kind == types.Reference && x.Type.Lang == types.Rust {
		return x.Pointee(), nil
	}
	if inner, ok := optionalValue(referent(x)); ok {
		return inner, nil
	}
	if held, ok := rust.Deref(x); ok {
		return held, nil
	}
	inner, _ := unwrapPointer(referent(x))
	switch {
	case inner.Type.Kind == types.Pointer:
		return inner.Pointee(), nil
	case inner.Type.Untyped:
		target := inner.Pointee()
		target.Type = inner.Type
		return target, nil
	case inner.Type.Kind == types.Array:
		return ev.index(inner, number{word: plan.Const(0)})
	case x.Type.Kind == types.Reference:
		return inner, nil
	}
	return x, fmt.Errorf("%v is not a pointer; to use it as one, cast it, as in \"*(long *)x\"", x.Type)
}

// pointerTo evaluates &x inside a larger expression, which may read through the address.
func (ev Evaluator) pointerTo(x Operand) (Operand, error) {
	if x.Type.Lang != types.Rust {
		x = referent(x)
	}
	return ev.addressOf(ev.requireHome(x))
}

// requireHome makes a value absent if it is not yet stored at its own address.
//
// Heuristic: parameters before their spill. Without optimization, gcc and clang describe a parameter by the stack slot
// that the prologue will copy it to. At the entry, package scope reads the value from its register instead, but the
// slot still holds garbage. So an expression that reads through the address, such as *&x or a[i], is absent, and the
// planner is told to try again after the prologue.
func (ev Evaluator) requireHome(x Operand) Operand {
	if at, _ := x.Loc.Address(); x.Loc.Home != nil && at != x.Loc.Home {
		if x.Loc = loc.Nowhere(loc.OptimizedOut("it is not at its address here")); ev.TooEarly != nil {
			ev.TooEarly()
		}
	}
	return x
}

func (ev Evaluator) addressOf(x Operand) (Operand, error) {
	if x.Type.Lang != types.Rust {
		x = referent(x)
	}
	why := x.Loc.Gone()
	if x.Type.Descriptor {
		why = lang.ErrDescriptor
	}
	if why == nil && (x.Loc.Home == nil || x.Bits > 0) {
		why = loc.OptimizedOut("it is not in memory here, so it has no address")
	}
	t := types.PointerTo(x.Type, ev.CPU.WordSize)
	t.Hex = true
	return lang.Computed(t, x.Loc.Home, why), nil
}

func (ev Evaluator) cast(x Operand, c syntax.Cast) (Operand, error) {
	t, builtin := types.Builtin(c.Type, ev.CPU.WordSize)
	if !builtin {
		var err error
		if t, err = ev.Scope.Type(c.Type); err != nil {
			return x, err
		}
	}
	for range c.Stars {
		t = types.PointerTo(t, ev.CPU.WordSize)
	}
	switch x = referent(x); {
	case x.Type.Kind == types.Array && t.Kind == types.Pointer:
		x, _ = ev.pointerTo(x)
	case (x.Type.Kind == types.Float) != (t.Kind == types.Float), t.Kind == types.Float && t.Size != x.Type.Size:
		return x, fmt.Errorf("%v cannot be converted to %v at a probe; capture it, and convert it in Lua", x.Type, t)
	}
	if converted, related, err := castClass(x, t); related {
		return converted, err
	}
	return readAs(x, t), nil
}

// readAs converts an integer or a pointer to another such type. It reinterprets the bits of any other operand.
func readAs(x Operand, t *types.Type) Operand {
	switch x = referent(x); x.Type.Kind {
	case types.Int, types.Bool, types.Pointer:
		if _, memory := x.Loc.Address(); memory && x.Type.Untyped {
			break
		}
		if (t.Kind == types.Int || t.Kind == types.Pointer) && x.Type.Size <= 8 {
			word, why := x.Word()
			return lang.Computed(t, word, why)
		}
	case types.Float:
		return Operand{Type: t, Loc: x.Loc.Part(0, 8*x.Type.Size)}
	}
	return Operand{Type: t, Loc: x.Loc}
}

func (ev Evaluator) sum(x Operand, y number, minus bool) (Operand, error) {
	x = referent(x)
	t, scale := types.Integer(8, true), int64(1)
	switch {
	case x.Type.Kind == types.Pointer:
		if t = x.Type; t.Elem().Kind != types.Void {
			scale = t.Elem().Size
		}
	case x.Type.Kind != types.Int:
		return x, fmt.Errorf("only integers and pointers can be added to, not %v", x.Type)
	case x.Type.Size == 8 || x.Type.Untyped:
		t = x.Type
	}
	if scale < 0 {
		return x, fmt.Errorf("the size of %v is not known", t.Elem())
	}
	if minus {
		scale = -scale
	}
	word, why := x.Word()
	if why = cmp.Or(why, y.why); why != nil {
		return lang.Computed(t, nil, why), nil
	}
	return lang.Computed(t, plan.Combine(plan.Add, word, plan.Combine(plan.Mul, y.word, plan.Const(scale))), nil), nil
}
