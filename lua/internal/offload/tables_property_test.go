package offload_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/agg"
	"probescript/internal/plan"
	"probescript/lua/internal/offload"
	"probescript/test/fixture"
)

// replayTogether is replay for the handlers of one script, whose probes are at one point. The results are nil for Lua alone. It
// returns the number of hits that changed the store, and whether that had to be recalled.
func replayTogether(h *host, point *plan.Point, results []offload.Result, store *offload.Store, hits []*hit, room int) (changes int, recalled bool) {
	type sent struct {
		*event
		handler int
	}
	shared := &plan.StoreState{Room: room}
	plans, states := make([]plan.Plan, len(h.handlers)), make([]plan.HandlerState, len(h.handlers))
	for i := range plans {
		plans[i], states[i] = *point.Plan, plan.HandlerState{Room: 4 * room, Store: shared}
		if results != nil {
			plans[i].Handler = results[i].Steps
		}
		if results != nil && results[i].Shares {
			plans[i].Handler = &plan.Share{Store: &store.Plan, Then: results[i].Steps}
		}
	}
	var events []sent
	var totals []plan.Total
	for n, hit := range hits {
		for i := range plans {
			at := *hit
			at.time = uint64(n*len(plans) + i) // so that the tallies of different handlers have an order
			if data, made := plans[i].Run(machine{&at, &states[i]}, plan.Slots{}, nil); made {
				events = append(events, sent{&event{point, &at, plan.Record{Captures: len(point.Plan.Captures), Data: data}}, i})
			}
		}
	}
	for _, state := range states {
		totals = append(totals, state.Totals...)
	}
	slices.SortFunc(totals, func(a, b plan.Total) int { return int(a.First) - int(b.First) })
	mergeBefore := func(time uint64) {
		for ; len(totals) > 0 && totals[0].First < time; totals = totals[1:] {
			if tally := totals[0].Tally; tally.Merge != nil {
				tally.Merge(&totals[0].Tallied)
				changes += min(len(tally.Puts), 1) * int(totals[0].Count)
			}
		}
	}
	restore := func() {
		if store != nil {
			store.Fill(h.VM, shared.Entries, nil)
			store = nil
		}
	}
	failed := map[int]bool{}
	for _, e := range events {
		if store != nil && results[e.handler].Shares {
			restore()
		}
		mergeBefore(e.hit.time)
		failed[e.handler] = failed[e.handler] || !h.handle(h.handlers[e.handler], e.event)
	}
	restore()
	mergeBefore(math.MaxUint64)
	return changes, shared.Recalled
}

func TestInterpretedTablesGiveLuasResults(t *testing.T) {
	const hitsPerScript = 100
	scripts, point := 5**seeds, entryOfF(t)
	lent, recalls, changes := 0, 0, 0
	for seed := *firstSeed; seed < *firstSeed+scripts; seed++ {
		r, hits := rand.New(rand.NewPCG(seed, 1)), make([]*hit, hitsPerScript)
		for i := range hits {
			hits[i] = newHit(r, point.CPU, 0, seed%2 == 0 && i >= len(hits)/2)
		}
		script := randomTablesScript(seed, true)
		inLua, offloaded := newHost(t, script), newHost(t, script)
		var jobs []offload.Job
		for _, handler := range offloaded.handlers {
			jobs = append(jobs, offload.Job{Handler: handler, Point: point, Constant: siteField, Shared: func(*agg.Map) string { return "" }})
		}
		results, store := offloaded.compiler.Lend(jobs, nil)
		replayTogether(inLua, point, nil, nil, hits, 0)
		n, recalled := replayTogether(offloaded, point, results, store, hits, oneOf(r, 0, 0, 0, 8))
		changes += n
		if !store.IsEmpty() {
			lent++
		}
		if recalled {
			recalls++
		}
		for _, h := range []*host{inLua, offloaded} {
			_, err := h.Call(h.L.GetGlobal("show").(*lua.LFunction))
			fixture.Must(t, err)
		}
		requireSame(t, seed, script, offloaded.results(), inLua.results())
	}
	t.Logf("of %d scripts, %d lent tables and %d had them recalled; %d hits changed them", scripts, lent, recalls, changes)
	if lent < int(scripts)/2 || recalls == 0 || recalls == lent || changes < int(scripts)*hitsPerScript/2 {
		t.Error("that is too one-sided to show anything")
	}
}

func TestRandomTablesGiveLuasResults(t *testing.T) {
	dir := edges(t)
	scripts, lent := max(*seeds/4, 1), 0
	for seed := *firstSeed; seed < *firstSeed+scripts; seed++ {
		script := randomTablesScript(seed, false) + "on_exit(show)"
		args := []string{"--explain", "-e", script, "--", "./t", fmt.Sprint(seed)}
		got, said := trace(t, dir, "", args...)
		want, _ := trace(t, dir, "", slices.Insert(args, 0, "--no-offload")...)
		if strings.Contains(said, "after all") || strings.Contains(said, "is detached") || !strings.Contains(want, "abcdefgh") {
			t.Fatalf("seed %d:\n%s", seed, said)
		}
		if strings.Count(said, "all of the handler runs in the kernel") == 3 {
			lent++
		}
		requireSame(t, seed, script, got, want)
	}
	t.Logf("%d of %d scripts began in the kernel", lent, scripts)
	if lent < int(scripts)/2 {
		t.Error("that is too one-sided to show anything")
	}
}
