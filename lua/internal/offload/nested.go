package offload

import (
	lua "github.com/yuin/gopher-lua"

	"probescript/internal/plan"
)

// A handler may put an empty table in one that is in the store, as in heaps[e.pid] = {}. The new table gets a number of its
// own, and its items are entries like any other. They stay if it is dropped, until the store is full and Lua takes over.

// firstNested is the number of the first such table, which no table of the script has.
const firstNested = 1 << 32

// nestedCount is the key under which the store counts them. No table's key has its tag.
var nestedCount = [plan.ShortKey]uint64{tagNil, 0}

// newTable is the value of {}. It can be used once it has been put in a table, which sets its item.
type newTable struct{ item *stored }

// numbered returns the item for a table that the handler has made.
func (p *path) numbered(t *newTable) stored {
	if t.item == nil {
		key := []plan.Expr{plan.Const(nestedCount[0]), plan.Const(nestedCount[1])}
		made := p.get(counts, key).(stored).word
		p.set(storeTable{lent: counts}, key, stored{plan.Const(tagSigned), p.let(plan.Plus(made, 1))})
		t.item = &stored{plan.Const(tagTable), p.let(plan.Plus(made, firstNested))}
		p.otherKeys, p.ordered = true, true
	}
	return *t.item
}

// counts stands for the table of nestedCount, whose key can equal no other.
var counts = new(lua.LTable)

// itemOf returns the item of a table that the handler has made, and any other value as it is.
func (p *path) itemOf(v symbol) symbol {
	t, ok := v.(*newTable)
	if !ok {
		return v
	}
	if t.item == nil {
		p.refuse("it makes a table")
	}
	return *t.item
}

// tableOf returns the table that a handler indexes, if that can be one of the store.
func (p *path) tableOf(object symbol) (storeTable, bool) {
	switch o := p.itemOf(object).(type) {
	case known:
		if table, ok := o.LValue.(*lua.LTable); ok {
			return p.lend(table), true
		}
		if p.held != nil && !lua.LVAsBool(o.LValue) { // an item that the path has deleted
			p.fail()
		}
	case stored:
		p.require(plan.Combine(plan.Eq, o.tag, plan.Const(tagTable)))
		return storeTable{named: named{name: "that another holds"}, number: o.word}, true
	}
	return storeTable{}, false
}
