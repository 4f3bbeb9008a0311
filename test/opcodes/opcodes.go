// Package opcodes tests a kernel with a uprobe on each kind of instruction that the resolver accepts.
//
// It makes a function of each opcode of a CPU (x86.go, arm64.go), and keeps those that can be probed, in place or at the
// next instruction. testdata/harness.c runs them all from the same state, and prints what each did. Under the trace it must
// print the same, each function must be one event, and each value must be that of the state or else nil.
package opcodes

import (
	_ "embed" // for the harness
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"probescript/resolver"
	"probescript/test/fixture"
)

//go:embed testdata/harness.c
var harness string

// instruction is the start of one function.
type instruction struct {
	// text is in the assembler's syntax. It may name operand, and the label 1 that follows it.
	text string
	// valid says that some CPU has it. Others are tried only if they are probed in place.
	valid bool
	// unsteady says that its result differs from run to run.
	unsteady bool
	moved    bool
}

// Machine is a kind of program.
type Machine struct {
	compiler string
	// end follows each instruction. It raises a signal at each of two places, so that a branch shows which way it went.
	end          string
	registers    string
	instructions func() []instruction
}

// Program is the harness with its functions.
type Program struct {
	// Dir holds the program t, and trace.lua.
	Dir          string
	instructions []instruction
}

// Build makes the program for a machine.
func Build(t *testing.T, m Machine) Program {
	t.Helper()
	all := m.instructions()
	result, err := resolver.New(resolver.Config{}).Resolve(resolver.Query{Spec: filepath.Join(m.link(t, all), "t") + ":op_*", Offline: true})
	fixture.Must(t, err)
	var kept []instruction
	for _, site := range result.Sites {
		var n int
		_, err := fmt.Sscanf(site.Func, "op_%d", &n)
		fixture.Must(t, err)
		in := all[n]
		if in.moved = site.InSymbol != 0; in.valid || !in.moved {
			kept = append(kept, in)
		}
	}
	if len(kept) < 300 || kept[0].text != "nop" {
		t.Fatalf("%d of %d instructions can be probed", len(kept), len(all))
	}
	return Program{m.link(t, kept), kept}
}

func (m Machine) link(t *testing.T, instructions []instruction) (dir string) {
	t.Helper()
	var text, table strings.Builder
	for n, in := range instructions {
		fmt.Fprintf(&text, ".type op_%d, %%function\nop_%[1]d: %s\n1: %s\n.size op_%[1]d, .-op_%[1]d\n", n, in.text, m.end)
		fmt.Fprintf(&table, ".dc.a op_%d\n", n)
	}
	dir = fixture.Dir(t, map[string]string{
		"harness.c": harness,
		"cases.s": fmt.Sprintf(`.globl cases, landing, operand
			.text; landing: %s
			%s
			.data; .balign 8; cases: %s .dc.a 0
			.bss; .balign 64; .skip 1 << 16; operand: .skip 1 << 22 /* bts reaches an eighth of its address further */
			.section .note.GNU-stack, ""
			`, m.end, &text, &table),
		"trace.lua": fmt.Sprintf(script, m.registers),
	})
	fixture.Sh(t, dir, m.compiler+" -O2 -static -no-pie -fno-pie -o t harness.c cases.s && rm cases.s")
	return dir
}

// script prints the function of each event, and any value that differs from the one at the first.
const script = `
local exprs = {}
for register in ("%s"):gmatch("%%S+") do exprs[#exprs + 1] = register .. "=%%" .. register end
exprs[#exprs + 1] = "word=*(long *)%%" .. exprs[1]:match("%%w+")
local first
probe("./t:op_*", exprs, function(e)
  local line = e.func
  first = first or e
  for _, expr in ipairs(exprs) do
    local name = expr:match("%%w+")
    if first[name] == nil or e[name] ~= nil and e[name] ~= first[name] then line = line .. " " .. name end
  end
  print(line)
end)
`

// Script returns the shell commands that run the program in Dir, untraced and then traced. Check takes their output.
func (p Program) Script(command, backend string) string {
	return "./t && echo && " + command + " -q --backend " + backend + " -o events trace.lua -- ./t && echo && cat events"
}

// Check fails the test for each instruction that ran otherwise under its probe, or did not give one right event.
func (p Program) Check(t *testing.T, output string) {
	t.Helper()
	parts := strings.Split(output, "\n\n")
	if len(parts) != 3 {
		t.Fatalf("the runs printed %d parts, which end in %q", len(parts), output[max(0, len(output)-200):])
	}
	alone, traced, events := strings.Split(parts[0], "\n"), strings.Split(parts[1], "\n"), map[string][]string{}
	if len(alone) != len(p.instructions) || len(traced) != len(alone) {
		t.Fatalf("of %d functions, %d ran untraced and %d traced", len(p.instructions), len(alone), len(traced))
	}
	for line := range strings.Lines(parts[2]) {
		function, wrong, _ := strings.Cut(strings.TrimSpace(line), " ")
		events[function] = append(events[function], wrong)
	}
	moved, ran := 0, 0
	for n, in := range p.instructions {
		want, got := strings.Fields(alone[n]), strings.Fields(traced[n])
		if want[0] != got[0] || want[1] != got[1] || want[2] != got[2] && !in.unsteady {
			t.Errorf("%s: the signal, offset and hash are %v under a probe, and %v without", in.text, got, want)
		}
		count, faulted := 1, want[1] == "0"
		if in.moved && faulted {
			count = 0
		}
		if wrong := events[fmt.Sprint("op_", n)]; len(wrong) != count || count == 1 && wrong[0] != "" {
			t.Errorf("%s: %d events, with the wrong values %q; want %d", in.text, len(wrong), wrong, count)
		}
		if in.moved {
			moved++
		}
		if !faulted {
			ran++
		}
	}
	if t.Logf("%d instructions: %d ran without a fault, and %d probes moved", len(alone), ran, moved); ran < len(alone)/3 {
		t.Error("too few ran")
	}
}
