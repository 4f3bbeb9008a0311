package vm

import lua "github.com/yuin/gopher-lua"

// traversal is a "for ... in pairs(t)" under way. It visits, once each, the keys
// that t had at the start and still has, however t is changed or rebuilt.
type traversal struct {
	table       *table
	done, items int
	keys        []lua.LValue // a table only appends to this, vacates a place in it, or replaces it
	listed      int          // its length at the start
}

func (t *table) traverse() *traversal {
	return &traversal{table: t, items: len(t.array), keys: t.keys, listed: len(t.keys)}
}

// next returns a nil key at the end.
func (w *traversal) next() (key, value lua.LValue) {
	for w.done < w.items {
		w.done++
		if value := w.table.item(w.done); !isNil(value) {
			return box(float64(w.done)), value
		}
	}
	for len(w.keys) > 0 {
		key, w.keys = w.keys[0], w.keys[1:]
		if moved, ok := key.(*movedKey); ok && moved.to >= w.listed {
			key = moved.LValue
		}
		key = luaKey(key)
		if i, ok := arrayIndex(key); ok && i <= w.items {
			continue
		}
		if value := w.table.get(key); !isNil(value) {
			return key, value
		}
	}
	return lua.LNil, lua.LNil
}

// place returns where a key, live or deleted, is in keys.
func (t *table) place(key lua.LValue) (int, bool) {
	if i, ok := arrayIndex(key); ok {
		key = farKey(i)
	}
	place, ok := t.k2i[key]
	return place, ok
}

// after returns the entry that follows key, or a nil key at the end. It reports
// false for a key that the table does not know.
func (t *table) after(key lua.LValue) (next, value lua.LValue, ok bool) {
	place := 0
	if i, isIndex := arrayIndex(key); isNil(key) || isIndex && i <= len(t.array) {
		for ; i < len(t.array); i++ {
			if !isNil(t.array[i]) {
				return box(float64(i + 1)), t.array[i], true
			}
		}
	} else if place, ok = t.place(key); ok {
		place++
	} else {
		return nil, nil, false
	}
	for ; place < len(t.keys); place++ {
		if value := t.hashed(t.keys[place]); !isNil(value) {
			t.k2i[lastVisited] = place
			return luaKey(t.keys[place]), value, true
		}
	}
	return lua.LNil, lua.LNil, true
}

// RawGet is t.RawGet for a table that Lua code has filled: that method misses
// integer keys that are apart from the list, such as process ids.
func RawGet(t *lua.LTable, key lua.LValue) lua.LValue { return tableOf(t).get(key) }

// RawSet is t[key] = value without metamethods. The key is neither nil nor NaN.
func (v *VM) RawSet(t *lua.LTable, key, value lua.LValue) { v.set(tableOf(t), key, value) }

// Pairs visits t in the order of Lua's pairs. Unlike t.ForEach and t.Next, it
// gives every integer key in the form that Int gives it.
func Pairs(t *lua.LTable) func(yield func(key, value lua.LValue) bool) {
	return func(yield func(key, value lua.LValue) bool) {
		walk := tableOf(t).traverse()
		for key, value := walk.next(); !isNil(key) && yield(key, value); {
			key, value = walk.next()
		}
	}
}
