package lua

import (
	"maps"
	"weak"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/value"
)

// stackTables makes equal stacks one table, for as long as the script holds that. The zero value is ready.
type stackTables struct {
	tables map[value.StackID]weak.Pointer[lua.LTable]
	// sweepAt is the size at which the entries of collected tables are next removed.
	sweepAt int
	// frames are the tables that stacks share.
	frames map[*value.Value]*lua.LTable
}

// maxFrameTables bounds stackTables.frames, which then starts afresh.
const maxFrameTables = 1 << 15

// stackTable makes the table of a stack.
func (c *converter) stackTable(stack value.Value) *lua.LTable {
	st, table := &c.stacks, c.L.CreateTable(value.Depth(stack), 0)
	for frame := range value.Frames(stack) {
		shared := st.frames[frame]
		if shared == nil {
			if st.frames == nil || len(st.frames) == maxFrameTables {
				st.frames = map[*value.Value]*lua.LTable{}
			}
			shared = c.table(&origin{Value: *frame})
			st.frames[frame] = shared
		}
		table.Append(shared)
	}
	return c.withOrigin(table, &origin{Value: stack})
}

// table returns the one table of a stack. It calls create if the script holds none.
func (st *stackTables) table(id value.StackID, create func() *lua.LTable) *lua.LTable {
	const firstSweep = 1024
	if table := st.tables[id].Value(); table != nil {
		return table
	}
	if st.tables == nil {
		st.tables = map[value.StackID]weak.Pointer[lua.LTable]{}
	}
	if len(st.tables) >= st.sweepAt {
		maps.DeleteFunc(st.tables, func(_ value.StackID, table weak.Pointer[lua.LTable]) bool { return table.Value() == nil })
		st.sweepAt = firstSweep + 2*len(st.tables)
	}
	table := create()
	st.tables[id] = weak.Make(table)
	return table
}
