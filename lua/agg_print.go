package lua

import (
	lua "github.com/yuin/gopher-lua"

	"probescript/lua/internal/output/chart"
)

// tostring(a)
func (*aggregations) toString(a args) int {
	return a.give(lua.LString(chart.Text(a.aggregation().read(), false)))
}

// printUnread prints the aggregations that the script has not read, and warns of the updates that any has left out.
// It prints an empty one only if something was traced.
func (as *aggregations) printUnread(traced bool) {
	printed := false
	for _, g := range as.all {
		if g.wasRead {
			continue
		}
		if contents := g.contents(); traced || len(contents.Rows) > 0 {
			if printed && !as.outputs.json {
				as.outputs.out.Line(nil)
			}
			as.outputs.printAggregation(contents)
			printed = true
		}
	}
	for _, g := range as.all {
		for _, note := range chart.LeftOut(&g.Description, g.EverMissed()) {
			as.outputs.out.Say("%s warning: %s %s", g.place, g.Name, note)
		}
	}
}
