package bpf

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/backend/backendtest"
	"probescript/test/fixture"
	"probescript/tracefs"
)

func TestSyscallNumbersAreThoseOfTheHeaders(t *testing.T) {
	for compiler, c := range map[string]*arch.CPU{"x86_64-linux-gnu-gcc": arch.AMD64, "aarch64-linux-gnu-gcc": arch.ARM64} {
		fixture.Need(t, compiler)
		macros := fixture.Sh(t, ".", "echo '#include <asm/unistd.h>' | "+compiler+" -E -dM -")
		numbers, checked := syscallNumbers(c), 0
		for _, m := range regexp.MustCompile(`(?m)^#define __NR(?:3264)?_(\w+) (\d+)$`).FindAllStringSubmatch(macros, -1) {
			if got, ok := numbers[cmp.Or(tracedAs[m[1]], m[1])]; ok {
				if checked++; strconv.Itoa(int(got)) != m[2] {
					t.Errorf("%s on %s is %d; want %s", m[1], c.Name, got, m[2])
				}
			}
		}
		if checked < 290 {
			t.Errorf("only %d calls of %s are known", checked, c.Name)
		}
	}
}

// Merged tracepoints must give what the kernel's own do, which is nothing for an i386 program.
func TestMergedSyscalls(t *testing.T) {
	program, puppet, _ := start(t)
	narrow := backendtest.Build(t, arch.I386).Start(0)
	events, err := tracefs.Events()
	must(t, err)
	defer events.Close()
	var all, few []plan.Point
	used := []string{"lseek", "prctl", "write"}
	for name := range syscallNumbers(program.CPU) {
		if _, err := events.Stat("syscalls/sys_enter_" + name); err != nil || name == "read" { // the puppets wait in that
			continue
		}
		for _, edge := range []string{"enter", "exit"} {
			p := backendtest.Tracepoint("syscalls:sys_"+edge+"_"+name, backendtest.Words(backendtest.SyscallArg(0)))
			if all = append(all, p); slices.Contains(used, name) {
				few = append(few, p)
			}
		}
	}
	merged, plain := backendtest.Open(t, Open, puppet, narrow), backendtest.Open(t, Open, puppet, narrow)
	merged.Place(all...)
	plain.Place(few...)
	if n := len(merged.Backend.(*tracer).hooks.live); n != 2 {
		t.Errorf("%d points take %d tracepoints; want 2", len(all), n)
	}
	for _, p := range []*backendtest.Puppet{puppet, narrow} {
		p.Do("seek", 70, 71)
		p.Do("rename", 1)
		p.Do("tock", 1)
	}
	// The exit of a write races with its answer.
	describe := func(hits []backend.Hit, points []plan.Point) (lines []string) {
		for _, hit := range hits {
			if name := points[hit.Point].Source.String(); name != "syscalls:sys_exit_write" {
				lines = append(lines, fmt.Sprint(hit.PID, " ", name, " ", int64(backendtest.Word(t, hit))))
			}
		}
		return lines
	}
	if got, want := describe(merged.Hits(), all), describe(plain.Hits(), few); !slices.Equal(got, want) || len(want) != 7 {
		t.Errorf("merged, the hits are %q; apart, they are %q, which should be 7", got, want)
	}
}
