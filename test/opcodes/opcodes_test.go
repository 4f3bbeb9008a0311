package opcodes

import (
	"testing"

	"probescript/test/fixture"
)

func TestMain(m *testing.M) { fixture.Main(m) }

func TestOnThisKernel(t *testing.T) {
	fixture.NeedRoot(t)
	for name, machine := range map[string]Machine{"amd64": AMD64, "i386": I386} {
		t.Run(name, func(t *testing.T) {
			p := Build(t, machine)
			p.Check(t, fixture.Sh(t, p.Dir, p.Script(fixture.Command(t), "bpf")))
		})
	}
}
