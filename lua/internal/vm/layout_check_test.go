package vm

import (
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"
)

func TestLayout(t *testing.T) {
	if err := layoutError(); err != nil {
		t.Error(err)
	}
	module, err := os.ReadFile("../../../go.mod")
	if err != nil || !strings.Contains(string(module), "github.com/yuin/gopher-lua "+supportedVersion+"\n") {
		t.Errorf("go.mod does not require gopher-lua %s, which the refusal recommends (%v)", supportedVersion, err)
	}
}

type fields = []reflect.StructField

// changed returns a struct type as another release might declare it.
func changed[T any](change func(fields) fields) reflect.Type {
	return reflect.StructOf(change(slices.Collect(reflect.TypeFor[T]().Fields())))
}

func TestChangedStructsAreFound(t *testing.T) {
	extra := reflect.StructField{Name: "Extra", Type: reflect.TypeFor[int]()}
	for name, c := range map[string]struct {
		change func(fields) fields
		want   string
	}{
		"none":            {func(f fields) fields { return f }, ""},
		"a new field":     {func(f fields) fields { return slices.Insert(f, 1, extra) }, "has Extra int at offset"},
		"a longer frame":  {func(f fields) fields { return append(f, extra) }, "bytes, not"},
		"a removed field": {func(f fields) fields { return f[:9] }, "has 9 fields, not at least 10"},
		"swapped fields":  {func(f fields) fields { f[3], f[4] = f[4], f[3]; return f }, "where Pc int is expected"},
		"another size":    {func(f fields) fields { f[9].Type = reflect.TypeFor[int16](); return f }, "has TailCall int16"},
		"another kind":    {func(f fields) fields { f[1].Type = extra.Type; return f }, "has Fn int"},
	} {
		err := sameLayout(reflect.TypeFor[frame](), changed[frame](c.change))
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestNewRefusesAnotherLayout(t *testing.T) {
	state := reflect.ValueOf(newMachine(t).L).Elem()
	shifted := reflect.New(changed[lua.LState](func(f fields) fields { return f[1:] })).Elem()
	defer func(saved func() error) { layoutError = saved }(layoutError)
	for cause, check := range map[string]func() error{
		"where G *lua.Global is expected": func() error { return checkLayout(shifted, reflect.ValueOf(&file{})) },
		"it has no struct for a file":     func() error { return checkLayout(state, reflect.ValueOf(nil)) },
	} {
		layoutError = check
		v, err := New(Options{})
		if v != nil || err == nil || !strings.Contains(err.Error(), cause) || !strings.HasSuffix(err.Error(), "gopher-lua "+supportedVersion) {
			t.Errorf("got %v, want a refusal that says %q", err, cause)
		}
	}
}
