package offload_test

import (
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/agg"
	"probescript/internal/plan"
	"probescript/internal/private"
	"probescript/lua/internal/offload"
	"probescript/resolver"
	"probescript/test/fixture"
)

// entryOfF returns the point at which the random handlers' probes would fire. The program is optimized so that the
// arguments are still in their registers there.
func entryOfF(t *testing.T) *plan.Point {
	t.Helper()
	source, err := os.ReadFile("testdata/edges.c")
	fixture.Must(t, err)
	result, err := resolver.New(resolver.Config{}).Resolve(resolver.Query{
		Spec:  fixture.C(t, "gcc -g -O2", string(source)) + ":f",
		Exprs: strings.Split(strings.Trim(captures, `{"}`), `", "`),
	})
	fixture.Must(t, err)
	return &private.Of(&result.Sites[0]).Points[0]
}

// replay runs a plan on all the hits before Lua sees any, as a kernel that is far ahead of the tracer does. It then
// hands the events to the handler until that fails, and merges the tallies among them by time, as a trace does. It
// returns the number of hits that were tallied into aggregations, and whether the handler failed.
func replay(h *host, handler *lua.LFunction, point *plan.Point, steps plan.Step, hits []*hit, room int) (tallied int, failed bool) {
	with, state := *point.Plan, &plan.HandlerState{Room: room}
	with.Handler = steps
	var events []*event
	for _, hit := range hits {
		if data, sent := with.Run(machine{hit, state}, plan.Slots{}, nil); sent {
			events = append(events, &event{point, hit, plan.Record{Captures: len(with.Captures), Data: data}})
		}
	}
	totals := state.Totals
	mergeBefore := func(time uint64) {
		for ; len(totals) > 0 && totals[0].First < time; totals = totals[1:] {
			if merge := totals[0].Tally.Merge; merge != nil {
				merge(&totals[0].Tallied)
				tallied += int(totals[0].Count)
			}
		}
	}
	for _, e := range events {
		mergeBefore(e.hit.time)
		if failed = !h.handle(handler, e); failed {
			break
		}
	}
	mergeBefore(math.MaxUint64)
	return tallied, failed
}

// Lua is the oracle, and the reference interpreter takes the kernel's place, so this needs no privileges.
func TestInterpretedStepsGiveLuasResults(t *testing.T) {
	const hitsPerHandler = 200
	scripts := 2 * *seeds // a script takes far less time here than in the kernel
	point := entryOfF(t)
	whole, filters, failures, tallied := 0, 0, 0, 0
	for seed := *firstSeed; seed < *firstSeed+scripts; seed++ {
		// The first half of the hits have all their values, so that a handler which fails on nil does some work before.
		r, hits := rand.New(rand.NewPCG(seed, 1)), make([]*hit, hitsPerHandler)
		for i := range hits {
			hits[i] = newHit(r, point.CPU, uint64(i), i >= len(hits)/2)
		}
		room := oneOf(r, 0, 0, 8) // a full table of tallies sends the hits with new keys

		script := randomScript(seed)
		inLua, offloaded := newHost(t, script), newHost(t, script)
		for i, handler := range offloaded.handlers {
			if _, failed := replay(inLua, inLua.handlers[i], point, nil, hits, 0); failed {
				failures++
			}
			results, _ := offloaded.compiler.Compile([]offload.Job{{
				Handler: handler, Point: point, Constant: siteField, Shared: func(*agg.Map) string { return "" },
			}}, offload.NoStore("no"))
			result := results[0]
			if result.Obstacle == "" {
				whole++
			} else if result.Steps != nil {
				filters++
			}
			n, _ := replay(offloaded, handler, point, result.Steps, hits, room)
			tallied += n
		}
		requireSame(t, seed, script, offloaded.results(), inLua.results())
	}
	total := int(scripts) * handlersPerScript
	t.Logf("of %d handlers, %d were compiled whole, %d as filters, and %d raised an error; %d hits were tallied",
		total, whole, filters, failures, tallied)
	if whole < total/2 || filters == 0 || failures == 0 || failures > total/2 || tallied < total*hitsPerHandler/10 {
		t.Error("that is too one-sided to show anything")
	}
}
