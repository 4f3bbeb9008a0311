package lua

import (
	"os"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/agg"
	"probescript/internal/render"
	"probescript/lua/internal/output/chart"
)

func aggToString(a args) int { return a.give(lua.LString(chart.Text(a.aggregation().read(), false))) }

func (s *session) printAggregation(contents *agg.Snapshot) {
	if s.config.JSON {
		s.out.Line(render.JSON(nil, chart.Object(contents)))
		return
	}
	colour := s.config.printsToTerminal() && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	s.out.Line([]byte(chart.Text(contents, colour)))
}

// printUnseen prints the aggregations that the script has not looked at, and warns of updates that any has missed.
// Where no trace began, an empty one says nothing.
func (s *session) printUnseen() {
	printed := false
	for _, g := range s.aggs.all {
		if g.seen {
			continue
		}
		if contents := g.contents(); s.announced || len(contents.Rows) > 0 {
			if printed && !s.config.JSON {
				s.out.Line(nil)
			}
			s.printAggregation(contents)
			printed = true
		}
	}
	for _, g := range s.aggs.all {
		for _, note := range chart.LeftOut(&g.Description, g.EverMissed()) {
			s.out.Say("%s warning: %s %s", g.place, g.Name, note)
		}
	}
}
