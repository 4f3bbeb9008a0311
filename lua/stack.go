package lua

import (
	"maps"
	"weak"

	"probescript/internal/value"

	lua "github.com/yuin/gopher-lua"
)

// stackTables makes equal stacks one table, for as long as the script holds that. The zero value is ready.
type stackTables struct {
	tables map[value.StackID]weak.Pointer[lua.LTable]
	// sweepAt is the size at which the entries of collected tables are next removed.
	sweepAt int
}

// stackTable returns the one table of a value whose Stack is set.
func (s *session) stackTable(v value.Value) *lua.LTable {
	const firstSweep = 1024
	known := &s.stacks
	if table := known.tables[*v.Stack].Value(); table != nil {
		return table
	}
	if known.tables == nil {
		known.tables = map[value.StackID]weak.Pointer[lua.LTable]{}
	}
	if len(known.tables) >= known.sweepAt {
		maps.DeleteFunc(known.tables, func(_ value.StackID, table weak.Pointer[lua.LTable]) bool { return table.Value() == nil })
		known.sweepAt = firstSweep + 2*len(known.tables)
	}
	table := s.tracedTable(&origin{Value: v})
	known.tables[*v.Stack] = weak.Make(table)
	return table
}
