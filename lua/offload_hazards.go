package lua

import (
	"cmp"
	"fmt"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/agg"
	"probescript/lua/internal/offload"
)

// orderHazards lists what the handlers could do that depends on the order of events. The kernel runs ahead of Lua, so
// such a handler would see updates from hits that came after its own event. A handler that can be offloaded has no hazard.
//
// Each string is the file and line of the first handler that could do the thing, or "".
type orderHazards struct {
	replacesHandler, stops, readsAll string
	reads                            map[*agg.Map]string
}

func isLuaFunction(handler *lua.LFunction) bool { return handler != nil && !handler.IsG }

// add enters the hazards of a handler, and reports whether any of them is new.
func (h *orderHazards) add(handler *lua.LFunction, reach offload.Reach) (grew bool) {
	first := func(earlier string, could bool) string {
		if earlier != "" || !could {
			return earlier
		}
		grew = true
		return fmt.Sprintf("%s:%d", handler.Proto.SourceName, handler.Proto.LineDefined)
	}
	h.replacesHandler = first(h.replacesHandler, reach.Replaces)
	h.stops = first(h.stops, reach.Stops)
	h.readsAll = first(h.readsAll, reach.ReadsAll)
	for _, m := range reach.Reads {
		h.reads[m] = first(h.reads[m], true)
	}
	return grew
}

// forAllHandlers returns why no handler may run in the kernel, or "".
func (h *orderHazards) forAllHandlers() string {
	if h.replacesHandler == "" {
		return ""
	}
	return h.replacesHandler + ": this handler may call on_event"
}

// forAggregation returns why an aggregation must get its updates in the order of the events, or "".
func (h *orderHazards) forAggregation(m *agg.Map) string {
	if h.stops != "" {
		return fmt.Sprintf("the handler at %s may call exit or detach, and %s must not count what comes after that", h.stops, m.Name)
	}
	if place := cmp.Or(h.reads[m], h.readsAll); place != "" {
		return fmt.Sprintf("the handler at %s may look at %s", place, m.Name)
	}
	return ""
}
