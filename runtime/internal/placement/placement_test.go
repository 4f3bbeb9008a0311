package placement

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/internal/private"
	"probescript/resolver"
	"probescript/runtime/internal/backend"
	"probescript/test/fixture"
)

func always() bool { return true }
func never() bool  { return false }

// newPolicy returns that of a trace of a command, as root on a kernel without quirks. Warnings go to said.
func newPolicy(uprobes bool, said *[]string) *Policy {
	return &Policy{
		Driver: &backend.Driver{Capabilities: backend.Capabilities{Uprobes: uprobes}}, Kernel: Kernel{never, never, never},
		Scoped: true, Confines: always, Traced: func() []int { return nil }, RunsOnly: func(path string) bool { return path == "program" },
		Explain: func(string) {}, Warn: func(text string) { *said = append(*said, text) },
	}
}

// at returns a point that makes events. Its id is its address.
func at(address addr.Link, code plan.UserCode) *Point {
	planned := plan.Point{Source: &code, Address: address, Plan: &plan.Plan{Emit: true}}
	return &Point{Point: backend.Point{Point: planned, ID: backend.PointID(address)}, Own: address}
}

func to(address addr.Link) *plan.Move {
	return &plan.Move{Address: address, Plan: &plan.Plan{Emit: true}}
}

func TestArrange(t *testing.T) {
	type code = plan.UserCode
	moved := func(own, now addr.Link) *Point {
		pt := at(own, code{Cheaper: to(now)})
		pt.MoveTo(to(now))
		return pt
	}
	shadowStacks := func(p *Policy) { p.Kernel.HasShadowStacks = always }
	callsAtNop5 := func(p *Policy) { p.Kernel.CallsAtNop5 = always }
	noUprobes := func(p *Policy) { p.Driver.Uprobes, p.Kernel = false, Kernel{always, always, always} }
	for _, c := range []struct {
		name        string
		fresh, live []*Point
		change      func(*Policy)
		tunables    string
		// want has the addresses in order, the number refused and the number of warnings.
		want string
	}{
		{name: "source order", fresh: []*Point{at(20, code{}), at(10, code{})}, want: "[10 20] 0 0"},
		{name: "a cheaper instruction", fresh: []*Point{at(10, code{Cheaper: to(14)})}, want: "[14] 0 0"},
		{name: "up to the next point", fresh: []*Point{at(10, code{Cheaper: to(14)}), at(14, code{})}, want: "[14 14] 0 0"},
		{name: "not past the next point", fresh: []*Point{at(10, code{Cheaper: to(14)}), at(12, code{})}, want: "[10 12] 0 0"},
		{name: "along with the next point", fresh: []*Point{at(10, code{Cheaper: to(14)}), at(12, code{Cheaper: to(14)})}, want: "[14 14] 0 0"},
		{name: "not past a live point", fresh: []*Point{at(10, code{Cheaper: to(14)})}, live: []*Point{at(12, code{})}, want: "[10] 0 0"},
		{name: "behind a live point that has moved", fresh: []*Point{at(12, code{})}, live: []*Point{moved(10, 14)}, want: "[12] 0 1"},
		{
			name: "not to a call with shadow stacks", change: shadowStacks, want: "[10] 0 0",
			fresh: []*Point{at(10, code{Cheaper: &plan.Move{Address: 14, AtCall: true}})},
		},
		{name: "a call where no program has a shadow stack", fresh: []*Point{at(10, code{}), at(20, code{AtCall: true})}, change: shadowStacks, want: "[10 20] 0 0"},
		{
			name: "a call where a command is to get one", change: shadowStacks, tunables: "glibc.cpu.hwcaps=SHSTK", want: "[10] 1 0",
			fresh: []*Point{at(10, code{}), at(20, code{AtCall: true})},
		},
		{name: "a 5-byte nop", fresh: []*Point{at(10, code{RisksRedZone: true})}, want: "[10] 0 0"},
		{name: "a 5-byte nop that would be a call", fresh: []*Point{at(10, code{RisksRedZone: true})}, change: callsAtNop5, want: "[] 1 0"},
		{name: "moved off that", fresh: []*Point{at(10, code{RisksRedZone: true, Cheaper: to(15)})}, change: callsAtNop5, want: "[15] 0 0"},
		{
			name: "without uprobes", change: noUprobes, want: "[10 16] 0 0",
			fresh: []*Point{at(10, code{RisksRedZone: true, Cheaper: to(14)}), at(20, code{Unmoved: to(16)})},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Setenv("GLIBC_TUNABLES", c.tunables)
			var said []string
			policy := newPolicy(true, &said)
			if c.change != nil {
				c.change(policy)
			}
			arranged, err := policy.Arrange(c.fresh, c.live)
			fixture.Must(t, err)
			var addresses []uint64
			for _, pt := range arranged.Order {
				addresses = append(addresses, uint64(pt.Address))
			}
			if got := fmt.Sprint(addresses, len(arranged.Refused), len(said)); got != c.want {
				t.Errorf("got %s; want %s", got, c.want)
			}
		})
	}
}

func TestAReturnProbeIsConfinedOrRefused(t *testing.T) {
	policy, pt := newPolicy(true, nil), at(10, plan.UserCode{})
	pt.AtReturn = true
	if _, err := policy.Arrange([]*Point{pt}, nil); err != nil || !pt.MustConfine {
		t.Errorf("got %v, and MustConfine is %v", err, pt.MustConfine)
	}
	policy.Confines = never
	_, err := policy.Arrange([]*Point{pt}, nil)
	if refusal, ok := errors.AsType[*Error](err); !ok || refusal.Point != pt.ID || !strings.Contains(err.Error(), "untraced processes") {
		t.Errorf("where it cannot be confined, got %v", err)
	}
}

func TestChoosePoints(t *testing.T) {
	const ret, entry = 30, 10
	site := func(other *plan.ReturnProbe) *resolver.Site {
		s := &resolver.Site{Returns: true}
		*private.Of(s) = plan.Site{Points: []plan.Point{at(ret, plan.UserCode{}).Point.Point}, ReturnProbe: other}
		return s
	}
	probe := func(safeIn string, fuller bool) *plan.ReturnProbe {
		return &plan.ReturnProbe{Points: []plan.Point{{Address: entry}}, SafeIn: safeIn, Fuller: fuller}
	}
	for _, c := range []struct {
		name   string
		other  *plan.ReturnProbe
		change func(*Policy)
		stacks bool
		beside *resolver.Site
		want   addr.Link
	}{
		{name: "there is none", want: ret},
		{name: "proved safe", other: probe("program", false), want: entry},
		{name: "proved for another program", other: probe("another", false), want: ret},
		{name: "every process is traced", other: probe("program", false), change: func(p *Policy) { p.Scoped = false }, want: ret},
		{name: "not confined", other: probe("program", false), change: func(p *Policy) { p.Confines = never }, want: ret},
		{name: "shadow stacks", other: probe("program", true), change: func(p *Policy) { p.Kernel.HasShadowStacks = always }, want: ret},
		{name: "seccomp may refuse it", other: probe("program", true), change: func(p *Policy) { p.Kernel.FiltersReturns = always }, want: ret},
		{name: "stacks are captured", other: probe("program", false), stacks: true, want: ret},
		{name: "it sees more", other: probe("program", true), stacks: true, want: entry},
		{name: "a tail call shares the ret", other: probe("program", false), beside: site(nil), want: ret},
		{name: "no proof is needed without uprobes", other: probe("", true), change: func(p *Policy) { p.Driver.Uprobes = false }, want: entry},
	} {
		policy, all := newPolicy(true, nil), []*resolver.Site{site(c.other)}
		if c.change != nil {
			c.change(policy)
		}
		if c.beside != nil {
			all = append(all, c.beside)
		}
		points, _ := policy.ChoosePoints(slices.Values(all), func() bool { return c.stacks })("f", all[0])
		if got := points[0].Address; got != c.want {
			t.Errorf("%s: the point is at %v; want %v", c.name, got, c.want)
		}
	}
}
