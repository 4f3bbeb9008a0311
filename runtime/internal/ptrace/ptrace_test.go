package ptrace

import (
	"testing"

	"probescript/internal/cpu"
	"probescript/internal/fixture"
	"probescript/runtime/internal/backendtest"
)

func TestContract(t *testing.T) {
	fixture.NeedRoot(t) // for a PID namespace, and so that Yama lets it trace the puppets
	backendtest.Run(t, Open, backendtest.Abilities{Slots: true, PageFaults: true, AllSemaphores: true})
}

func TestAgreesWithTheInterpreter(t *testing.T) {
	fixture.NeedRoot(t)
	for _, c := range []*cpu.CPU{cpu.AMD64, cpu.I386} {
		t.Run(c.Name, func(t *testing.T) {
			bench := backendtest.NewBench(t, Open, c)
			bench.Unreadable = []cpu.Reg{999}
			bench.Agree(t)
		})
	}
}

func TestEveryKindOfInstruction(t *testing.T) {
	fixture.NeedRoot(t)
	for _, c := range []*cpu.CPU{cpu.AMD64, cpu.I386} {
		t.Run(c.Name, func(t *testing.T) { backendtest.Zoo(t, Open, c) })
	}
}
