package vm

import (
	"slices"
	"sort"

	lua "github.com/yuin/gopher-lua"
)

func (v *VM) openTable() {
	v.define("table", map[string]lua.LGFunction{
		"concat": tableConcat,
		"insert": v.tableInsert,
		"maxn":   tableMaxN,
		"remove": tableRemove,
		"sort":   v.tableSort,
		"getn": func(L *lua.LState) int {
			return results(L, box(float64(checkTable(L, 1).length())))
		},
		"foreach": func(L *lua.LState) int {
			return forEach(L, checkTable(L, 1).traverse())
		},
		"foreachi": func(L *lua.LState) int {
			t := checkTable(L, 1)
			return forEach(L, &traversal{table: t, items: t.length()})
		},
	})
}

func forEach(L *lua.LState, walk *traversal) int {
	visit := checkType(L, 2, lua.LTFunction)
	for key, value := walk.next(); !isNil(key); key, value = walk.next() {
		if result := apply(L, visit, key, value); !isNil(result) {
			return results(L, result)
		}
	}
	return 0
}

func tableConcat(L *lua.LState) int {
	t, separator := checkTable(L, 1), optString(L, 2, "")
	var out []byte
	for i, last := optInt(L, 3, 1), optInt(L, 4, t.length()); i <= last; i++ {
		var ok bool
		if out, ok = appendText(out, t.item(i)); !ok {
			L.RaiseError("invalid value (%s) at index %d in table for 'concat'", t.item(i).Type(), i)
		}
		if i < last {
			out = append(out, separator...)
		}
	}
	return results(L, lua.LString(out))
}

func (v *VM) tableInsert(L *lua.LState) int {
	t := checkTable(L, 1)
	end := t.length() + 1
	place := end
	switch L.GetTop() {
	case 2:
	case 3:
		place = checkInt(L, 2)
	default:
		L.RaiseError("wrong number of arguments to 'insert'")
	}
	for i := end; i > place; i-- {
		v.poll(L)
		v.setItem(t, i, t.item(i-1))
	}
	v.setItem(t, place, L.Get(-1))
	return 0
}

func tableRemove(L *lua.LState) int {
	t := checkTable(L, 1)
	last := t.length()
	place := optInt(L, 2, last)
	if place < 1 || place > last {
		return 0
	}
	removed := t.array[place-1]
	copy(t.array[place-1:], t.array[place:last])
	t.array[last-1] = lua.LNil
	return results(L, removed)
}

func tableMaxN(L *lua.LState) int {
	largest, walk := box(0), checkTable(L, 1).traverse()
	for key, _ := walk.next(); !isNil(key); key, _ = walk.next() {
		if key.Type() == lua.LTNumber && numberLess(false, largest, key) {
			largest = key
		}
	}
	return results(L, largest)
}

// tableSort is stable, and sorts a copy, which the comparison cannot disturb.
func (v *VM) tableSort(L *lua.LState) int {
	t, before := checkTable(L, 1), L.Get(2)
	if !isNil(before) {
		checkType(L, 2, lua.LTFunction)
	}
	items := slices.Clone(t.array[:t.length()])
	sort.SliceStable(items, func(i, j int) bool {
		v.poll(L)
		if isNil(before) {
			return less(L, false, items[i], items[j], unnamed, unnamed)
		}
		return isTrue(apply(L, before, items[i], items[j]))
	})
	for i, item := range items {
		v.setItem(t, i+1, item)
	}
	return 0
}
