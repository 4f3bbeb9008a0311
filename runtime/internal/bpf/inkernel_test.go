package bpf

import (
	"testing"

	"probescript/internal/fixture"
	"probescript/runtime/internal/backendtest"
)

func TestTracepoints(t *testing.T) {
	fixture.NeedRoot(t)
	backendtest.RunTracepoints(t, Open)
}
