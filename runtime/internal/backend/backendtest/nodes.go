package backendtest

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"

	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
)

// exampleBench returns a Bench for the suite's puppet, the register for plan.Examples, and a function that makes a hit
// at which that points at a word.
func (s suite) exampleBench() (b *Bench, pointer plan.Reg, replay func(word uint64)) {
	const words = arenaStart + page
	b = &Bench{program: s.program, puppet: s.puppet, trace: s.trace(), machine: s.program.mapArena(s.puppet)}
	b.machine.now, b.machine.tid, pointer = 1, uint64(s.puppet.PID), plan.Reg(s.program.CPU.Args[0])
	binary.LittleEndian.PutUint64(b.machine.arena[8*pointer:], words)
	binary.LittleEndian.PutUint64(b.machine.arena[8*s.program.CPU.SP:], words)
	return b, pointer, func(word uint64) {
		binary.LittleEndian.PutUint64(b.machine.arena[words-arenaStart:], word)
		s.puppet.Do("replay", 0)
	}
}

// everyNode wants the interpreter's record for each kind of capture and expression, or Unsupported where the back end's test
// says that it refuses that. So a new kind fails here until each back end has been taught it, or is known to refuse it.
func (s suite) everyNode(refuses func(plan.Capture) bool) {
	b, pointer, replay := s.exampleBench()
	var points []plan.Point
	for _, c := range plan.ExampleCaptures(pointer) {
		points = append(points, s.program.At("replayed", &plan.Plan{Emit: true, Captures: []plan.Capture{c}}))
	}
	site := b.trace.Site(points...)
	must(s, b.trace.Attach(site))
	replay(0x0102030405060708)
	hits := b.trace.Hits()
	if len(hits) != len(site) {
		s.Fatalf("%d plans made %d records", len(site), len(hits))
	}
	for i, point := range site {
		reference := point.Plan
		if refuses != nil && refuses(point.Plan.Captures[0]) {
			reference = Words(plan.Fail(plan.Unsupported))
		}
		b.machine.now = hits[i].Time
		want, _ := reference.Run(b.machine, plan.Slots{}, nil)
		compareRecords(s, point.Plan, hits[i].Data, want)
	}
}

// everyStep wants the interpreter's records and tallies from a handler with each kind of step, for each kind of expression.
// A back end that is no backend.Tallier is given no handlers.
func (s suite) everyStep(refuses func(plan.Capture) bool) {
	b, pointer, replay := s.exampleBench()
	tallier, ok := b.trace.Backend.(backend.Tallier)
	if !ok {
		return
	}
	var points []plan.Point
	for _, e := range plan.Examples(pointer) {
		if _, onlyInLoops := e.(plan.Cursor); onlyInLoops || refuses != nil && refuses(plan.Capture{From: e}) {
			continue
		}
		if e == plan.Expr(plan.Now{}) { // a tally does not show the time to give to the interpreter
			e = plan.Binary{Op: plan.LtU, X: plan.Const(0), Y: e}
		}
		points = append(points, s.program.At("replayed", &plan.Plan{Emit: true, Handler: plan.ExampleHandler(pointer, e)}))
	}
	site := b.trace.Site(points...)
	must(s, b.trace.Attach(site))
	for _, word := range []uint64{8, 7, 1<<63 | 8, 1<<63 | 8, 8} {
		replay(word)
		b.match(s, site, plan.Slots{}, b.trace.Hits())
	}
	got, want := map[string]plan.Tallied{}, map[string]plan.Tallied{}
	must(s, tallier.Collect(func(t backend.Tallied) {
		key := fmt.Sprint(t.Point, t.Key[:4])
		if earlier, ok := got[key]; ok { // of another CPU
			t.Count, t.Sums[0].Low = t.Count+earlier.Count, t.Sums[0].Low+earlier.Sums[0].Low
			t.Sums[0].High += earlier.Sums[0].High
			if t.Sums[0].Low < earlier.Sums[0].Low {
				t.Sums[0].High++
			}
		}
		got[key] = plan.Tallied{Count: t.Count, Sums: t.Sums}
	}))
	for _, total := range b.machine.handlers.Totals {
		i := slices.IndexFunc(site, func(p backend.Point) bool { return plan.Tallies(p.Plan.Handler)[0] == total.Tally })
		want[fmt.Sprint(site[i].ID, total.Key)] = plan.Tallied{Count: total.Count, Sums: total.Sums}
	}
	if len(want) == 0 || !reflect.DeepEqual(got, want) {
		s.Errorf("the tallies are\n%v; want\n%v", got, want)
	}
	must(s, b.trace.Detach(idsOf(site)))
	s.storeSteps(b, tallier, pointer, replay)
}

// storeSteps wants the interpreter's records, tallies and entries from the steps that use a store.
func (s suite) storeSteps(b *Bench, tallier backend.Tallier, pointer plan.Reg, replay func(word uint64)) {
	site := b.trace.Site(s.program.At("replayed", &plan.Plan{
		Emit: true, Captures: []plan.Capture{{From: pointer}}, Handler: plan.ExampleStoreHandler(pointer, &plan.Store{Ordered: true}),
	}))
	must(s, b.trace.Attach(site))
	store := new(plan.StoreState)
	b.machine.handlers = plan.HandlerState{Store: store}
	handled := []uint64{1, 2, 0x101, 3, 1<<63 | 3, 1<<63 | 4}
	for _, word := range append(handled, 0, 2) { // 0 recalls the store
		replay(word)
		b.match(s, site, plan.Slots{}, b.trace.Hits())
	}
	got, want := map[string]uint64{}, map[string]uint64{}
	must(s, tallier.Collect(func(t backend.Tallied) { got[fmt.Sprint(t.Key[:3])] += t.Count }))
	for _, total := range b.machine.handlers.Totals {
		want[fmt.Sprint(total.Key)] += total.Count
	}
	stacks := make([]uint64, store.Stacks)
	for _, kept := range tallier.KeptStacks() {
		stacks[kept.Number] = binary.LittleEndian.Uint64(kept.Data)
	}
	if !slices.Equal(stacks, handled) {
		s.Errorf("the records of the stacks have %x; want %x", stacks, handled)
	}
	entries, _, err := tallier.RecallStore()
	must(s, err)
	if len(entries) != 2 || !reflect.DeepEqual(entries, store.Entries) || !reflect.DeepEqual(got, want) {
		s.Errorf("the entries are %v, and the tallies %v; want %v and %v", entries, got, store.Entries, want)
	}
}
