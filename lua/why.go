package lua

import (
	"slices"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/value"
)

// whyAbsent says why a captured value is missing or cut short:
// why(e, name), why(e.req, name), why(e.list, index)
func whyAbsent(a args) int {
	a.atMost(2)
	var found value.Value
	if e, ok := held[*event](a.Get(1)); ok {
		name := string(typed[lua.LString](a, 2, "name"))
		if i := slices.Index(e.Names(), name); i >= 0 {
			found = e.Compact(i)
		} else if !slices.Contains(eventFields, name) {
			a.refuse(2, "the event has no value %q; it has %q", name, e.Names())
		}
	} else if from := originOf(a.Get(1)); from != nil {
		if !a.given(2) {
			a.expected(2, "name or index")
		}
		found, ok = part(from.Expanded(), a.Get(2))
		if !ok {
			if from.Why.Code == "" && from.Kind == value.KindMap {
				return a.give(lua.LString(value.CodeAbsent), lua.LString("the map has no such key"))
			}
			if from.Why.Code == "" {
				a.refuse(2, "the value has no part %s", keyText(a.LState, a.Get(2)))
			}
			found = from.Value // the part may be among those that were cut
		}
	} else {
		a.expected(1, "event, or struct, list or map from one,")
	}
	if found.Why.Code == "" {
		return 0
	}
	return a.give(lua.LString(found.Why.Code), lua.LString(found.Why.Sentence))
}
