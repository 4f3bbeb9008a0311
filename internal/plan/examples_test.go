package plan

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"probescript/test/fixture"
)

// receivers returns the names of the types in this package that have a method, by its source.
func receivers(t *testing.T, method string) (names []string) {
	paths, err := filepath.Glob("*.go")
	fixture.Must(t, err)
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		fixture.Must(t, err)
		for _, decl := range file.Decls {
			if fn, ok := decl.(*ast.FuncDecl); ok && fn.Recv != nil && fn.Name.Name == method {
				receiver := fn.Recv.List[0].Type
				if pointer, ok := receiver.(*ast.StarExpr); ok {
					receiver = pointer.X
				}
				names = append(names, fmt.Sprint(receiver))
			}
		}
	}
	slices.Sort(names)
	return names
}

func typeNames[T any](values []T) (names []string) {
	for _, v := range values {
		_, name, _ := strings.Cut(fmt.Sprintf("%T", v), ".")
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func TestEveryNodeHasAnExample(t *testing.T) {
	if got, want := typeNames(Examples(0)), receivers(t, "mapOperands"); !slices.Equal(got, want) {
		t.Errorf("Examples has %v; the nodes are %v", got, want)
	}
	for kind := range numCaptureKinds {
		if !slices.ContainsFunc(ExampleCaptures(0), func(c Capture) bool { return c.Kind == kind }) {
			t.Errorf("ExampleCaptures lacks the kind %d", kind)
		}
	}
	var steps []Step
	for _, handler := range []Step{ExampleHandler(0, Const(1)), ExampleStoreHandler(0, &Store{})} {
		Steps(handler, func(s Step) { steps = append(steps, s) })
	}
	if got, want := typeNames(steps), receivers(t, "mapParts"); !slices.Equal(got, want) {
		t.Errorf("the example handlers have %v; the steps are %v", got, want)
	}
}

// A rewrite that changes one register must reach it in every node and step, and leave the rest as it is.
func TestRewriteReachesEveryOperand(t *testing.T) {
	change := func(root Expr) Expr {
		return Rewrite(root, func(e Expr) Expr {
			if e == Expr(Reg(1)) {
				return Reg(2)
			}
			return e
		})
	}
	want := Examples(2)
	for i, e := range Examples(1) {
		if got := change(e); got != want[i] {
			t.Errorf("got %#v; want %#v", got, want[i])
		}
		before, after := &Plan{Handler: ExampleHandler(1, e)}, &Plan{Handler: ExampleHandler(2, want[i])}
		if got := before.Map(change).Exprs(); !slices.Equal(got, after.Exprs()) || !slices.Contains(got, want[i]) {
			t.Errorf("a handler has %#v; want %#v", got, after.Exprs())
		}
	}
}
