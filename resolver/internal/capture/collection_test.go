package capture_test

import (
	"slices"
	"strings"
	"testing"

	"probescript/internal/plan"
	ct "probescript/resolver/internal/capture/capturetest"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// node is struct node { long id; struct node *next; }.
func node() *types.Type {
	self := types.Type{Kind: types.Struct, Tag: "node", Size: 16, WordSize: 8}
	var t *types.Type
	t = types.Described("node", self, nil, func() *types.Layout {
		return &types.Layout{Members: []types.Member{ct.Field("id", ct.Long), {Name: "next", Type: ct.Ptr(t), Bit: 64}}}
	})
	return t
}

func TestWalk(t *testing.T) {
	head, first := ct.Ptr(node()), ct.Words(ct.Heap)
	var long string
	for i := range uint64(20) {
		long += ct.Words(i, ct.Heap+16*(i+1))
	}
	const ids = "$walk(x, next)->id"
	ct.Run(t, []ct.Case{
		{Name: "to null", Type: head, Object: first, Heap: ct.Words(1, ct.Heap+16, 2, 0), Expr: ids, Want: "{1, 2}"},
		{Name: "back to the head", Type: head, Object: first, Heap: ct.Words(1, ct.Heap+16, 2, ct.Heap), Expr: ids, Want: "{1, 2}"},
		{Name: "into a cycle", Type: head, Object: first, Heap: ct.Words(1, ct.Heap+16, 2, ct.Heap+16), Expr: ids, Want: "{1, 2, ...}"},
		{Name: "empty", Type: head, Expr: ids, Want: "{}"},
		{Name: "a wild link", Type: head, Object: first, Heap: ct.Words(1, 0x50000), Expr: ids, Want: "<unreadable>"},
		{Name: "past max_items", Type: head, Object: first, Heap: long, Expr: ids, Want: "{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, ...}"},
		{Name: "the pointers", Type: head, Object: first, Heap: ct.Words(1, 0), Expr: "$walk(x, next)", Want: "{0x20000}"},
		{Name: "the structs", Type: head, Object: first, Heap: ct.Words(1, 0), Expr: "*$walk(x, next)", Want: "{{id=1, next=0x0}}"},
		{Name: "its length", Type: head, Object: first, Heap: long + ct.Words(0, 0), Expr: "$len($walk(x, next))", Want: "21"},
		{Name: "the length of a cycle", Type: head, Object: first, Heap: ct.Words(1, ct.Heap+16, 2, ct.Heap+16), Expr: "$len($walk(x, next))", Want: "<truncated>"},
		{Name: "no link", Type: head, Expr: "$walk(x, id)", Want: "error: follows a pointer to another node"},
	})
}

func TestProjection(t *testing.T) {
	nodes, strings := ct.Ptr(node()), ct.Ptr(ct.Ptr(ct.Byte))
	ct.Run(t, []ct.Case{
		{Name: "a member", Type: nodes, Object: ct.Words(ct.Heap), Heap: ct.Words(1, 0, 2, 0), Expr: "x[:2].id", Want: "{1, 2}"},
		{Name: "through a pointer", Type: nodes, Object: ct.Words(ct.Heap), Heap: ct.Words(1, ct.Heap+16, 2, 0), Expr: "x[:2].next->id", Want: "{2, <null>}"},
		{Name: "a type", Type: strings, Object: ct.Words(ct.Heap), Heap: ct.Words(ct.Heap+16, ct.Heap+17) + "ab", Expr: "x[:2]:string", Want: `{"ab", "b"}`},
		{Name: "nested", Type: nodes, Object: ct.Words(ct.Heap), Heap: ct.Words(1, ct.Heap, 2, ct.Heap+16), Expr: "x[:2].next[:1].id", Want: "{{1}, {2}}"},
		{Name: "none", Type: nodes, Expr: "x[:0].id", Want: "{}"},
		{Name: "no such member", Type: nodes, Expr: "x[:2].name", Want: `error: no member "name"`},
	})
}

// table returns the variable m: a map whose count is the first word of the object, and whose entries lie on the heap, up to
// one whose value is 0. One whose value is 1 is an empty slot.
func table(key *types.Type, change func(*lang.Collection)) map[string]lang.Operand {
	c := lang.Collection{Length: plan.Load{Addr: plan.Const(ct.Object), Size: 8}, Loop: plan.Loop{Shared: true}}
	at := c.Loop.Cursor(plan.Const(ct.Heap))
	word := plan.Load{Addr: plan.Plus(at, key.Size), Size: 8}
	c.Loop.While, c.Loop.When, c.Loop.Next[at] = word, plan.Combine(plan.Ne, word, plan.Const(1)), plan.Plus(at, key.Size+8)
	c.Key, c.Value = new(lang.InMemory(key, at)), lang.InMemory(ct.Long, word.Addr)
	if change != nil {
		change(&c)
	}
	return map[string]lang.Operand{
		"m": {Type: ct.Struct(types.C, "table", ct.Field("n", ct.Long)), Loc: loc.Memory(plan.Const(ct.Object)), View: c},
		"k": lang.InMemory(types.ArrayOf(ct.Char, 16), plan.Const(ct.Object+8)),
	}
}

func TestMap(t *testing.T) {
	byNumber, entries := table(ct.Long, nil), ct.Words(7, 70, 0, 1, 8, 80)
	byName := table(types.ArrayOf(ct.Char, 16), nil)
	name := func(text string) string { return text + strings.Repeat("\x00", 16-len(text)) }
	names := name("fig") + ct.Words(30) + name("a long name") + ct.Words(40)
	cases := []ct.Case{
		{Name: "whole", Vars: byNumber, Heap: entries, Expr: "m", Want: "{[7]=70, [8]=80}"},
		{Name: "a key", Vars: byNumber, Heap: entries, Expr: "m[8]", Want: "80"},
		{Name: "no such key", Vars: byNumber, Heap: entries, Expr: "m[0]", Want: "<absent>"},
		{Name: "a key from a map", Vars: byNumber, Heap: ct.Words(7, 8, 8, 80), Expr: "m[m[7]]", Want: "80"},
		{Name: "length", Vars: byNumber, Expr: "$len(m)", Want: "2"},
		{Name: "the first", Vars: byNumber, Heap: entries, Expr: "m[:1]", Want: "{[7]=70}"},
		{Name: "fewer than it counts", Vars: byNumber, Heap: ct.Words(7, 70), Expr: "m", Want: "<unreadable>"},
		{Name: "nor is a key then absent", Vars: byNumber, Heap: ct.Words(7, 70), Expr: "m[8]", Want: "<unreadable>"},
		{Name: "more than it counts", Vars: byNumber, Heap: entries + ct.Words(9, 90), Expr: "m", Want: "<unreadable>"},
		{Name: "a key twice", Vars: byNumber, Heap: ct.Words(7, 70, 7, 80), Expr: "m", Want: "<unreadable>"},
		{
			Name: "keys that may repeat", Vars: table(ct.Long, func(c *lang.Collection) { c.KeysRepeat = true }), Heap: ct.Words(7, 70, 7, 80),
			Expr: "m", Want: "{{key=7, value=70}, {key=7, value=80}}",
		},
		{Name: "a set", Vars: table(ct.Long, func(c *lang.Collection) { c.Key = nil }), Heap: entries, Expr: "m[1]", Want: "80"},
		{Name: "by name", Vars: byName, Heap: names, Expr: "m", Want: `{fig=30, ["a long name"]=40}`},
		{Name: "a name", Vars: byName, Heap: names, Expr: `m["a long name"]`, Want: "40"},
		{Name: "a part of a name", Vars: byName, Heap: names, Expr: `m["a long"]`, Want: "<absent>"},
		{Name: "a name in a variable", Vars: byName, Object: ct.Words(2) + "a long name", Heap: names, Expr: "m[k]", Want: "40"},
		{Name: "another in a variable", Vars: byName, Object: ct.Words(2) + "a long gnome", Heap: names, Expr: "m[k]", Want: "<absent>"},
		{Name: "a name for a number", Vars: byNumber, Expr: `m["a"]`, Want: "error: not strings"},
	}
	for i := range cases {
		if cases[i].Object == "" {
			cases[i].Object = ct.Words(2)
		}
	}
	ct.Run(t, cases)
}

// Between any two reads, another thread gives the entry's memory to another key, and then gives it back.
func TestAnEntryThatIsReusedForAWhileGivesNoOtherValue(t *testing.T) {
	const reads = 16
	for _, expr := range []string{"m[7]", "m"} {
		seen := map[string]bool{}
		for from := range reads {
			for to := from; to < reads; to++ {
				got, err := ct.Case{Vars: table(ct.Long, nil), Object: ct.Words(1), Expr: expr, HeapAt: func(read int) string {
					if from <= read && read < to {
						return ct.Words(9, 99)
					}
					return ct.Words(7, 21)
				}}.Value()
				if seen[got] = true; err != nil || !slices.Contains([]string{"21", "{[7]=21}", "{[9]=99}", "<absent>", "<unreadable>"}, got) {
					t.Errorf("%s is %s, with the other key from read %d to %d: %v", expr, got, from, to, err)
				}
			}
		}
		if !seen["<unreadable>"] {
			t.Errorf("%s: no change was noticed, in %v", expr, seen)
		}
	}
}
