package resolver_test

import (
	"fmt"
	"testing"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/internal/private"
	"probescript/resolver"
	"probescript/test/fixture"
)

// comparedARM is a thread of 32-bit ARM in which every register has the value of the flags.
type comparedARM struct {
	plan.Machine
	flags uint64
}

func (m comparedARM) Reg(arch.Reg) (uint64, plan.Fault) { return m.flags, plan.OK }

func TestAPredicatedLineFiresOnlyIfItRuns(t *testing.T) {
	const source = `int f(int x, int *p, int *q)
{
	if (x > 10)
		*p = x;
	else
		*q = 1 + x;
	return x + 2;
}
int main(void) { return 0; }`
	const greater, less = 0, 1 << 31
	for _, set := range []string{"arm", "thumb"} {
		path := fixture.C(t, "arm-linux-gnueabihf-gcc -g -O2 -m"+set, source)
		for line, fires := range map[int]map[uint64]bool{
			3: {greater: true, less: true}, 4: {greater: true, less: false}, 6: {greater: false, less: true}, 7: {greater: true, less: true},
		} {
			found, err := resolver.New(resolver.Config{}).Resolve(resolver.Query{Spec: fmt.Sprintf("%s:t.c:%d", path, line), Exprs: []string{}})
			if err != nil || len(found.Sites) != 1 {
				t.Fatalf("%s, line %d: %d sites, %v", set, line, len(found.Sites), err)
			}
			point := private.Of(&found.Sites[0]).Points[0]
			for flags, want := range fires {
				if _, got := point.Plan.Run(comparedARM{flags: flags}, plan.Slots{}, nil); got != want || point.UserCode().Thumb != (set == "thumb") {
					t.Errorf("%s, line %d, flags %#x: fires %v, Thumb %v", set, line, flags, got, point.UserCode().Thumb)
				}
			}
		}
	}
}
