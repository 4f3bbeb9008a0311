package scripts_test

import (
	"testing"

	"probescript/test/fixture"
)

func TestThrowsCountsPanics(t *testing.T) {
	t.Parallel()
	fixture.Need(t, "rustc")
	b := newBench(t, "rustc --edition 2021 -g -o panics panics.rs")
	out := b.run("probescript throws -- ./panics")
	for _, line := range []string{"...3 panic: order 7 is too large", "...1 panic: no stock", "...1 panic: any str", "...1 panic", "panics::check at ...panics.rs:3"} {
		b.has(out.stdout, line)
	}
	b.has(out.stderr, "6 hits, 0 lost, 0 failed reads")
}
