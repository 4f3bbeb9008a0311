package backendtest

import (
	"bytes"
	"encoding/binary"
	"flag"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
)

// Bench runs plans at one instruction of a puppet, whose registers and memory it sets, and in the interpreter too.
type Bench struct {
	program *Program
	puppet  *Puppet
	trace   *Trace
	machine *machine
	// Unreadable are registers that the back end cannot read: at first, a vector register and one that does not exist.
	Unreadable []arch.Reg
}

// Arena is the address of the memory that a Bench fills, and Hole that of the one page in it that is not mapped.
const (
	Arena = arenaStart
	Hole  = arenaStart + arenaHole*page
)

// NewBench starts a puppet for this CPU, and traces it.
func NewBench(t testing.TB, open Opener, target *arch.CPU) *Bench {
	program := Build(t, target)
	puppet := program.Start(0)
	return &Bench{program, puppet, Open(t, open, puppet), program.mapArena(puppet), []arch.Reg{21, 999}}
}

// Agree wants the interpreter's records from random plans. Its seed is fixed unless -rapid.seed gives another.
func (b *Bench) Agree(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		must(t, flag.Set("rapid.seed", "1"))
	}
	must(t, flag.Set("rapid.nofailfile", "true"))
	rapid.Check(t, func(t *rapid.T) {
		d := &drawer{T: t, cpu: b.program.CPU, unreadable: b.Unreadable}
		var plans []*plan.Plan
		for range 1 + d.below(3) {
			plans = append(plans, d.plan())
		}
		b.Compare(t, rapid.Uint64().Draw(t, "memory"), plans...)
	})
}

// Compare attaches the plans as one site, and wants the interpreter's records over several hits. The seed chooses the
// registers and the memory of each.
func (b *Bench) Compare(t rapid.TB, seed uint64, plans ...*plan.Plan) {
	const hits = 8
	var points []plan.Point
	for _, p := range plans {
		if err := p.Check(); err != nil {
			t.Fatal(err)
		}
		points = append(points, b.program.At("replayed", p))
	}
	site := b.trace.Site(points...)
	if err := b.trace.Attach(site); err != nil {
		t.Fatalf("%+v", err)
	}
	defer func() {
		if err := b.trace.Detach(idsOf(site)); err != nil {
			t.Error(err)
		}
	}()
	random, slots := rand.New(rand.NewPCG(seed, 0)), plan.Slots{}
	for i := range hits {
		b.machine.shuffle(random)
		b.puppet.Do("replay", i%2) // every other time, with the arena paged out
		if !b.match(t, site, slots, b.trace.Hits()) {
			return
		}
	}
}

// match compares the records of one hit. It reports false where the interpreter cannot know the outcome.
func (b *Bench) match(t rapid.TB, site []backend.Point, slots plan.Slots, hits []backend.Hit) bool {
	b.machine.strayed = false
	for _, point := range site {
		if len(hits) > 0 {
			b.machine.now = hits[0].Time
		}
		want, emitted := point.Plan.Run(b.machine, slots, nil)
		switch {
		case b.machine.strayed:
			return false
		case !emitted:
			continue
		case len(hits) == 0 || hits[0].Point != point.ID:
			t.Fatalf("no record came of %#v; %d were lost", point.Plan, b.trace.Lost(point.ID))
		}
		compareRecords(t, point.Plan, hits[0].Data, want)
		hits = hits[1:]
	}
	if len(hits) > 0 {
		t.Fatalf("point %d made a record that the interpreter does not", hits[0].Point)
	}
	return true
}

func compareRecords(t rapid.TB, p *plan.Plan, gotData, wantData []byte) {
	if len(gotData) != len(wantData) {
		t.Errorf("the record has %d bytes; want %d", len(gotData), len(wantData))
	}
	got, want := plan.Record{Captures: len(p.Captures), Data: gotData}, plan.Record{Captures: len(p.Captures), Data: wantData}
	for i, c := range p.Captures {
		if g, w := content(got, i, c), content(want, i, c); got.Fault(i) != want.Fault(i) || !bytes.Equal(g, w) {
			t.Fatalf("capture %d has the fault %d and %d bytes, %.32x; want %d and %d bytes, %.32x\n%#v",
				i, got.Fault(i), len(g), g, want.Fault(i), len(w), w, c)
		}
	}
}

// content returns what a record holds of its capture i, without the bytes that mean nothing.
func content(r plan.Record, i int, c plan.Capture) (data []byte) {
	switch c.Kind {
	case plan.Word:
		word, _ := r.Word(i)
		return binary.BigEndian.AppendUint64(nil, word)
	case plan.Elements:
		for element := range r.Elements(i, len(c.Walk.Captures)) {
			data = append(data, '|')
			for j, inner := range c.Walk.Captures {
				data = append(append(data, byte(element.Fault(j))), content(element, j, inner)...)
			}
		}
		return data
	}
	data, _ = r.Bytes(i)
	return data
}

// shuffle fills the arena with stretches of text, of pointers into it and of small or wide numbers.
func (m *machine) shuffle(random *rand.Rand) {
	word := func() uint64 {
		switch random.IntN(6) {
		case 0:
			return uint64(random.IntN(9) - 4)
		case 1:
			return random.Uint64()
		case 2:
			return arenaStart + page*uint64(1+random.IntN(arenaPages)) - uint64(random.IntN(20))
		}
		return arenaStart + random.Uint64N(arenaPages*page)
	}
	for at := 0; at < len(m.arena); at += page {
		text := at > 0 && random.IntN(3) > 0
		for i := at; i < at+page; i += 8 {
			if text {
				binary.LittleEndian.PutUint64(m.arena[i:], random.Uint64()|0x4040404040404040)
			} else {
				binary.LittleEndian.PutUint64(m.arena[i:], word())
			}
		}
		if text && random.IntN(2) == 0 {
			m.arena[at+(page-8+random.IntN(16))%page] = 0
		}
	}
}
