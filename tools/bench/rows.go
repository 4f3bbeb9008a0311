package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// rows returns the table of targets. Nothing is built or run yet.
func (b *bench) rows() []row {
	optimized := b.loopInC("loop-O2", push, "-O2")
	brief := slices.Concat(b.sumRows(optimized), b.latencyRows(optimized))
	for _, r := range brief {
		for _, t := range r.trials() {
			t.brief = true
		}
	}
	return slices.Concat(brief, b.tableRows(), b.stackRows(), b.calltreeRows(optimized), b.printRows(optimized), b.mapRows(), b.exampleRows(), b.sizeRows(),
		b.leaksRows(), b.largeRows())
}

// sumRows add up the arguments of the later half of the calls.
func (b *bench) sumRows(optimized *program) []row {
	half := b.calls / 2
	right := sumOf(half+1, b.calls)
	script := func(p *program, function string) string {
		return fmt.Sprintf(`local total = agg.sum("total")
			probe("%s:%s", {"x"}, function(e) if e.x > %d then total:add(e.x) end end)`, p.path, function, half)
	}
	ours := func(p *program, function string) *trial {
		return loop(p, b.calls).under(b.ours("-e", script(p, function)), right)
	}
	bpftrace := func(p *program, function, x string) []*trial {
		script := fmt.Sprintf(`uprobe:%s:%q /%s > %d/ { @total = sum(%[3]s); }`, p.path, function, x, half)
		return loop(p, b.calls).underEach(b.bpftraces(script), right)
	}
	protected := b.loopInC("loop-cf", endbr64, "-O2", "-fcf-protection")
	plain := b.loopInC("loop-O0", push, "-O0")
	inGo := b.loopInGo()

	// The empty programs are at f+0, so ours must be too.
	onPush := loop(optimized, b.calls).under(b.explained(script(optimized, "f"), ", f+0,", true), right)
	empty := loop(optimized, b.calls).underEach(b.emptyPrograms(), sumOf(1, 1))
	perf := loop(plain, b.calls).under(b.perf("f x", "--filter", fmt.Sprint("x > ", half)), eachCall(perfLine, half+1, b.calls, noWord))
	return []row{
		{"sum, push", cost, onPush, bpftrace(optimized, "f", "(int32)arg0"), 1},
		{"sum, push, floor", cost, onPush, empty, 1.25},
		{"sum, -fcf-protection", cost, ours(protected, "f"), bpftrace(protected, "f", "(int32)arg0"), 0.25},
		{"sum, Go", cost, ours(inGo, "main.f"), bpftrace(inGo, "main.f", `reg("ax")`), 0.25},
		{"sum, -O0", cost, ours(plain, "f"), []*trial{perf}, 0.25},
	}
}

// latencyRows make a histogram of the calls' durations, by each of our two routes to a return. No tool reads an argument.
func (b *bench) latencyRows(optimized *program) []row {
	right := histogramOf(b.calls)
	ours := func(p *program, kernels bool) *trial {
		script := fmt.Sprintf(`local took = agg.hist("took")
			probe("%s:f%%return", {}, function(e) took:add(e.duration) end)`, p.path)
		return loop(p, b.calls).under(b.explained(script, "the kernel's return probe is safe", kernels), right)
	}
	bpftrace := loop(optimized, b.calls).underEach(b.bpftraces(fmt.Sprintf(`uprobe:%s:f { @start[tid] = nsecs; }
		uretprobe:%[1]s:f /@start[tid]/ { @took = hist(nsecs - @start[tid]); delete(@start[tid]); }`, optimized.path)), right)
	return []row{
		{"latency, return probe", cost, ours(optimized, true), bpftrace, 1},
		{"latency, ret", cost, ours(b.loopInC("loop-altstack", push, "-O2", "-DALTSTACK"), false), bpftrace, noTarget},
	}
}

// printRows write an integer and a string for each call.
func (b *bench) printRows(p *program) []row {
	printing := func(calls int, t tracer, parse format) *trial {
		return loop(p, calls).under(t, eachCall(parse, 1, calls, itsWord))
	}
	ours := func(calls int, flags ...string) *trial {
		script := fmt.Sprintf(`probe("%s:f", {"x", "s"}, function(e) print(e.x, e.s) end)`, p.path)
		return printing(calls, b.ours(append(flags, "-e", script)...), tabbed)
	}
	bpftrace := loop(p, b.events).underEach(
		b.bpftraces(fmt.Sprintf(`uprobe:%s:f { printf("%%d\t%%s\n", (int32)arg0, str(arg1)); }`, p.path)),
		eachCall(bpftraceLine, 1, b.events, itsWord))
	perf := []*trial{printing(b.events, b.perf("f x s=s:string"), perfLine)}
	standard := ours(b.events)
	// Memory is compared with a buffer that the smaller run already fills many times over. The default one it may not.
	bounded := func(calls int) *trial { return ours(calls, "--buffer", "4M") }
	few := (b.calls + 4) / 5 // for the tools that stop the program at each hit
	return []row{
		{"print, lost", lost, standard, bpftrace, 0},
		{"print, cost", cost, standard, bpftrace, 0.5},
		{"print, time", wall, standard, perf, 0.5},
		{"print, tracefs", cost, ours(b.events, "--backend", "tracefs"), perf, noTarget},
		{"print, ptrace", cost, ours(few, "--backend", "ptrace"), []*trial{printing(few, b.ltrace(), ltraceLine)}, 1.0 / 3},
		{"10x events, time", wall, ours(10 * b.events), []*trial{standard}, 12},
		{"10x events, memory", peak, bounded(10 * b.events), []*trial{bounded(b.events)}, 1.25},
	}
}

// mapRows add a map of 16 integers to a probe that runs in Lua. A call counts only if its map was read whole.
func (b *bench) mapRows() []row {
	inCxx := b.program("loop-maps", func(path string) error { return b.gcc(path, "-O2", "testdata/maps.cc", "-lstdc++") })
	inRust := b.program("loop-rust", func(path string) error {
		_, err := b.output("env", "HOME="+os.Getenv("HOME"), "rustc", "--edition", "2021", "-g", "-O", "-o", path, "testdata/maps.rs")
		return err
	})
	calls := (b.calls + 4) / 5
	mapRow := func(name string, p *program, function, variable string) row {
		reading := func(expr, sum string) *trial {
			script := fmt.Sprintf(`local total = agg.sum("total")
				probe("%s:%s", {"x", %s}, function(e) local n = 0; %s; if n == 408 then total:add(e.x) end end)`, p.path, function, expr, sum)
			return loop(p, calls).under(b.ours("--no-offload", "-e", script), sumOf(1, calls))
		}
		return row{name, extra, reading(`"m=`+variable+`"`, "for _, v in pairs(e.m) do n = n + v end"), []*trial{reading("", "n = 408")}, 5}
	}
	return []row{
		mapRow("map, Go", b.loopInGo(), "main.f", "main.table"),
		mapRow("map, std::map", inCxx, "f", "tree"),
		mapRow("map, std::unordered_map", inCxx, "f", "table"),
		mapRow("map, HashMap", inRust, "maps::f", "maps.table"),
		mapRow("map, BTreeMap", inRust, "maps::f", "maps.tree"),
	}
}

// exampleRows run the README's example, which prints 4.
func (b *bench) exampleRows() []row {
	p := b.program("tst", func(path string) error { return b.gcc(path, filepath.Join(b.examples, "tst.c")) })
	example := work{program: p, command: []string{"./tst", "2", "3", "4"}}
	ours := example.under(b.ours(filepath.Join(b.examples, "trace.lua")), eachCall(tabbed, 4, 4, noWord))
	bpftrace := example.underEach(b.bpftraces(`uprobe:./tst:f { printf("%d\n", (int32)arg0); }`), eachCall(bpftraceLine, 4, 4, noWord))
	return []row{
		{"first example, time", wall, ours, bpftrace, 0.2},
		{"first example, memory", peak, ours, bpftrace, 0.5},
	}
}

// sizeRows trace programs with many functions, or with much DWARF.
func (b *bench) sizeRows() []row {
	count := func(functions int) *trial {
		p := b.manyFunctions(functions)
		return work{program: p, command: []string{p.path}}.under(b.ours("count", p.path+":fn_*"), countsOf(ourCount, functions))
	}
	oneCall := func(units int) *trial {
		p := b.manyUnits(units)
		script := fmt.Sprintf(`probe("%s:f", {"x", "s"}, function(e) print(e.x, e.s) end)`, p.path)
		return work{program: p, command: p.command(1)}.under(b.ours("-e", script), eachCall(tabbed, 1, 1, itsWord))
	}
	ours := count(b.functions)
	bpftrace := ours.underEach(b.bpftraces(fmt.Sprintf(`uprobe:%s:fn_* { @[func] = count(); }`, ours.path)), countsOf(bpftraceCount, b.functions))
	return []row{
		{"count, time", wall, ours, bpftrace, 0.5},
		{"10x sites, time", wall, count(10 * b.functions), []*trial{ours}, 12},
		{"10x DWARF, time", wall, oneCall(10 * b.units), []*trial{oneCall(b.units)}, 12},
	}
}
