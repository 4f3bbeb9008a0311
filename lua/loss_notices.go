package lua

import (
	"fmt"
	"slices"

	"probescript/internal/render"
	"probescript/internal/value"
)

// noticesSent records what one stream of events has been told of a probe's losses and caveats.
type noticesSent struct {
	lost    uint64
	caveats map[caveat]bool
}

// notice reports a loss or a caveat, as a line of text and as the members of an object.
type notice struct {
	kind, text string
	members    []value.Member
}

// take returns the notices that the stream has not had yet, of the probe's losses and of the given caveats, and records
// them as sent.
func (n *noticesSent) take(p *probe, caveats []caveat) (list []notice) {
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
	if more := p.accuracy.lost - n.lost; more > 0 {
		n.lost = p.accuracy.lost
		list = append(list, notice{"lost", fmt.Sprintf("lost %s of %s", plural(more, "event"), p.Name), []value.Member{
			name, member("lost", unsigned(more)),
		}})
	}
	return list
}

// noteLosses puts a probe's new losses and caveats among its events: in the timeline, and in the output if they are printed.
func (o *outputs) noteLosses(p *probe) {
	if o.timeline != nil {
		for _, n := range p.inTimeline.take(p, slices.Concat(p.ownCaveats(), p.siteCaveats())) {
			o.timeline.Note(n.kind, n.members)
		}
	}
	if p.handler != nil && !p.reportsLosses {
		return
	}
	// The caveats of sites are left out: they hold from the start, and most optimized code has some.
	for _, n := range p.inOutput.take(p, p.ownCaveats()) {
		if o.json {
			o.out.Line(render.JSON(nil, record(append([]value.Member{member("type", text(n.kind))}, n.members...)...)))
		} else {
			o.out.Line([]byte("[" + render.Escape(n.text) + "]"))
		}
	}
}
