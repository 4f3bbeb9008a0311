package vm

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"sync"

	lua "github.com/yuin/gopher-lua"
)

// supportedVersion is the release of gopher-lua whose structs layout.go copies.
const supportedVersion = "v1.1.2"

// layoutError says why this package cannot use the gopher-lua that it was linked with, or is nil. A program that embeds
// probescript may select another release than go.mod names, and a moved field would then corrupt memory.
var layoutError = sync.OnceValue(func() error {
	L := lua.NewState(lua.Options{CallStackSize: 16, SkipOpenLibs: true})
	defer L.Close()
	lua.OpenIo(L)
	var stdout any
	if handle, ok := L.GetField(L.GetGlobal("io"), "stdout").(*lua.LUserData); ok {
		stdout = handle.Value
	}
	return checkLayout(reflect.ValueOf(L).Elem(), reflect.ValueOf(stdout))
})

// checkLayout compares the structs of layout.go with gopher-lua's, which it finds through a state and an open file.
func checkLayout(state, openFile reflect.Value) error {
	err := sameLayout(reflect.TypeFor[thread](), state.Type())
	if err == nil { // so the state has the fields that are named below
		err = cmp.Or(
			sameLayout(reflect.TypeFor[registers](), state.FieldByName("reg").Type().Elem()),
			sameLayout(reflect.TypeFor[callStack](), pointee(state.FieldByName("stack"))),
			sameLayout(reflect.TypeFor[frame](), state.FieldByName("currentFrame").Type().Elem()),
			sameLayout(reflect.TypeFor[upvalue](), reflect.TypeFor[lua.Upvalue]()),
			sameLayout(reflect.TypeFor[table](), reflect.TypeFor[lua.LTable]()),
			sameLayout(reflect.TypeFor[file](), pointee(openFile)),
		)
	}
	if err != nil {
		return fmt.Errorf("this program was built with a version of github.com/yuin/gopher-lua whose private structs "+
			"differ from those that probescript relies on: %w; build it with gopher-lua %s", err, supportedVersion)
	}
	return nil
}

// pointee returns the type that a pointer, or an interface that holds one, points to. It is nil for any other value.
func pointee(v reflect.Value) reflect.Type {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if v.Kind() != reflect.Pointer {
		return nil
	}
	return v.Type().Elem()
}

// sameLayout checks that a struct of gopher-lua begins with the fields of our copy.
func sameLayout(ours, theirs reflect.Type) error {
	if theirs == nil || theirs.Kind() != reflect.Struct {
		return errors.New("it has no struct for a " + ours.Name())
	}
	if theirs.NumField() < ours.NumField() {
		return fmt.Errorf("%v has %d fields, not at least %d", theirs, theirs.NumField(), ours.NumField())
	}
	for i := range ours.NumField() {
		want, got := ours.Field(i), theirs.Field(i)
		kind := want.Type.Kind()
		if want.Name == "stack" { // our copy spells out the two words of the interface
			kind = reflect.Interface
		}
		samePlace := got.Offset == want.Offset && got.Type.Size() == want.Type.Size()
		if !samePlace || want.Name != "_" && (got.Name != want.Name || got.Type.Kind() != kind) {
			return fmt.Errorf("%v has %s %v at offset %d, where %s %v is expected at offset %d",
				theirs, got.Name, got.Type, got.Offset, want.Name, want.Type, want.Offset)
		}
	}
	// Frames are the items of an array, so a field at the end matters too.
	if ours == reflect.TypeFor[frame]() && ours.Size() != theirs.Size() {
		return fmt.Errorf("%v has %d bytes, not %d", theirs, theirs.Size(), ours.Size())
	}
	return nil
}
