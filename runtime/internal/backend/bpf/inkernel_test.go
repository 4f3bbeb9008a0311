package bpf

import (
	"testing"

	"probescript/runtime/internal/backend/backendtest"
	"probescript/test/fixture"
)

func TestTracepoints(t *testing.T) {
	fixture.NeedRoot(t)
	backendtest.RunTracepoints(t, Open)
}
