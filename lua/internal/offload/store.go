package offload

import (
	"cmp"
	"fmt"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/plan"
)

// Store is the tables of a script whose items are kept at the hit, in a plan.Store. Until that is recalled the tables
// themselves stay empty, so no Lua that can reach one may run.
type Store struct {
	// Plan is for the handlers that share it. Its Restore is the caller's to set.
	Plan plan.Store

	// numbered are the tables that any handler has tried to use, and lent those that are in the store.
	numbered, lent []*lua.LTable
	// barred has the reason why a table cannot be lent. closed is the reason for all that are not lent yet, or "".
	barred map[*lua.LTable]string
	closed string
}

// Outsider is a function that will run in Lua during the trace.
type Outsider struct {
	Function *lua.LFunction
	// Role is "handler" or "timer".
	Role string
}

// objection says why a table that the function can reach must stay in Lua.
func (o Outsider) objection() string {
	if o.Function.IsG {
		return fmt.Sprintf("a %s that is not written in Lua may use it", o.Role)
	}
	return fmt.Sprintf("the %s at %s:%d runs there, and may use it", o.Role, o.Function.Proto.SourceName, o.Function.Proto.LineDefined)
}

// NoStore returns a store that takes no tables, for this reason.
func NoStore(why string) *Store { return &Store{closed: why} }

// number returns the number of a table in the store's keys, or why it cannot be there.
func (s *Store) number(table *lua.LTable) (index int, why string) {
	if why := cmp.Or(s.barred[table], s.closed); why != "" && !slices.Contains(s.lent, table) {
		return 0, why
	}
	if !slices.Contains(s.numbered, table) {
		s.numbered = append(s.numbered, table)
	}
	return slices.Index(s.numbered, table), ""
}

// IsEmpty reports whether no table is lent.
func (s *Store) IsEmpty() bool { return len(s.lent) == 0 }

// Lend compiles the first handlers of a trace, and lends the tables that they use to a new store. A table is lent only if
// every handler that can reach it runs wholly at the hit, and no outsider can reach it.
func (c *Compiler) Lend(jobs []Job, outsiders []Outsider) ([]Result, *Store) {
	s, reached := &Store{barred: map[*lua.LTable]string{}}, c.tablesReached()
	results := make([]Result, len(jobs))
	for i, job := range jobs {
		results[i] = c.compile(job, s)
	}
	for {
		var used []*lua.LTable
		inLua := slices.Clone(outsiders)
		for i, r := range results {
			if r.Obstacle != "" {
				inLua = append(inLua, Outsider{jobs[i].Handler, "handler"})
			}
			for _, table := range r.tables {
				if !slices.Contains(used, table) {
					used = append(used, table)
				}
			}
		}
		before := len(s.barred)
		for _, o := range inLua {
			for _, table := range reached(o.Function, used) {
				s.barred[table] = cmp.Or(s.barred[table], o.objection())
			}
		}
		if len(s.barred) == before {
			s.lent, s.closed = used, "it was not used when the trace began"
			break
		}
		for i, r := range results {
			if slices.ContainsFunc(r.tables, func(table *lua.LTable) bool { return s.barred[table] != "" }) {
				results[i] = c.compile(jobs[i], s)
			}
		}
	}
	s.Plan.ByThread = !slices.ContainsFunc(results, func(r Result) bool { return r.otherKeys })
	s.Plan.Ordered = slices.ContainsFunc(results, func(r Result) bool { return r.ordered })
	for i, job := range jobs {
		results[i].Shares = len(reached(job.Handler, s.lent)) > 0
	}
	return results, s
}

// Compile compiles as much of some handlers as it can, with the tables that are already in a store. It reports false if one of
// them can reach such a table and cannot share the store, which must then be recalled.
func (c *Compiler) Compile(jobs []Job, s *Store) (results []Result, ok bool) {
	reached := c.tablesReached()
	for _, job := range jobs {
		r := c.compile(job, s)
		r.Shares = len(reached(job.Handler, s.lent)) > 0
		if r.Shares && (r.Obstacle != "" || r.otherKeys && s.Plan.ByThread || r.ordered && !s.Plan.Ordered) {
			return nil, false
		}
		results = append(results, r)
	}
	return results, true
}

// tablesReached returns a function that gives those of some tables that a function can reach. No Lua may run between its calls.
func (c *Compiler) tablesReached() func(*lua.LFunction, []*lua.LTable) []*lua.LTable {
	known := map[*lua.LFunction]Reach{}
	return func(fn *lua.LFunction, among []*lua.LTable) []*lua.LTable {
		if len(among) == 0 {
			return nil
		}
		reach, ok := known[fn]
		if !ok {
			reach = c.Survey()(fn)
			known[fn] = reach
		}
		return slices.DeleteFunc(slices.Clone(among), func(table *lua.LTable) bool {
			return !reach.ReadsAll && !slices.Contains(reach.tables, table)
		})
	}
}
