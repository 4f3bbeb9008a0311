// Package backendtest holds every back end to the contract of package backend, on the real kernel.
//
// [Run] is the suite of behaviours that all of them share. [Agree] compares one that runs the whole plan language with
// the interpreter, on random plans. Both trace a [Puppet], a small program that does as it is told, through a [Trace];
// a back end's own tests can use those too.
package backendtest

import (
	"slices"
	"sync"
	"testing"

	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
)

// Opener opens the back end under test.
type Opener func(backend.Config) (backend.Backend, error)

// Trace is an open back end and what it has delivered. It is closed when the test ends.
type Trace struct {
	backend.Backend
	t    testing.TB
	next backend.PointID

	// Delivery is held while a hit is taken. A test can hold it to stall the back end's reader.
	Delivery  sync.Mutex
	hits      []backend.Hit
	explained []string
}

// Open opens a back end that follows the puppets, or that traces everyone if there are none.
func Open(t testing.TB, open Opener, follow ...*Puppet) *Trace {
	t.Helper()
	tr := OpenEmpty(t, open, len(follow) == 0)
	for _, p := range follow {
		must(t, tr.Follow(p.PID))
	}
	return tr
}

// OpenEmpty opens a back end that follows no process yet.
func OpenEmpty(t testing.TB, open Opener, everyone bool) *Trace {
	t.Helper()
	tr := &Trace{t: t}
	var err error
	tr.Backend, err = open(backend.Config{
		Everyone: everyone,
		Deliver:  tr.deliver,
		Explain:  func(sentence string) { tr.explained = append(tr.explained, sentence) },
		Full:     func() bool { return false },
		Changed:  func(backend.Change) {},
		Warn:     func(sentence string) { t.Error("warning:", sentence) },
	})
	must(t, err)
	t.Cleanup(func() { must(t, tr.Close()) })
	return tr
}

func (tr *Trace) deliver(hit *backend.Hit) {
	tr.Delivery.Lock()
	defer tr.Delivery.Unlock()
	kept := *hit
	kept.Data = slices.Clone(hit.Data)
	tr.hits = append(tr.hits, kept)
}

// Explained returns what the back end has said of its attachments.
func (tr *Trace) Explained() []string { return tr.explained }

// Site numbers the points as those of one new site.
func (tr *Trace) Site(points ...plan.Point) []backend.Point {
	site := make([]backend.Point, len(points))
	for i, p := range points {
		site[i] = backend.Point{Point: p, ID: tr.next + backend.PointID(i), Site: tr.next}
	}
	tr.next += backend.PointID(len(points))
	return site
}

// Place attaches the points as one new site, and returns their ids.
func (tr *Trace) Place(points ...plan.Point) []backend.PointID {
	tr.t.Helper()
	site := tr.Site(points...)
	must(tr.t, tr.Attach(site))
	return idsOf(site)
}

func idsOf(site []backend.Point) []backend.PointID {
	ids := make([]backend.PointID, len(site))
	for i, p := range site {
		ids[i] = p.ID
	}
	return ids
}

// Hits returns the hits that are complete and that no earlier call returned.
func (tr *Trace) Hits() []backend.Hit {
	tr.t.Helper()
	must(tr.t, tr.Sync())
	tr.Delivery.Lock()
	defer tr.Delivery.Unlock()
	hits := tr.hits
	tr.hits = nil
	return hits
}

// Want checks that Hits gives records of these words, one each.
func (tr *Trace) Want(words ...uint64) []backend.Hit {
	tr.t.Helper()
	hits := tr.Hits()
	var got []uint64
	for _, hit := range hits {
		got = append(got, Word(tr.t, hit))
	}
	if !slices.Equal(got, words) {
		tr.t.Fatalf("the hits hold %v; want %v", got, words)
	}
	return hits
}

// Words returns the plan that captures the expressions.
func Words(exprs ...plan.Expr) *plan.Plan {
	p := &plan.Plan{Emit: true}
	for _, e := range exprs {
		p.Captures = append(p.Captures, plan.Capture{From: e})
	}
	return p
}

// Word returns the value in a record of one word.
func Word(t testing.TB, hit backend.Hit) uint64 {
	t.Helper()
	word, fault := plan.Record{Captures: 1, Data: hit.Data}.Word(0)
	if fault != plan.OK {
		t.Fatalf("point %d has the fault %d", hit.Point, fault)
	}
	return word
}
