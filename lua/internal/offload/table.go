package offload

import (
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
	// tagStack is the number of a stack, and tagTable that of a table which a handler has made.
	tagStack
	tagTable
)

// tableShift places the number of a table in the first word of a key, above the tag of an integer or the length of a string.
const tableShift = 8

// named is a table that a variable holds.
type named struct {
	name string
	// onlyIndexed says that no code can tell the order of its keys, or its length.
	onlyIndexed bool
}

// stored is an item of the store. The path forks for its type only once it is used.
type stored struct{ tag, word plan.Expr }

// compound is a stored that has been read, and is a stack or a table.
type compound struct{ stored }

func isCompound(v symbol) bool {
	_, ok := v.(compound)
	return ok
}

// storeTable is a table whose items are in the store.
type storeTable struct {
	named
	number plan.Expr
	// lent is nil for one that a handler has made.
	lent *lua.LTable
}

// item is a key of the store that a path has read or written, with its value.
type item struct {
	lent  *lua.LTable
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

// hold takes the store, once, and returns the time of the hit among its holders. What may sleep or take long is done before.
func (p *path) hold() plan.Var {
	if p.held == nil {
		for _, c := range p.beforeHold.captures {
			p.attempt(c)
		}
		if shape := p.beforeHold.stack; shape != nil {
			p.takeStack(shape)
		}
		var time plan.Expr = plan.Const(0)
		if p.timesInStore {
			time = plan.Now{}
		}
		p.held = step(p, &plan.Hold{Time: time, Into: p.reserve(1)})
		p.at, p.testsBeforeHold = &p.held.Then, p.made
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

// lend puts a table of the script in the store, or refuses it.
func (p *path) lend(table *lua.LTable) storeTable {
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
	return storeTable{variable, plan.Const(index), table}
}

func isEmpty(table *lua.LTable) bool {
	for range vm.Pairs(table) {
		return false
	}
	return true
}

// tableKey returns the store's key for a table's, which has been read and is not nil.
func (p *path) tableKey(table storeTable, v symbol) []plan.Expr {
	head := func(low plan.Expr) plan.Expr { return keyHead(table.number, low) }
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

func keyHead(table, low plan.Expr) plan.Expr {
	return plan.Combine(plan.Or, plan.Combine(plan.Shl, table, plan.Const(tableShift)), low)
}

// readKey reads what indexes a table. A handler is not refused because an item that it uses as a key might be a boolean.
func (p *path) readKey(k symbol) symbol {
	if k = p.plain(k); p.held != nil && kind(k) == lua.LTBool {
		p.send(true)
	}
	return k
}

func tagOf(n number) plan.Expr {
	if n.within(signed) {
		return plan.Const(tagSigned)
	}
	return plan.If(plan.Combine(plan.LtS, n.expr, plan.Const(0)), plan.Const(tagLarge), plan.Const(tagSigned))
}

// findWritten returns the item that the path has written under a key, or nil. It forks where two keys may be equal.
func (p *path) findWritten(lent *lua.LTable, key []plan.Expr) *item {
	for _, it := range p.written {
		if it.lent != lent || len(it.key) != len(key) {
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
func (p *path) getItem(table storeTable, k symbol) symbol {
	if k = p.readKey(k); kind(k) == lua.LTNil {
		return none
	}
	return p.get(table.lent, p.tableKey(table, k))
}

func (p *path) get(lent *lua.LTable, key []plan.Expr) symbol {
	if it := p.findWritten(lent, key); it != nil {
		return it.value
	}
	if i := slices.IndexFunc(p.gotten, func(it item) bool { return slices.Equal(it.key, key) }); i >= 0 {
		return p.gotten[i].value
	}
	p.hold()
	s := step(p, &plan.Get{Key: key, Into: p.reserve(2)})
	value := stored{s.Into, s.Into + 1}
	p.at, p.gotten = &s.Then, append(p.gotten, item{lent, key, value})
	return value
}

// setItem is object[k] = v. The store gets the item once the handler has ended.
func (p *path) setItem(object, k, v symbol) {
	table, isTable := p.tableOf(object)
	if !isTable {
		p.refuse("it assigns in a table")
	}
	if k = p.readKey(k); kind(k) == lua.LTNil {
		p.fail()
	}
	value := p.storable(table, v)
	if kind(k) == lua.LTNumber {
		p.requireNoSignedZero(k)
	}
	key := p.tableKey(table, k)
	if value == symbol(none) && !table.onlyIndexed {
		p.requireOutsideList(table, k)
	}
	p.set(table, key, value)
}

func (p *path) set(table storeTable, key []plan.Expr, value symbol) {
	p.hold()
	switch it := p.findWritten(table.lent, key); {
	case it == nil && len(p.written) == plan.MaxPuts:
		p.refuse("it assigns to more than %d items of tables", plan.MaxPuts)
	case it == nil:
		p.written = append(p.written, &item{table.lent, key, value})
	case it.value == symbol(none) && value != symbol(none) && !table.onlyIndexed: // Lua moves the key to the end
		p.send(true)
	default:
		it.value = value
	}
}

// storable returns a value as an item: nil, a boolean, a number, or a stored that is not nil.
func (p *path) storable(table storeTable, v symbol) symbol {
	switch v := v.(type) {
	case stored:
		if p.isNil(v) {
			return none
		}
		return v
	case *newTable:
		return p.numbered(v)
	case field:
		if shape, ok := v.shape.(*plan.Backtrace); ok {
			return p.keepStack(shape)
		}
	}
	value := p.read(v)
	switch kind(value) {
	case lua.LTNil, lua.LTBool:
	case lua.LTNumber:
		p.requireNoSignedZero(value)
	default:
		p.refuse("it puts something other than an integer, a boolean, a stack or {} in the table %s", table.name)
	}
	return value
}

// isNil reports whether an item is nil.
func (p *path) isNil(v symbol) bool {
	if s, ok := v.(stored); ok {
		return !p.known[s.isTrue()] && p.test(plan.Combine(plan.Eq, s.tag, plan.Const(tagNil)))
	}
	return v == symbol(none)
}

// requireOutsideList sends a hit that could make a hole in a table's list part, since the order of the keys and the length would
// then depend on more than the store knows. That part starts at the key 1, and is no longer than the store.
func (p *path) requireOutsideList(table storeTable, k symbol) {
	if kind(k) != lua.LTNumber {
		return
	}
	n, first := p.integer(k), constant(big.NewInt(1))
	if p.test(plan.Combine(plan.Or, isLess(n, first), isLess(constant(big.NewInt(plan.MaxEntries)), n))) {
		return
	}
	if !p.isNil(p.get(table.lent, []plan.Expr{keyHead(table.number, tagOf(first)), first.expr})) {
		p.send(true)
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
		switch s, isStored := it.value.(stored); {
		case isStored:
			put.Tag, put.Word = s.tag, s.word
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

// isTrue is the condition that an item is neither nil nor false.
func (s stored) isTrue() plan.Expr { return plan.Combine(plan.LtU, plan.Const(tagFalse), s.tag) }

// readStored turns an item into its value.
func (p *path) readStored(s stored) symbol {
	is := func(tag plan.Const) bool { return p.test(plan.Combine(plan.Eq, s.tag, tag)) }
	switch isTrue := p.test(s.isTrue()); {
	case !isTrue && is(tagNil):
		return none
	case !isTrue:
		return known{lua.LFalse}
	case is(tagSigned):
		return number{s.word, signed}
	case is(tagLarge):
		return number{s.word, interval{new(big.Int).SetUint64(math.MaxInt64 + 1), unsigned.high}}
	case is(tagTrue):
		return known{lua.LTrue}
	}
	return compound{s}
}
