package planner

import (
	"fmt"
	"strings"
	"testing"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/query/syntax"
	"probescript/resolver/internal/unwind"
	"probescript/test/fixture"
)

// siteFrames shows the frames that $stack begins with.
func siteFrames(b built) string {
	var frames []string
	for _, f := range b.sites[0].Points[0].Fields[0].Shape.(*plan.Backtrace).Site {
		frames = append(frames, fmt.Sprint(f.Func, ":", f.Line))
	}
	return strings.Join(frames, " ")
}

func TestCallerOfAFramelessFunction(t *testing.T) {
	for _, c := range []struct {
		cpu     *arch.CPU
		isEntry bool
		want    plan.Expr
	}{
		{arch.AMD64, true, plan.Load{Addr: plan.Reg(arch.AMD64.SP), Size: 8}},
		{arch.ARM64, true, plan.Reg(30)},
		{arch.AMD64, false, nil},
	} {
		item, err := syntax.Parse("$stack")
		fixture.Must(t, err)
		anchor := &LiveKernelAnchor{CPU: c.cpu, Func: "f", IsEntry: c.isEntry}
		site, err := BuildLiveKernel(anchor, Request{Items: []syntax.Item{item}, KernelStacks: &unwind.Kernel{}})
		fixture.Must(t, err)
		var got plan.Expr
		if ref := site.Points[0].Fields[0].Shape.(*unwind.KernelStack).Return; ref != nil {
			got = site.Points[0].Plan.Captures[ref.Capture].From
		}
		if got != c.want {
			t.Errorf("%v, entry %v: the return address is %v, want %v", c.cpu, c.isEntry, got, c.want)
		}
	}
}

func TestFramesFromTheAnchorsScope(t *testing.T) {
	check(t, "unit gcc; decl g 1 inlined", siteFrames, []row{
		{"an entry outside the call's ranges", "g $stack", "g:1 f:11", `
			func f 10; stmt 11:3; inc %eax; stmt 1:5; loc 11:9; inc %eax; inline g 11; stmt 2:3; call ext; end; ret`},
		{"a caller's line on the callee's instruction", "t.c:12 $stack", "f:12", `
			func f 10; stmt 11:3; inc %eax; inline g 11; stmt 12:3; loc 2:3; call ext; end; ret`},
	})
}
