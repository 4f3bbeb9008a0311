package lua

import (
	"github.com/ianlancetaylor/demangle"
	lua "github.com/yuin/gopher-lua"

	"probescript/internal/render"
)

// escape(s)
func escape(a args) int { return a.give(lua.LString(render.Bare(nil, a.word(1)))) }

// texts(e)
func texts(a args) int {
	e, table := object[*event](a, 1, "event"), a.NewTable()
	for i, name := range e.Names() {
		table.RawSetString(name, lua.LString(render.Text(nil, e.Value(i))))
	}
	return a.give(table)
}

// demangle(s)
func demangleName(a args) int {
	const lengthBits = 14 // a short symbol can stand for a name of any length
	return a.give(lua.LString(demangle.Filter(a.word(1), demangle.MaxLength(lengthBits))))
}
