package sites

import (
	"slices"
	"strings"
	"testing"

	"probescript/internal/bound"
	"probescript/resolver/internal/asmtest"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/query/spec"
	"probescript/test/fixture"
)

// row is a row of a table test: a spec, a listing (see package asmtest), and what should be found there.
type row struct {
	name, spec, want, listing string
}

// found is what Find gave for a row.
type found struct {
	*asmtest.Program
	anchors []Anchor
	unseen  []Unseen
}

// check runs a table. The listings follow the prelude, and show turns a result into the form of want. What follows a
// line "source" in a listing is the text of t.c. An error must contain what want has after "error: ".
func check(t *testing.T, prelude string, show func(found) string, rows []row) {
	t.Helper()
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			listing, source, _ := strings.Cut(r.listing, "source\n")
			p := asmtest.Build(t, prelude+"\n"+listing, source)
			s, err := spec.Parse(r.spec)
			fixture.Must(t, err)
			f := &Finder{Image: p.Image, Sources: &Sources{}}
			anchors, err := f.Find(s)
			if part, wantsError := strings.CutPrefix(r.want, "error: "); err != nil {
				if !wantsError || !strings.Contains(err.Error(), part) {
					t.Errorf("%s: %v; want %q", r.spec, err, r.want)
				}
			} else if got := show(found{p, anchors, f.Unseen}); got != r.want {
				t.Errorf("%s gives %q, want %q", r.spec, got, r.want)
			}
		})
	}
}

// each joins the descriptions of the anchors.
func (f found) each(describe func(Anchor) string) string {
	var all []string
	for _, a := range f.anchors {
		all = append(all, describe(a))
	}
	return strings.Join(all, ", ")
}

// labels shows where events are made. "B unless from C" is an anchor at B whose hits do not count after the edge that
// leaves C.
func labels(f found) string {
	return f.each(func(a Anchor) string {
		g, _ := a.Fn.Graph()
		sources := func(prefix string, edges []disasm.Edge) string {
			var from []string
			for _, e := range edges {
				from = append(from, f.Label(g.Insts[e.From].At))
			}
			if from == nil {
				return ""
			}
			slices.Sort(from)
			return prefix + strings.Join(from, " ")
		}
		return f.Label(a.At) + sources(" unless from ", a.Start.Skip)
	})
}

var boundNames = map[bound.Bound]string{
	inlinedCall: "inlined", movedLine: "moved", sharedCode: "shared", noTrace: "vanished", tailRecursion: "recursion", NoDWARF: "no DWARF",
}

// bounds shows the kinds of caveat that the anchors have, and the functions that are unseen.
func bounds(f found) string {
	text := f.each(func(a Anchor) string {
		var names []string
		for _, c := range a.Caveats {
			names = append(names, boundNames[c.Bound])
		}
		if names == nil {
			return "exact"
		}
		return strings.Join(slices.Compact(names), " ")
	})
	for _, u := range f.unseen {
		text += "; " + u.Func + " unseen"
	}
	return text
}

// flagging is labels, followed by "!" if the detail of some caveat contains a phrase.
func flagging(phrase string) func(found) string {
	return func(f found) string {
		for _, a := range f.anchors {
			if slices.ContainsFunc(a.Caveats, func(c Caveat) bool { return strings.Contains(c.Detail, phrase) }) {
				return labels(f) + "!"
			}
		}
		return labels(f)
	}
}
