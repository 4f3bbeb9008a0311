package languages

import (
	"testing"

	"probescript/test/toolchain"
)

// Nearly all of this table takes loops, which tracefs lacks.
func TestRustCollections(t *testing.T) {
	t.Parallel()
	const file, rustc = "collections.rs", "rustc --edition 2021 -g "
	builds := []build{{"plain", rustc}}
	if toolchain.Matrix {
		builds = under(t, withOwn(toolchain.Rust), builds[0], build{"opt", rustc + "-O"})
	}
	for _, b := range builds {
		t.Run(b.name, func(t *testing.T) {
			t.Parallel()
			dir, source := compile(t, file, b.compiler)
			probes := table(file, source, nil)
			for _, backend := range []string{"bpf", "ptrace"} {
				t.Run(backend, func(t *testing.T) {
					output := trace(t, dir, backend, script(probes))
					for _, p := range probes {
						p.check(t, file, output, judge{})
					}
				})
			}
		})
	}
}
