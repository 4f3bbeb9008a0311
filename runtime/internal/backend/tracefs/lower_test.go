package tracefs

import (
	"slices"
	"testing"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
)

// A Go error makes more guesses than a probe has room for.
func TestGuessesLeaveRoomForValues(t *testing.T) {
	di, _ := arch.AMD64.Named("di")
	si, _ := arch.AMD64.Named("si")
	text := func(at plan.Expr, guess bool) plan.Capture {
		return plan.Capture{Kind: plan.Bytes, From: at, Len: plan.Reg(si.Reg), Max: maxArray, Guess: guess}
	}
	p := &plan.Plan{Emit: true}
	for i := range int64(8) {
		far := plan.Load{Addr: plan.Plus(plan.Reg(si.Reg), 8*i), Size: 8}
		p.Captures = append(p.Captures, text(far, true))
	}
	p.Captures = append(p.Captures, text(plan.Reg(si.Reg), true), text(plan.Reg(di.Reg), false))
	l := lower([]*point{newPoint(backend.Point{Point: plan.Point{Source: &plan.UserCode{}, CPU: arch.AMD64, Plan: p}})}, false)
	for _, want := range []string{"+0(%di):u64[64]", "+0(%si):u64[64]"} {
		if !slices.ContainsFunc(l.args, func(a arg) bool { return a.text == want }) {
			t.Errorf("%s is not fetched", want)
		}
	}
}
