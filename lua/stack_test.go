package lua

import (
	goruntime "runtime"
	"testing"

	"probescript/internal/value"
	"probescript/test/fixture"
)

const twoCallers = `void leaf(int n) {}
void left(void) { leaf(1); }
void deep(int n) { char pad[1024]; n ? deep(n - 1) : leaf(2); }
int main(void) { for (int i = 0; i < 3; i++) left(); deep(100); }`

func TestStacks(t *testing.T) {
	fixture.NeedRoot(t)
	command := []string{fixture.C(t, "gcc -g", twoCallers)}
	for _, backend := range []string{"bpf", "tracefs"} {
		t.Run(backend, func(t *testing.T) {
			passes(t, Config{Script: script(t, "testdata/stack.lua"), Command: command, Backend: backend}, nil)
		})
	}
}

func TestOnlyTheStacksThatAScriptHoldsAreKept(t *testing.T) {
	passes(t, Config{Script: &Script{Name: "none", Source: []byte(`print("ok")`)}}, func(s *session) {
		stack := func(n int) value.Value {
			return value.Value{Kind: value.KindList, Stack: &value.StackID{byte(n), byte(n >> 8)}}
		}
		const stacks = 20000
		held := s.values.toLua(stack(0))
		for n := 1; n < stacks; n++ {
			if s.values.toLua(stack(n)); n%500 == 0 {
				goruntime.GC()
			}
		}
		if same := s.values.toLua(stack(0)) == held; !same || len(s.values.stacks.tables) > stacks/4 {
			t.Errorf("%d stacks are kept; the one that was held is the same: %t", len(s.values.stacks.tables), same)
		}
	})
}
