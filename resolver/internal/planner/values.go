package planner

import (
	"debug/elf"
	"errors"
	"fmt"
	"slices"
	"sync"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/resolver/internal/capture"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/lang/golang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/query/syntax"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/target/image"
	"probescript/resolver/internal/tls"
	"probescript/resolver/internal/types"
)

// values is the captures and the fields of one point.
type values struct {
	capture.Builder
	// module is the probed file, as the probe sees it. It is nil in the kernel.
	module *tls.Module
	fields []plan.Field
	// duration decodes the duration of a call, at a return.
	duration plan.Shape
}

func (b *builder) newValues(f *scope.Frame) *values {
	return b.newValuesThrough(f, func(e plan.Expr) plan.Expr { return e })
}

// newValuesThrough is newValues for a probe elsewhere. toProbe converts an expression for the frame into one for the probe.
func (b *builder) newValuesThrough(f *scope.Frame, toProbe func(plan.Expr) plan.Expr) *values {
	v := &values{Builder: capture.Builder{CPU: b.img.CPU, Limits: b.Limits, Vtables: b.vtables(f, toProbe), Dynamic: goTypes{b.Files, b.img, toProbe, f}}}
	if b.img.Kernel == nil {
		v.module = &tls.Module{Image: b.img, Address: func(at addr.Link) plan.Expr { return plan.Plus(toProbe(f.Address(0)), int64(at)) }}
	}
	return v
}

// evaluator returns the one for the values' expressions.
func (v *values) evaluator(scope capture.Scope, tooEarly func()) capture.Evaluator {
	ev := capture.Evaluator{CPU: v.CPU, Scope: scope, Dynamic: v.Dynamic, TooEarly: tooEarly}
	if v.module != nil {
		ev.LoadedAt = v.module.LoadedAt
	}
	return ev
}

// goTypes finds the types that Go interfaces hold. toProbe converts an expression for the frame into one for the probe.
type goTypes struct {
	sync.Locker
	img     *image.Image
	toProbe func(plan.Expr) plan.Expr
	frame   *scope.Frame
}

func (g goTypes) Link(runtime plan.Expr) plan.Expr {
	g.img.Keep(dwarf.Types) // the type at that address is looked up at the hit
	if g.img.Type == elf.ET_EXEC {
		return runtime
	}
	return plan.Combine(plan.Sub, runtime, g.toProbe(g.frame.Address(0)))
}

func (g goTypes) TypeAt(at addr.Link) (string, *types.Type, bool) { return g.img.GoType(at) }

func (g goTypes) Module() golang.Module { return g.img.GoModule() }

// reserved are the fields that every event has, and Lua's keywords. A variable of such a name gets a trailing _
// unless the user asked for it by name.
var reserved = []string{
	"pid", "tid", "comm", "cpu", "time", "probe", "func", "file", "line",
	"and", "break", "do", "else", "elseif", "end", "false", "for", "function", "if", "in", "local", "nil", "not", "or",
	"repeat", "return", "then", "true", "until", "while",
}

// IsList reports whether an item is $params or $vars, and so stands for any number of values.
func IsList(it syntax.Item) bool {
	return it.X == syntax.Node(syntax.Special("params")) || it.X == syntax.Node(syntax.Special("vars"))
}

// variables lists the variables at an anchor. It is a *scope.Frame or a *LiveKernelAnchor.
type variables interface {
	Params() []scope.Name
	Vars() []scope.Name
	TookRaw() bool
	WantBody()
}

// collect captures the items that keep accepts. f expands $params and $vars, and scope resolves names.
func (b *builder) collect(v *values, f variables, scope capture.Scope, keep func(syntax.Item) bool) error {
	taken := map[string]bool{}
	for _, it := range b.Items {
		taken[it.Name()] = !IsList(it)
	}
	for i, it := range b.Items {
		if keep != nil && !keep(it) {
			continue
		}
		if keep == nil && syntax.Any(it.X, func(n syntax.Node) bool { _, isExit := n.(syntax.Exit); return isExit }) {
			return fmt.Errorf("in %q: $exit exists only at a return; add %%return to the spec", it.Text)
		}
		if IsList(it) {
			b.list(v, f, it, taken)
			continue
		}
		if it.X == syntax.Node(syntax.Special("stack")) {
			shape, how := b.stack(&v.Builder)
			v.fields = append(v.fields, plan.Field{Name: it.Name(), Shape: shape})
			b.Vars = append(b.Vars, Var{Name: it.Name(), Type: "stack", Location: how, Readable: true})
			continue
		}
		f.TookRaw()
		x, err := v.evaluator(scope, f.WantBody).Item(it)
		if unknown := (*capture.Unknown)(nil); errors.As(err, &unknown) {
			b.Unknown[i] = err
		} else if err != nil {
			return fmt.Errorf("in %q: %w", it.Text, err)
		} else if f.TookRaw() && x.Type.Untyped && it.As == "" && !x.IsSlice() {
			b.Raw = append(b.Raw, it.Text)
		}
		b.field(v, it.Name(), x, err)
	}
	return nil
}

func (b *builder) list(v *values, f variables, it syntax.Item, taken map[string]bool) {
	all := f.Params
	if it.Name() == "vars" {
		all = f.Vars
	}
	for _, n := range all() {
		name := n.Field
		if slices.Contains(b.reserved, name) {
			name += "_"
		}
		if !taken[name] {
			taken[name] = true
			x, err := n.Value()
			b.field(v, name, x, err)
		}
	}
}

// field adds one value, or the reason that there is none.
func (b *builder) field(v *values, name string, x capture.Operand, err error) {
	if err != nil {
		v.fields = append(v.fields, plan.Field{Name: name, Shape: capture.Missing(loc.OptimizedOut("%v", err))})
		b.Vars = append(b.Vars, Var{Name: name, Location: err.Error()})
		return
	}
	v.Unread = b.Reads != nil && !slices.Contains(b.Reads, name)
	shape := v.Shape(x)
	if _, inMemory := x.Loc.Address(); !inMemory && x.Type.Size > 0 { // a result may need fewer registers than its convention has
		x.Loc = x.Loc.Part(0, 8*x.Type.Size)
	}
	described := Var{Name: name, Type: x.Type.String(), Location: x.Loc.Describe(v.CPU, b.At), Readable: true}
	switch shape := shape.(type) {
	case plan.Missing:
		described.Location, described.Readable = shape.Sentence, false
	case plan.Scalar:
		described.Readable = shape.Hidden == ""
	}
	v.fields, b.Vars = append(v.fields, plan.Field{Name: name, Shape: shape}), append(b.Vars, described)
}

// has reports whether one of the values has a name.
func (v *values) has(name string) bool {
	return slices.ContainsFunc(v.fields, func(f plan.Field) bool { return f.Name == name })
}
