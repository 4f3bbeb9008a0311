package offload

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/plan"
	"probescript/lua/internal/vm"
)

// The tags of a table's items in the store. An integer key has one too.
const (
	tagNil = iota
	tagFalse
	tagTrue
	tagSigned
	// tagLarge is an integer from 2^63 up.
	tagLarge
)

// tableShift places the number of a table in the first word of a key, above the tag of an integer or the length of a string.
const tableShift = 8

// named is a table that a variable holds.
type named struct {
	name string
	// onlyIndexed says that no code can tell the order of its keys, which the store loses if one is deleted.
	onlyIndexed bool
}

// stored is an item that the steps have read from the store. The path forks for its type only once it is used.
type stored struct{ tag, word plan.Var }

// item is a key of the store that a path has read or written, with its value.
type item struct {
	table *lua.LTable
	key   []plan.Expr
	value symbol
}

// noteTable notes the variable through which a handler has reached a value, if that is a table. It returns the value.
func (p *path) noteTable(v known, variable named) known {
	if table, ok := v.LValue.(*lua.LTable); ok {
		p.names[table] = variable
	}
	return v
}

// hold takes the store, once, and returns the time of the hit among its holders.
func (p *path) hold() plan.Var {
	if p.held == nil {
		var time plan.Expr = plan.Const(0)
		if p.timesInStore {
			time = plan.Now{}
		}
		p.held = step(p, &plan.Hold{Time: time, Into: p.reserve(1)})
		p.at = &p.held.Then
	}
	return p.held.Into
}

// time is e.time. A hit that uses tables must not be earlier than one whose items it finds.
func (p *path) time() number {
	var now plan.Expr = plan.Now{}
	if p.timed = true; p.timesInStore {
		now = p.hold()
	}
	return number{p.let(plan.Combine(plan.Sub, now, plan.Const(p.Began))), intervalOf(0, 1<<62-1)}
}

// lend returns the number of a table in the store, or refuses it.
func (p *path) lend(table *lua.LTable) int {
	variable := p.names[table]
	switch {
	case table.Metatable != lua.LNil:
		p.refuse("the table %s has a metatable", variable.name)
	case !isEmpty(table):
		p.refuse("the table %s is not empty when the trace begins", variable.name)
	case !p.whole:
		p.send(false)
	}
	index, why := p.store.number(table)
	if why != "" {
		p.refuse("the table %s must stay in Lua: %s", variable.name, why)
	}
	if !slices.Contains(p.tables, table) {
		p.tables = append(p.tables, table)
	}
	p.ordered = p.ordered || !variable.onlyIndexed
	return index
}

func isEmpty(table *lua.LTable) bool {
	for range vm.Pairs(table) {
		return false
	}
	return true
}

// tableKey returns the store's key for a table's, which has been read and is not nil.
func (p *path) tableKey(table int, v symbol) []plan.Expr {
	head := func(low plan.Expr) plan.Expr { return plan.Combine(plan.Or, plan.Const(table<<tableShift), low) }
	if kind(v) == lua.LTNumber {
		n := p.integer(v)
		p.otherKeys = p.otherKeys || n.expr != plan.Expr(plan.FactTID)
		return []plan.Expr{head(tagOf(n)), n.expr}
	}
	if kind(v) != lua.LTString {
		p.refuse("a table's key is neither an integer nor a string")
	}
	t := asText(v)
	if len(t.words) >= plan.LongKey {
		p.refuse("a table's key is longer than %d bytes", maxText)
	}
	p.complete(t)
	if t.length == nil { // a thread's name, whose bytes are 0 only after its end
		t.length = plan.Const(0)
		for i := range 8*len(t.words) - 1 {
			t.length = plan.Combine(plan.Add, t.length, plan.Combine(plan.Ne, plan.Bits(t.words[i/8], i%8*8, 8, false), plan.Const(0)))
		}
		t.length = p.let(t.length)
	}
	p.otherKeys = true
	padding := slices.Repeat([]plan.Expr{plan.Const(0)}, plan.LongKey-1-len(t.words))
	return slices.Concat([]plan.Expr{head(t.length)}, t.words, padding)
}

func tagOf(n number) plan.Expr {
	if n.within(signed) {
		return plan.Const(tagSigned)
	}
	return plan.If(plan.Combine(plan.LtS, n.expr, plan.Const(0)), plan.Const(tagLarge), plan.Const(tagSigned))
}

// findWritten returns the item that the path has written under a key, or nil. It forks where two keys may be equal.
func (p *path) findWritten(table *lua.LTable, key []plan.Expr) *item {
	for _, it := range p.written {
		if it.table != table || len(it.key) != len(key) {
			continue
		}
		var differs plan.Expr = plan.Const(0)
		for i := range key {
			if key[i] != it.key[i] {
				differs = plan.Combine(plan.Or, differs, plan.Combine(plan.Xor, key[i], it.key[i]))
			}
		}
		if !p.test(differs) {
			return it
		}
	}
	return nil
}

// getItem is table[k].
func (p *path) getItem(table *lua.LTable, k symbol) symbol {
	index := p.lend(table)
	if k = p.plain(k); kind(k) == lua.LTNil {
		return none
	}
	key := p.tableKey(index, k)
	if it := p.findWritten(table, key); it != nil {
		return it.value
	}
	if i := slices.IndexFunc(p.gotten, func(it item) bool { return slices.Equal(it.key, key) }); i >= 0 {
		return p.gotten[i].value
	}
	p.hold()
	s := step(p, &plan.Get{Key: key, Into: p.reserve(2)})
	value := stored{s.Into, s.Into + 1}
	p.at, p.gotten = &s.Then, append(p.gotten, item{table, key, value})
	return value
}

// setItem is object[k] = v. The store gets the item once the handler has ended.
func (p *path) setItem(object, k, v symbol) {
	o, _ := object.(known)
	table, isTable := o.LValue.(*lua.LTable)
	if !isTable {
		p.refuse("it assigns in a table")
	}
	index := p.lend(table)
	if k = p.plain(k); kind(k) == lua.LTNil {
		p.fail()
	}
	_, isConstant := v.(known)
	value := p.read(v)
	switch variable := p.names[table]; kind(value) {
	case lua.LTNil:
		if !variable.onlyIndexed && isConstant {
			p.refuse("it deletes from the table %s, and the script does more with that than index it", variable.name)
		} else if !variable.onlyIndexed {
			p.send(true)
		}
	case lua.LTBool:
	case lua.LTNumber:
		p.requireNoSignedZero(value)
	default:
		p.refuse("it puts something other than an integer or a boolean in the table %s", variable.name)
	}
	if kind(k) == lua.LTNumber {
		p.requireNoSignedZero(k)
	}
	key := p.tableKey(index, k)
	p.hold()
	if it := p.findWritten(table, key); it != nil {
		it.value = value
	} else if len(p.written) == plan.MaxPuts {
		p.refuse("it assigns to more than %d items of tables", plan.MaxPuts)
	} else {
		p.written = append(p.written, &item{table, key, value})
	}
}

// requireNoSignedZero sends the hit if a number could be -0, which a table would keep apart from 0.
func (p *path) requireNoSignedZero(v symbol) {
	if n := p.integer(v); p.signedZero {
		p.require(plan.Not(isEqual(n, constant(new(big.Int)))))
	}
}

// puts returns what the path has written, in the order of its first writes.
func (p *path) puts() (all []plan.Put) {
	for _, it := range p.written {
		put := plan.Put{Key: it.key}
		switch {
		case kind(it.value) == lua.LTNumber:
			n := p.integer(it.value)
			put.Tag, put.Word = tagOf(n), n.expr
		case it.value == symbol(known{lua.LTrue}):
			put.Tag, put.Word = plan.Const(tagTrue), plan.Const(0)
		case it.value == symbol(known{lua.LFalse}):
			put.Tag, put.Word = plan.Const(tagFalse), plan.Const(0)
		}
		all = append(all, put)
	}
	return all
}

// isStoredTrue reports whether an item is neither nil nor false.
func (p *path) isStoredTrue(s stored) bool {
	return p.test(plan.Combine(plan.LtU, plan.Const(tagFalse), s.tag))
}

// readStored turns an item into its value.
func (p *path) readStored(s stored) symbol {
	is := func(tag plan.Const) bool { return p.test(plan.Combine(plan.Eq, s.tag, tag)) }
	switch isTrue := p.isStoredTrue(s); {
	case !isTrue && is(tagNil):
		return none
	case !isTrue:
		return known{lua.LFalse}
	case is(tagSigned):
		return number{s.word, signed}
	case is(tagLarge):
		return number{s.word, interval{new(big.Int).SetUint64(math.MaxInt64 + 1), unsigned.high}}
	}
	return known{lua.LTrue}
}

// decodeEntry returns the number of an entry's table, its key and its value.
func decodeEntry(e plan.Entry) (table int, key, value lua.LValue) {
	table, low := int(e.Key[0]>>tableShift), e.Key[0]&(1<<tableShift-1)
	if len(e.Key) == plan.ShortKey {
		return table, decodeItem(plan.Item{Tag: low, Word: e.Key[1]}), decodeItem(e.Item)
	}
	var text []byte
	for _, word := range e.Key[1:] {
		text = binary.LittleEndian.AppendUint64(text, word)
	}
	return table, lua.LString(text[:low]), decodeItem(e.Item)
}

func decodeItem(it plan.Item) lua.LValue {
	switch it.Tag {
	case tagSigned:
		return vm.Int(int64(it.Word))
	case tagLarge:
		return vm.Uint(it.Word)
	}
	return lua.LBool(it.Tag == tagTrue)
}
