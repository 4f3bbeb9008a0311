package lua

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"probescript/internal/value"
	"probescript/test/fixture"
)

func script(t *testing.T, path string) *Script {
	t.Helper()
	source, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	whole, err := filepath.Abs(path)
	if err != nil {
		t.Fatal(err)
	}
	return &Script{Name: filepath.Base(path), Path: whole, Source: source}
}

// passes runs a session whose script asserts its findings, and prints "ok" last to show that it got there.
func passes(t *testing.T, config Config, prepare func(*session)) *session {
	t.Helper()
	var out strings.Builder
	config.Output, config.Quiet = &out, true
	s, err := newSession(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.close)
	if prepare != nil {
		prepare(s)
	}
	if status := s.finish(s.main()); status != 0 || out.String() != "ok\n" {
		t.Fatalf("status %d, output %q", status, out.String())
	}
	return s
}

func TestWithoutProbes(t *testing.T) {
	for _, name := range []string{"arguments", "json", "timers"} {
		t.Run(name, func(t *testing.T) { passes(t, Config{Script: script(t, "testdata/"+name+".lua")}, nil) })
	}
}

func TestValues(t *testing.T) {
	cut := value.Reason{Code: value.CodeTruncated, Sentence: "cut"}
	gone := value.Value{Why: value.Reason{Code: value.CodeOptimizedOut, Sentence: "gone"}}
	req := record(
		member("size", unsigned(math.MaxUint64)),
		member("delta", signed(-3)),
		member("next", value.Value{Kind: value.KindPointer, Bits: 0xbeef}),
		member("lost", gone),
		member("name", value.Value{Kind: value.KindString, Text: "a\x1b", Why: cut}),
		member("inner", record(
			member("colour", word("RED")), member("on", boolean(true)),
			member("rate", value.Value{Kind: value.KindFloat, Bits: math.Float64bits(1.5)}),
		)),
		member("list", value.Value{Kind: value.KindList, Items: []value.Value{signed(7), gone, signed(9)}, Why: cut}),
		member("some", value.Value{
			Kind: value.KindStruct, Items: []value.Value{signed(5)}, Members: []value.Member{member("variant", word("Some"))},
		}),
	)
	passes(t, Config{Script: script(t, "testdata/values.lua")}, func(s *session) {
		s.vm.L.SetGlobal("req", s.values.toLua(req))
		s.vm.L.SetGlobal("byName", s.values.toLua(value.Value{Kind: value.KindMap, Items: []value.Value{text("a b"), signed(1), text("c"), gone}}))
		s.vm.L.SetGlobal("byNumber", s.values.toLua(value.Value{Kind: value.KindMap, Items: []value.Value{signed(2), signed(4), signed(1), signed(3)}, Why: cut}))
	})
}

// program builds testdata/t.c, and returns its path.
func program(t *testing.T) string {
	t.Helper()
	source, err := os.ReadFile("testdata/t.c")
	if err != nil {
		t.Fatal(err)
	}
	return fixture.C(t, "gcc -g", string(source))
}

func TestWithProbes(t *testing.T) {
	fixture.NeedRoot(t)
	command := []string{program(t)}
	for _, backend := range []string{"bpf", "tracefs"} {
		for _, name := range []string{"events", "probes"} {
			t.Run(backend+"/"+name, func(t *testing.T) {
				passes(t, Config{Script: script(t, "testdata/"+name+".lua"), Command: command, Backend: backend}, nil)
			})
		}
	}
}

func TestHandlingAllocatesOnlyTheEvent(t *testing.T) {
	fixture.NeedRoot(t)
	source := `probe("tick", {"n"}, function(e) kept = e.n > 0 and e end) run() print("ok")`
	s := passes(t, Config{Script: &Script{Name: "hot", Source: []byte(source)}, Command: []string{program(t)}}, nil)
	e, _ := held[*event](s.vm.L.GetGlobal("kept"))
	allocations := testing.AllocsPerRun(1000, func() {
		if err := s.handle(e.Event); err != nil {
			t.Fatal(err)
		}
	})
	if allocations != 1 {
		t.Errorf("%v allocations for an event", allocations)
	}
}
