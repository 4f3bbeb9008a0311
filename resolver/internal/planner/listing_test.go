package planner

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"testing"

	"probescript/internal/bound"
	"probescript/resolver/internal/asmtest"
	"probescript/resolver/internal/capture"
	"probescript/resolver/internal/query/spec"
	"probescript/resolver/internal/query/syntax"
	"probescript/resolver/internal/sites"
	"probescript/test/fixture"
)

// row is a row of a table test. Its query is a spec, followed by expressions to capture or by the word uretprobe. Its
// listing (see package asmtest) may end with a line "hits", for events to replay.
type row struct {
	name, query, want, listing string
}

// built is what the planner gave for a row.
type built struct {
	*asmtest.Program
	t       *testing.T
	anchors []sites.Anchor
	sites   []Site
	hits    string
}

// check runs a table. The listings follow the prelude, and show turns a result into the form of want. An error must
// contain what want has after "error: ".
func check(t *testing.T, prelude string, show func(built) string, rows []row) {
	t.Helper()
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			listing, hits, _ := strings.Cut(r.listing, "\thits ")
			b := built{Program: asmtest.Build(t, prelude+"\n"+listing, ""), t: t, hits: hits}
			err := b.build(strings.Fields(r.query))
			if part, wantsError := strings.CutPrefix(r.want, "error: "); err != nil {
				if !wantsError || !strings.Contains(err.Error(), part) {
					t.Errorf("%s: %v; want %q", r.query, err, r.want)
				}
			} else if got := show(b); got != r.want {
				t.Errorf("%s gives %q, want %q", r.query, got, r.want)
			}
		})
	}
}

func (b *built) build(query []string) error {
	s, err := spec.Parse(query[0])
	fixture.Must(b.t, err)
	request := Request{Limits: capture.Limits{MaxString: 16, MaxItems: 16}}
	for _, text := range query[1:] {
		if text == "uretprobe" {
			request.Uretprobe = true
			continue
		}
		item, err := syntax.Parse("v=" + text)
		fixture.Must(b.t, err)
		request.Items = append(request.Items, item)
	}
	b.anchors, err = (&sites.Finder{Image: b.Image, Sources: &sites.Sources{}}).Find(s)
	fixture.Must(b.t, err)
	for _, anchor := range b.anchors {
		var site Site
		switch {
		case s.Kind != spec.Return:
			site, err = Build(anchor, request)
		case anchor.IsInlined() && !IsDevirtualized(anchor, request):
			err = errors.New("the call is inlined")
		default:
			site, err = BuildReturn(anchor, request, nil)
		}
		if err != nil {
			return err
		}
		b.sites = append(b.sites, site)
	}
	return nil
}

// points shows the instructions that can make events.
func points(b built) string {
	var labels []string
	for _, site := range b.sites {
		for _, p := range site.Points {
			if p.Plan.Emit {
				labels = append(labels, b.Label(p.Address))
			}
		}
	}
	slices.Sort(labels)
	return strings.Join(labels, " ")
}

// bounds is points, followed by what the planner says of the tail calls that it could not follow.
func bounds(b built) string {
	text, site := points(b), b.sites[0]
	if site.EndsEarly {
		text += " early"
	}
	if site.MayUnwind {
		text += " unwinds"
	}
	for _, c := range site.Caveats {
		text += map[bound.Bound]string{earlyReturns: " about", unseenReturns: " at least"}[c.Bound]
	}
	return text
}

// results says whether $retval can be read.
func results(b built) (text string) {
	for _, v := range b.sites[0].Vars {
		if v.Name == "retval" && v.Readable {
			text = "readable"
		}
	}
	return cmp.Or(text, "nil")
}
