package resolver

import (
	"debug/elf"
	"slices"
	"testing"

	"probescript/internal/fixture"
)

func TestEveryFunctionThatLibcExportsIsListedAndResolves(t *testing.T) {
	r := New(Config{})
	list, _, err := r.List(Query{Spec: "libc"})
	if err != nil {
		t.Fatal(err)
	}
	if !slices.ContainsFunc(list, func(l Listed) bool { return l.Name == "_int_malloc" }) {
		fixture.Lacks(t, "needs libc6-dbg")
	}
	file, err := elf.Open(list[0].Target)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	symbols, err := file.DynamicSymbols()
	if err != nil {
		t.Fatal(err)
	}
	done := map[string]bool{}
	for _, s := range symbols {
		if kind := elf.ST_TYPE(s.Info); s.Section == elf.SHN_UNDEF || kind != elf.STT_FUNC && kind != elf.STT_GNU_IFUNC || done[s.Name] {
			continue
		}
		done[s.Name] = true
		if !slices.ContainsFunc(list, func(l Listed) bool { return l.Name == s.Name }) {
			t.Errorf("%s is not listed", s.Name)
		}
		if _, err := r.Resolve(Query{Spec: list[0].Target + ":" + s.Name, Exprs: []string{"$vars"}}); err != nil {
			t.Errorf("%s: %v", s.Name, err)
		}
	}
	if len(done) < 1000 {
		t.Errorf("libc exports only %d functions", len(done))
	}
}
