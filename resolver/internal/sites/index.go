package sites

import (
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/target/image"
)

// index holds what has been worked out about one function, so that each of its inlined calls costs no pass over all of it.
type index struct {
	// markers are the rows that begin a statement, by line, and indents the least column of those.
	markers map[Line][]dwarf.Row
	indents map[Line]int
	owners  map[dwarf.Row]dwarf.DIE
	// declared holds the copies of the functions that are declared on a line, and copies those of one function.
	declared map[declaredTogether]*copySet
	copies   map[dwarf.DIE]*copySet
	// statements are the markers by their owner, and searches counts the uses of isBypassed.
	statements map[dwarf.DIE][]dwarf.Row
	searches   int
	fromMacro  map[dwarf.DIE]bool
	labels     map[int]int
	merges     map[int]merge
	// loops holds those that each instruction lies in, and marks the functions that have a statement in a loop.
	loops [][]*disasm.Loop
	marks map[*disasm.Loop]map[dwarf.DIE]bool
}

func (f *Finder) indexOf(fn *image.Func) *index {
	if x := f.indexes[fn]; x != nil {
		return x
	}
	x := &index{
		owners: map[dwarf.Row]dwarf.DIE{}, declared: map[declaredTogether]*copySet{}, copies: map[dwarf.DIE]*copySet{},
		fromMacro: map[dwarf.DIE]bool{}, labels: map[int]int{}, merges: map[int]merge{}, marks: map[*disasm.Loop]map[dwarf.DIE]bool{},
	}
	const most = 64 // the copies of a query come function by function
	if len(f.indexes) >= most || f.indexes == nil {
		f.indexes = map[*image.Func]*index{}
	}
	f.indexes[fn] = x
	return x
}

// memo returns a map's value for a key, which it computes on first use.
func memo[K comparable, V any](known map[K]V, key K, compute func() V) V {
	value, ok := known[key]
	if !ok {
		value = compute()
		known[key] = value
	}
	return value
}

// markersOn returns the rows of a function that begin a statement on a line, by address.
func (f *Finder) markersOn(fn *image.Func, line Line) []dwarf.Row {
	x := f.indexOf(fn)
	if x.markers == nil {
		x.markers, x.indents = map[Line][]dwarf.Row{}, map[Line]int{}
		for _, row := range fn.Rows() {
			if row.IsStmt {
				x.markers[lineOf(row)] = append(x.markers[lineOf(row)], row)
			}
		}
	}
	return x.markers[line]
}

// loopsAround returns the loops that instruction i lies in.
func (x *index) loopsAround(g *disasm.Graph, i int) []*disasm.Loop {
	if x.loops == nil {
		x.loops = make([][]*disasm.Loop, len(g.Insts))
		for _, loop := range g.Loops() {
			for _, inside := range loop.Body {
				x.loops[inside] = append(x.loops[inside], &loop)
			}
		}
	}
	return x.loops[i]
}
