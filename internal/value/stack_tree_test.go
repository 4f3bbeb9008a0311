package value

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestStacksHaveOneIDExactlyIfTheyAreEqual(t *testing.T) {
	var trees [2]StackTree
	ids, spelled := map[string]StackID{}, map[StackID]string{}
	rapid.Check(t, func(t *rapid.T) {
		lines := slices.Repeat([]int{1}, rapid.IntRange(0, 3*runLength).Draw(t, "depth"))
		if len(lines) > 0 {
			lines[rapid.IntRange(0, len(lines)-1).Draw(t, "odd")] = 2
		}
		cut := rapid.SampledFrom([]string{"", "a", "b"}).Draw(t, "cut")
		for i := range trees {
			var frames []*SharedFrame
			for _, line := range lines {
				frames = append(frames, Share(Frame{Line: line}))
			}
			stack := trees[i].Stack(frames, cut).Expanded()
			var got []int
			for _, f := range stack.Items {
				got = append(got, int(f.Members[2].Value.Bits))
			}
			name := fmt.Sprint(lines, cut)
			if _, seen := ids[name]; !seen {
				ids[name] = *stack.Stack
			}
			if _, seen := spelled[*stack.Stack]; !seen {
				spelled[*stack.Stack] = name
			}
			if fmt.Sprint(got, stack.Why.Sentence) != name || ids[name] != *stack.Stack || spelled[*stack.Stack] != name {
				t.Fatalf("%s came back as %v %q, with the id of %s", name, got, stack.Why.Sentence, spelled[*stack.Stack])
			}
		}
	})
}

func TestAStackTakesUnderTwoWordsAFrame(t *testing.T) {
	const count, depth = 1 << 12, 96
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	var tree StackTree
	either, frames, stacks := [2]*SharedFrame{Share(Frame{Line: 1}), Share(Frame{Line: 2})}, make([]*SharedFrame, depth), make([]Value, count)
	before := heap()
	for n := range stacks {
		for i := range frames {
			frames[i] = either[n>>(i%12)&1] // no two have a node in common
		}
		stacks[n] = tree.Stack(frames, "")
	}
	if each := (heap() - before) / (count * depth); each >= 16 {
		t.Errorf("a frame takes %d bytes", each)
	}
	runtime.KeepAlive(stacks)
	runtime.KeepAlive(&tree)
}
