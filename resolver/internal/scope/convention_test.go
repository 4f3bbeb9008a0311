package scope

import (
	"fmt"
	"testing"
)

func TestChangedConventions(t *testing.T) {
	follows := func(f *Frame) string { return fmt.Sprint(f.FollowsABI()) }
	runCases(t, []testCase{
		{name: "gcc, local", by: gccO2, local: true, ask: follows, want: "true"},
		{name: "gcc, clone", by: gccO2, symbol: "f.isra.0", ask: follows, want: "false"},
		{name: "clang, global", by: clangO2, ask: follows, want: "true"},
		{name: "clang, local", by: clangO2, local: true, ask: follows, want: "false"},
		{name: "clang, nocall", by: clangO2, fn: withConvention(ccNoCall), ask: follows, want: "false"},
		{name: "clang, preserve_most", by: clangO2, fn: withConvention(ccPreserveMost), ask: follows, want: "true"},
		{name: "clang, vectorcall", by: clangO2, fn: withConvention(ccVectorcall), ask: follows, want: "false"},
	})
}

func TestUnrecordedMSABI(t *testing.T) {
	isWin64 := func(f *Frame) string { return fmt.Sprint(f.isWin64()) }
	runCases(t, []testCase{
		{name: "gcc saves xmm15", by: gccO2, code: savesXMM15, ask: isWin64, want: "true"},
		{name: "gcc does not", by: gccO2, ask: isWin64, want: "false"},
		{name: "clang states it", by: clangO2, fn: withConvention(ccWin64), ask: isWin64, want: "true"},
		{name: "clang only saves xmm15", by: clangO2, code: savesXMM15, ask: isWin64, want: "false"},
	})
}
