package endings

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// account returns a probe's line of the closing account, having checked that it adds up.
func (tr *tracer) account(probe string) (hits, handled, filtered, lost int) {
	tr.Helper()
	n := tr.has(tr.said(), `^  \S+ `+regexp.QuoteMeta(probe)+`: (\d+) hits = (\d+) handled \+ (\d+) filtered \+ (\d+) lost$`)
	hits, handled, filtered, lost = tr.number(n[0]), tr.number(n[1]), tr.number(n[2]), tr.number(n[3])
	tr.equal(handled+filtered+lost, hits)
	return hits, handled, filtered, lost
}

// Each handler checks its values, and counts its calls. Those of inner run partly and wholly in the kernel.
const mixer = `
	local seen = {}
	local function count(name, right)
		assert(right, name)
		seen[name] = (seen[name] or 0) + 1
		for _ = 1, 300 do end
	end
	probe("twice", {"x"}, function(e) count("twice", e.x > 0) end)
	probe("twice%return", {"x"}, function(e) count("twice%return", e.retval == 2 * e.x) end)
	probe("measure%return", {"name", "x"}, function(e) count("measure%return", e.name == "a" and e.retval == e.x) end)
	probe("outer%return", {"x"}, function(e) count("outer%return", e.retval == e.x) end)
	probe("measure", {"x"}, function(e) if e.x % 2 == 0 then count("measure", true) end end)
	local calls = agg.count("calls")
	probe("inner", {}, function() calls:add() end)
	on_exit(function() for name, n in pairs(seen) do print(name, n) end print("inner", calls:get()) end)
`

func TestTheAccountIsExactUnderOverload(t *testing.T) {
	t.Parallel()
	program := build(t, "")
	for _, backend := range kernelBackends {
		t.Run(backend, func(t *testing.T) {
			const stalled, running, calls = 30000, 10000, 40000
			s := newStage(t, program)
			tr := s.trace("--buffer 16K --backend "+backend+" "+s.serve(), mixer)
			tr.stopped(func() { s.ask("mix", stalled) }) // the kernel's buffers overflow, and then the queue
			s.ask("mix", running)
			tr.end()
			s.equal(s.ask("state", 0), untraced(5*(stalled*(stalled+1)+running*(running+1))/2))
			counted := func(probe string) int { return s.number(s.has(tr.printed(), "^"+probe+`\t(\d+)$`)[0]) }
			for _, probe := range []string{"twice", "twice%return", "measure%return", "outer%return"} {
				if hits, handled, _, lost := tr.account(probe); hits != calls || handled != counted(probe) || lost == 0 {
					t.Errorf("%s was called %d times, and its handler %d:\n%s", probe, calls, counted(probe), tr.said())
				}
			}
			hits, handled, filtered, _ := tr.account("measure")
			if s.equal(hits, calls); backend == "bpf" {
				s.equal([2]int{handled, filtered}, [2]int{counted("measure"), calls / 2})
			}
			hits, handled, _, lost := tr.account("inner")
			s.equal([2]int{hits, handled}, [2]int{2 * calls, counted("inner")})
			s.equal(lost == 0, backend == "bpf")
		})
	}
}

// A loss may take the end of one chain of tail calls and the start of another. What is left is not one chain.
func TestChainsOfTailCallsAreNotJoinedAcrossALoss(t *testing.T) {
	t.Parallel()
	s := newStage(t, build(t, ""))
	tr := s.trace("--backend bpf --buffer 4K "+s.serve(), `
		probe("ping%return", {"x=$arg1"}, function(e) assert(e.x == e.retval, "another call's value") end)`)
	for n := range 20 {
		s.ask("ping", 500+n)
	}
	tr.end()
	_, _, _, lost := tr.account("ping%return")
	s.equal(lost > 0, true)
}

func TestTenMillionEventsIntoASlowHandler(t *testing.T) {
	t.Parallel()
	const calls, buffer, ring, slack = 10_000_000, 16, 8, 24
	s := newStage(t, build(t, ""))
	tr := s.trace(fmt.Sprintf("--backend bpf --buffer %dM %s", buffer, s.serve()), `
		local n, last = 0, 0
		probe("twice", {"x"}, function(e)
			n, last = n + 1, { e.x, tostring(e.x) }
			for _ = 1, 1500 do end
		end)
		on_exit(function() print(n) end)`)
	before := tr.megabytes("VmRSS")
	for range 10 {
		s.ask("call", calls/10)
	}
	if grown := tr.megabytes("VmHWM") - before; grown > buffer+ring+slack {
		t.Errorf("memory grew by %d MB, with a buffer of %d", grown, buffer)
	}
	t.Logf("%d MB at the start, %d MB at the peak", before, tr.megabytes("VmHWM"))
	tr.end()
	hits, handled, _, lost := tr.account("twice")
	s.equal([2]int{hits, handled}, [2]int{calls, s.number(strings.TrimSpace(tr.printed()))})
	s.equal(lost > 0, true)
	s.equal(s.ask("state", 0), untraced(calls*(calls/10+1)))
}

// Each child leaves the record of a call that never returns, with 32 KiB of stack, and has a stack unwound.
func TestMemoryInAForkStorm(t *testing.T) {
	t.Parallel()
	const children, buffer, ring, held, slack = 3000, 4, 64, 2 * (16 + 3), 24
	s := newStage(t, build(t, ""))
	tr := s.trace(fmt.Sprintf("--backend bpf --buffer %dM %s", buffer, s.serve()), `
		probe("leave%return", {"$stack"}, function(e) assert(e.stack[2].func == "spawn") end)
		probe("leave", {"$stack"}, function(e) assert(e.stack[1].func == "leave") end)
		on_exit(function() for _, p in ipairs(probes()) do print(p:stats().hits) end end)`)
	before := tr.megabytes("VmRSS")
	s.ask("fork", children)
	if grown := tr.megabytes("VmHWM") - before; grown > buffer+ring+held+slack {
		t.Errorf("memory grew by %d MB, with a buffer of %d", grown, buffer)
	}
	t.Logf("%d MB at the start, %d MB at the peak", before, tr.megabytes("VmHWM"))
	tr.end()
	s.equal(tr.printed(), fmt.Sprintf("%d\n%d\n", children, 2*children))
}

// Under ptrace a probe is costly even where a busy machine leaves the server little of a CPU.
func TestACostlyProbeGetsOneWarning(t *testing.T) {
	t.Parallel()
	s := newStage(t, build(t, ""))
	tr := s.trace("--backend ptrace "+s.serve(), `probe("twice", {}, function() end) probe("trouble", function() end)`)
	s.ask("trouble", 0)
	s.order("call", 1<<40)
	tr.awaitSaying("warning")
	tr.end()
	s.has(tr.said(), `^probescript: warning: the probe on twice costs the program about \d+% of a CPU, `+
		`at \d+ hits a second of about [\d.e+]+ µs each; the bpf back end`)
	s.equal(strings.Count(tr.said(), "warning"), 1)
}
