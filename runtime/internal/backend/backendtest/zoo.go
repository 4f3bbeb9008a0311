package backendtest

import (
	"strings"
	"testing"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/test/fixture"
)

// Zoo probes the marked instructions of testdata/zoo.S, and wants a hit of each and the result that it gives untraced.
func Zoo(t *testing.T, open Opener, target *arch.CPU) {
	source, err := sources.ReadFile("testdata/zoo.S")
	must(t, err)
	program := &Program{t, fixture.Dir(t, map[string]string{
		"zoo.S":  string(source),
		"main.c": "#include <stdio.h>\nint zoo(void);\nint main(void) { char line[80]; do printf(\"%d\\n\", zoo()), fflush(stdout); while (fgets(line, 80, stdin)); }",
	}), target}
	compiler := map[*arch.CPU]string{arch.AMD64: "x86_64-linux-gnu-gcc", arch.I386: "i686-linux-gnu-gcc -static"}[target]
	var points []plan.Point
	for symbol := range strings.FieldsSeq(fixture.Sh(t, program.dir, compiler+" -o puppet main.c zoo.S && nm puppet | grep -o ' at_[0-9]*$'")) {
		points = append(points, program.At(symbol, Words(plan.Const(len(points)))))
	}
	puppet := program.Start(0)
	untraced := puppet.Do("run")
	tr := Open(t, open, puppet)
	tr.Place(points...)
	if traced := puppet.Do("run"); traced != untraced {
		t.Errorf("it gives %d, and untraced %d", traced, untraced)
	}
	seen := map[uint64]bool{}
	for _, hit := range tr.Hits() {
		seen[Word(t, hit)] = true
	}
	if len(seen) != len(points) {
		t.Errorf("%d of %d instructions were hit", len(seen), len(points))
	}
	must(t, tr.Close())
	if after := puppet.Do("run"); after != untraced {
		t.Errorf("it gives %d after the trace, and %d before", after, untraced)
	}
}
