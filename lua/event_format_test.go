package lua

import (
	"slices"
	"testing"

	"probescript/internal/value"
)

func TestReasonsInAMapGoByKey(t *testing.T) {
	absent, seven := value.Value{Why: value.Reason{Code: value.CodeAbsent}}, value.Value{Kind: value.KindInt, Bits: 7}
	list := value.Value{Kind: value.KindList, Items: []value.Value{seven, absent}}
	m := value.Value{Kind: value.KindMap, Items: []value.Value{text("fig"), absent, text("plum"), seven, seven, absent, text("a b"), list}}
	var paths []string
	for _, reason := range appendReasons(nil, "m", m) {
		paths = append(paths, reason.Name)
	}
	if want := []string{"m.fig", "m[7]", `m["a b"][2]`}; !slices.Equal(paths, want) {
		t.Errorf("got %q, want %q", paths, want)
	}
}
