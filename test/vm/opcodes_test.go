//go:build vm

package vm

import (
	"testing"
	"time"

	"probescript/test/opcodes"
	"probescript/tools/guest"
)

// eachOpcode probes each kind of instruction that the resolver accepts.
func eachOpcode(t *testing.T, b *batch, name string, m opcodes.Machine) {
	t.Run("opcodes/"+name, func(t *testing.T) {
		p := opcodes.Build(t, m)
		got := b.run(t, guest.Job{Limit: 10 * time.Minute, Script: b.ship(p.Dir) + p.Script("probescript", "tracefs")})[0]
		if got.Status != 0 {
			t.Fatalf("status %d\n%s", got.Status, got.Stderr)
		}
		p.Check(t, got.Stdout)
	})
}
