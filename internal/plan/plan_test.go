package plan

import (
	"slices"
	"testing"
)

func TestCheckAtEachLimit(t *testing.T) {
	for name, test := range map[string]struct {
		limit int
		plan  func(n int) *Plan
	}{
		"captures": {MaxCaptures, func(n int) *Plan { return &Plan{Captures: make([]Capture, n)} }},
		"bytes":    {MaxRecord - 16, func(n int) *Plan { return &Plan{Captures: []Capture{{Kind: Stack, Max: n}}} }},
		"nodes":    {MaxNodes, func(n int) *Plan { return &Plan{Updates: slices.Repeat([]Update{{Frame: Now{}}}, n)} }},
		"depth": {MaxDepth, func(n int) *Plan {
			p := &Plan{Guard: Now{}}
			for range n - 1 {
				p.Guard = NonNull{p.Guard}
			}
			return p
		}},
	} {
		if at, past := test.plan(test.limit).Check(), test.plan(test.limit+1).Check(); at != nil || past == nil {
			t.Errorf("%s: at the limit %v, and past it %v", name, at, past)
		}
	}
}

func TestCheckRefusesAHugeTreeOfSharedParts(t *testing.T) {
	var e Expr = Now{}
	for range MaxDepth - 1 {
		e = Binary{Add, e, e}
	}
	if (&Plan{Guard: e}).Check() == nil {
		t.Error("2^64 nodes passed")
	}
}

func TestExprsListsEveryRoot(t *testing.T) {
	p := &Plan{
		Guard:    Const(1),
		Captures: []Capture{{Kind: Bytes, From: Const(2), Len: Const(3)}, {Kind: Stack}},
		Updates:  []Update{{When: Const(4), Frame: Const(5), Value: Const(6)}},
	}
	if got, want := p.Exprs(), []Expr{Const(1), Const(2), Const(3), Const(4), Const(5), Const(6)}; !slices.Equal(got, want) {
		t.Errorf("got %v; want %v", got, want)
	}
}
