package vm

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"

	"probescript/test/fixture"
)

// exitStatus is what os.exit aborts with in these tests.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit %d", int(s)) }

type machine struct {
	*VM
	out *strings.Builder
}

func newMachine(t testing.TB) machine {
	out := &strings.Builder{}
	v, err := New(Options{Stdout: out, Exit: func(L *lua.LState, status int) { Abort(L, exitStatus(status)) }})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(v.Close)
	return machine{v, out}
}

// run returns what a chunk prints.
func (m machine) run(name, source string) (string, error) {
	m.out.Reset()
	fn, err := m.Load(name, []byte(source))
	if err == nil {
		_, err = m.Call(fn)
	}
	return m.out.String(), err
}

func (m machine) expect(t testing.TB, source, want string) {
	t.Helper()
	if got, err := m.run("t.lua", source); got != want || err != nil {
		t.Errorf("%s\ngave %q, %v\nwant %q", source, got, err, want)
	}
}

func compareWithLua(t *testing.T, name, source string) {
	t.Helper()
	want := fixture.Sh(t, fixture.Dir(t, map[string]string{name: source}), "lua5.1 "+name)
	if want == "" {
		t.Fatal("the script prints nothing")
	}
	got, err := newMachine(t).run(name, source)
	if err != nil {
		t.Error(err)
	}
	gotLines, wantLines := strings.Split(got, "\n"), strings.Split(want, "\n")
	if len(gotLines) != len(wantLines) {
		t.Errorf("printed %d lines; lua5.1 printed %d", len(gotLines), len(wantLines))
	}
	for i, shown := 0, 0; i < min(len(gotLines), len(wantLines)) && shown < 12; i++ {
		if gotLines[i] != wantLines[i] {
			t.Errorf("line %d of the output:\n   got %q\nlua5.1 %q", i+1, gotLines[i], wantLines[i])
			shown++
		}
	}
}

func TestScriptsPrintWhatLuaPrints(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.lua")
	if err != nil || len(paths) == 0 {
		t.Fatal("no scripts:", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			source, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			compareWithLua(t, filepath.Base(path), string(source))
		})
	}
}
