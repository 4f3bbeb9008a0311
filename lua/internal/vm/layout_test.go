package vm

import (
	"reflect"
	"testing"

	lua "github.com/yuin/gopher-lua"
)

func TestLayout(t *testing.T) {
	L := newMachine(t).L
	state := reflect.ValueOf(L).Elem()
	stdout := L.GetField(L.GetGlobal("io"), "stdout").(*lua.LUserData)
	for ours, theirs := range map[reflect.Type]reflect.Type{
		reflect.TypeFor[thread]():    state.Type(),
		reflect.TypeFor[registers](): state.FieldByName("reg").Type().Elem(),
		reflect.TypeFor[callStack](): state.FieldByName("stack").Elem().Type().Elem(),
		reflect.TypeFor[frame]():     state.FieldByName("currentFrame").Type().Elem(),
		reflect.TypeFor[upvalue]():   reflect.TypeFor[lua.Upvalue](),
		reflect.TypeFor[table]():     reflect.TypeFor[lua.LTable](),
		reflect.TypeFor[file]():      reflect.TypeOf(stdout.Value).Elem(),
	} {
		for i := range ours.NumField() {
			a, b := ours.Field(i), theirs.Field(i)
			sameKind := a.Type.Kind() == b.Type.Kind() || a.Name == "stack"
			if a.Offset != b.Offset || a.Type.Size() != b.Type.Size() || a.Name != "_" && (a.Name != b.Name || !sameKind) {
				t.Errorf("%v has %s %v at %d; %v has %s %v at %d", ours, a.Name, a.Type, a.Offset, theirs, b.Name, b.Type, b.Offset)
			}
		}
		if ours == reflect.TypeFor[frame]() && ours.Size() != theirs.Size() {
			t.Errorf("a frame has %d bytes, not %d", theirs.Size(), ours.Size())
		}
	}
}
