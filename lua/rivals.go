package lua

import (
	"cmp"
	"fmt"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/agg"
	"probescript/lua/internal/offload"
)

// rivals is what the handlers could do that depends on the order of events. One that the kernel can run does none of it.
// Each string is the place of the first handler that could, or "".
type rivals struct {
	replaces, stops, looksAtAll string
	looks                       map[*agg.Map]string
}

// rivals looks at all the handlers, once between two reviews.
func (s *session) rivals() *rivals {
	if s.known == nil {
		s.known = &rivals{looks: map[*agg.Map]string{}}
		reachOf := s.compiler.Survey()
		for _, p := range append(slices.Clip(s.probes), s.placing) {
			if p != nil && inLua(p.handler) && (p == s.placing || s.attached[p.Probe] != nil) {
				s.known.add(p.handler, reachOf(p.handler))
			}
		}
	}
	return s.known
}

func inLua(handler *lua.LFunction) bool { return handler != nil && !handler.IsG }

// add enters a handler, and reports whether it could do what no other could.
func (r *rivals) add(handler *lua.LFunction, reach offload.Reach) (news bool) {
	first := func(earlier string, could bool) string {
		if earlier != "" || !could {
			return earlier
		}
		news = true
		return fmt.Sprintf("%s:%d", handler.Proto.SourceName, handler.Proto.LineDefined)
	}
	r.replaces, r.stops, r.looksAtAll = first(r.replaces, reach.Replaces), first(r.stops, reach.Stops), first(r.looksAtAll, reach.LooksAtAll)
	for _, m := range reach.Looks {
		r.looks[m] = first(r.looks[m], true)
	}
	return news
}

// replaced returns why no handler may run in the kernel, or "".
func (r *rivals) replaced() string {
	if r.replaces == "" {
		return ""
	}
	return r.replaces + ": this handler may call on_event"
}

// shared returns why an aggregation must get its updates in the order of the events, or "".
func (r *rivals) shared(m *agg.Map) string {
	if r.stops != "" {
		return fmt.Sprintf("the handler at %s may call exit or detach, and %s must not count what comes after that", r.stops, m.Name)
	}
	if place := cmp.Or(r.looks[m], r.looksAtAll); place != "" {
		return fmt.Sprintf("the handler at %s may look at %s", place, m.Name)
	}
	return ""
}
