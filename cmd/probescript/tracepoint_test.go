package main

import (
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"probescript/test/fixture"
)

// TestTracepoints runs the scripts that probe tracepoints, with $BACKEND set to each back end that can.
func TestTracepoints(t *testing.T) {
	fixture.NeedRoot(t)
	fixture.Need(t, "gcc")
	for _, backend := range []string{"bpf", "tracefs"} {
		t.Run(backend, func(t *testing.T) { testscript.Run(t, params("testdata/tracepoints", "BACKEND="+backend)) })
	}
}
