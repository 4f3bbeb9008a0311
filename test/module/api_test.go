package module

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"probescript/test/fixture"
)

// public are the packages that other modules may import.
var public = []string{"lua", "runtime", "resolver", "tracefs"}

var update = flag.Bool("update", false, "add the new exported names to testdata/api.txt")

func TestReleasedNamesStay(t *testing.T) {
	const list = "testdata/api.txt"
	text, err := os.ReadFile(list)
	fixture.Must(t, err)
	now := exported(t)
	for line := range strings.Lines(string(text)) {
		if !slices.Contains(now, strings.TrimSpace(line)) {
			t.Errorf("this is released, and has gone or changed: %s", line)
		}
	}
	if *update && !t.Failed() {
		fixture.Must(t, os.WriteFile(list, []byte(strings.Join(now, "\n")+"\n"), 0o644))
	}
}

// exported returns a line for each name, field and method of the public packages, as the compiler sees them.
func exported(t *testing.T) (lines []string) {
	module := fixture.Module(t)
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(strings.TrimSpace(fixture.Sh(t, module, "go list -buildvcs=false -export -f {{.Export}} "+path)))
	})
	for _, folder := range public {
		pkg, err := compiled.Import("probescript/" + folder)
		fixture.Must(t, err)
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) {
				lines = append(lines, describe(folder+"."+name, pkg.Scope().Lookup(name))...)
			}
		}
	}
	slices.Sort(lines)
	return lines
}

func describe(name string, object types.Object) []string {
	switch object.(type) {
	case *types.Const:
		return []string{name + " const " + spell(object.Type())}
	case *types.Var:
		return []string{name + " var " + spell(object.Type())}
	case *types.Func:
		return []string{name + " " + spell(object.Type())}
	}
	var lines []string
	if fields, isStruct := object.Type().Underlying().(*types.Struct); isStruct {
		lines = append(lines, name+" type struct")
		for field := range fields.Fields() {
			if field.Exported() {
				lines = append(lines, name+"."+field.Name()+" field "+spell(field.Type()))
			}
		}
	} else {
		lines = append(lines, name+" type "+spell(object.Type().Underlying()))
	}
	for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
		if method.Obj().Exported() {
			lines = append(lines, name+"."+method.Obj().Name()+" method "+spell(method.Type()))
		}
	}
	return lines
}

// spell leaves out the names of parameters, on which no caller depends.
func spell(t types.Type) string {
	signature, isFunc := t.(*types.Signature)
	if !isFunc {
		return types.TypeString(t, (*types.Package).Name)
	}
	list := func(tuple *types.Tuple) string {
		var parts []string
		for v := range tuple.Variables() {
			parts = append(parts, spell(v.Type()))
		}
		return strings.Join(parts, ", ")
	}
	params := list(signature.Params())
	if signature.Variadic() {
		params += "..."
	}
	return strings.TrimSuffix(fmt.Sprintf("func(%s) (%s)", params, list(signature.Results())), " ()")
}
