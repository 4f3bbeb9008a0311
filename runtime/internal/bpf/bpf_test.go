package bpf

import (
	"testing"

	"probescript/internal/fixture"
	"probescript/runtime/internal/backendtest"
)

var everything = backendtest.Abilities{Everyone: true, Slots: true, PageFaults: true}

func TestBehaviour(t *testing.T) {
	fixture.NeedRoot(t)
	backendtest.Run(t, Open, everything)
}
