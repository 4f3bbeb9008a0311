package lua

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/bound"
	"probescript/internal/value"
)

// why(a, key...), why(p), why(e), and those of whyValue
func (s *session) why(a args) int {
	var b bound.Bound
	if g, ok := held[*aggregation](a.Get(1)); ok {
		keys := s.aggKeys(a, 2)
		s.audit.bound(g)
		b = g.Why(keys)
	} else if p, ok := held[*probe](a.Get(1)); ok {
		a.atMost(1)
		s.audit.pollOne(p)
		b = p.short.weakest()
	} else if e, ok := held[*event](a.Get(1)); ok && a.GetTop() == 1 {
		p := s.owners[e.Probe()]
		s.audit.pollOne(p)
		b = e.Site().Bound.Join(p.short.everywhere())
	} else {
		return whyValue(a)
	}
	if b.Kind == bound.Exact {
		return 0
	}
	return a.give(lua.LString(b.Kind.String()), lua.LString(b.Why))
}

// why(e, name), why(e.req, name), why(e.list, index)
func whyValue(a args) int {
	a.atMost(2)
	var found value.Value
	if e, ok := held[*event](a.Get(1)); ok {
		name := string(typed[lua.LString](a, 2, "name"))
		if i := slices.Index(e.Names(), name); i >= 0 {
			found = e.Value(i)
		} else if !slices.Contains(eventFields, name) {
			a.refuse(2, "the event has no value %q; it has %q", name, e.Names())
		}
	} else if from := originOf(a.Get(1)); from != nil {
		if !a.given(2) {
			a.expected(2, "name or index")
		}
		if found, ok = part(from.Value, a.Get(2)); !ok {
			if from.Why.Code == "" {
				a.refuse(2, "the value has no part %s", keyText(a.LState, a.Get(2)))
			}
			found = from.Value // the part may be among those that were cut
		}
	} else {
		a.expected(1, "event, or struct or list from one,")
	}
	if found.Why.Code == "" {
		return 0
	}
	return a.give(lua.LString(found.Why.Code), lua.LString(found.Why.Sentence))
}
