package lua

import (
	"fmt"
	"slices"

	"probescript/internal/render"
	"probescript/internal/value"
)

// notified is what one stream of events has been told of a probe's shortfall.
type notified struct {
	lost    uint64
	caveats map[caveat]bool
}

// notice is news of a shortfall, as a line of text and as the members of an object.
type notice struct {
	kind, text string
	members    []value.Member
}

// news returns what the stream has yet to be told, of the probe's losses and of some of its caveats.
func (n *notified) news(p *probe, caveats []caveat) (list []notice) {
	name := member("probe", text(p.Name))
	for _, c := range caveats {
		if n.caveats == nil {
			n.caveats = map[caveat]bool{}
		}
		if !n.caveats[c] {
			n.caveats[c] = true
			list = append(list, notice{"bound", fmt.Sprintf("%s: %s: %s", c.Kind, c.subject, c.Why), []value.Member{
				name, member("of", text(c.subject)), member("bound", text(c.Kind.String())), member("why", text(c.Why)),
			}})
		}
	}
	if more := p.short.lost - n.lost; more > 0 {
		n.lost = p.short.lost
		list = append(list, notice{"lost", fmt.Sprintf("lost %s of %s", plural(more, "event"), p.Name), []value.Member{
			name, member("lost", unsigned(more)),
		}})
	}
	return list
}

// notify puts the news of a probe's shortfall among its events: in the timeline, and in the output if they are printed.
func (s *session) notify(p *probe) {
	if s.timeline != nil {
		for _, n := range p.inTimeline.news(p, slices.Concat(p.ownCaveats(), p.siteCaveats())) {
			s.timeline.Note(n.kind, n.members)
		}
	}
	if p.handler != nil && !p.reports {
		return
	}
	// The bounds of sites are no news: they hold from the start, for most optimized code.
	for _, n := range p.inOutput.news(p, p.ownCaveats()) {
		if s.config.JSON {
			s.out.Line(render.JSON(nil, record(append([]value.Member{member("type", text(n.kind))}, n.members...)...)))
		} else {
			s.out.Line([]byte("[" + render.Escape(n.text) + "]"))
		}
	}
}

// p:report()
func probeReport(a args) int {
	p := object[*probe](a, 1, "probe")
	p.reports = true
	return a.give(&p.self)
}
