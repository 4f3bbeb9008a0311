package sites

import (
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/target/image"
)

// funcCache holds what has been worked out about one machine function, so that each inlined call in it does not cost
// another pass over the whole.
type funcCache struct {
	// stmts holds the is_stmt rows by line, and indents the smallest column on each line.
	stmts   map[Line][]dwarf.Row
	indents map[Line]int
	owners  map[dwarf.Row]dwarf.DIE
	// declared holds the copies of the functions that are declared on a line, and copies those of one function.
	declared map[declaredTogether]*instanceSet
	copies   map[dwarf.DIE]*instanceSet
	// statements holds the is_stmt rows by owner, and searches counts the runs of isEntryThreaded.
	statements map[dwarf.DIE][]dwarf.Row
	searches   int
	fromMacro  map[dwarf.DIE]bool
	labels     map[int]int
	crossJumps map[int]crossJump
	// loops lists the loops around each instruction, and loopOwners the functions that have a statement in each loop.
	loops      [][]*disasm.Loop
	loopOwners map[*disasm.Loop]map[dwarf.DIE]bool
	// switches holds those of the poll functions of Rust's futures. Finding them settles the headers of loops.
	switches map[dwarf.DIE][]stateSwitch
}

// maxCachedFuncs bounds the functions that have a cache. Past it all caches are dropped, which costs little because a
// query visits one function after another.
const maxCachedFuncs = 64

func (f *Finder) cacheOf(fn *image.Func) *funcCache {
	if x := f.caches[fn]; x != nil {
		return x
	}
	x := &funcCache{
		owners: map[dwarf.Row]dwarf.DIE{}, declared: map[declaredTogether]*instanceSet{}, copies: map[dwarf.DIE]*instanceSet{},
		fromMacro: map[dwarf.DIE]bool{}, labels: map[int]int{}, crossJumps: map[int]crossJump{}, loopOwners: map[*disasm.Loop]map[dwarf.DIE]bool{},
		switches: findStateSwitches(fn),
	}
	if len(f.caches) >= maxCachedFuncs || f.caches == nil {
		f.caches = map[*image.Func]*funcCache{}
	}
	f.caches[fn] = x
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

// stmtsOn returns a function's is_stmt rows for a line, sorted by address.
func (f *Finder) stmtsOn(fn *image.Func, line Line) []dwarf.Row {
	x := f.cacheOf(fn)
	if x.stmts == nil {
		x.stmts, x.indents = map[Line][]dwarf.Row{}, map[Line]int{}
		for _, row := range fn.Rows() {
			if row.IsStmt {
				x.stmts[lineOf(row)] = append(x.stmts[lineOf(row)], row)
			}
		}
	}
	return x.stmts[line]
}

// loopsAround returns the loops that instruction i lies in.
func (x *funcCache) loopsAround(g *disasm.Graph, i int) []*disasm.Loop {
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
