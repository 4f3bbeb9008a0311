package vm

import (
	"slices"

	lua "github.com/yuin/gopher-lua"
)

// A table's array part grows only by one item at a time. An index further out
// is a far key: it goes to the hash part, and moves over when the array reaches
// it. Far keys are stored as wides, since gopher-lua's own methods take any
// small lua.LNumber for a place in the array.

const (
	// maxIndex is the last index that gopher-lua's methods look for in the array.
	maxIndex = 1<<26 - 1
	// minWaste is how many dead keys or empty items any table may keep.
	minWaste = 64
	// maxBloated limits the tables that wait for Tidy, which keeps them alive.
	maxBloated = 64
)

// lastVisited is the key in k2i that holds the place where next last stopped.
var lastVisited lua.LValue = &lua.LUserData{}

// arrayIndex reports whether key is one that the array part could hold.
func arrayIndex(key lua.LValue) (int, bool) {
	n, ok := key.(lua.LNumber)
	return int(n), ok && n >= 1 && n <= maxIndex && lua.LNumber(int(n)) == n
}

func farKey(index int) wide { return wide{magnitude: uint64(index)} }

// luaKey returns a key of the hash part as Lua sees it.
func luaKey(stored lua.LValue) lua.LValue {
	if w, ok := stored.(wide); ok && w.magnitude < two53 {
		return w.value()
	}
	return stored
}

func orNil(value lua.LValue) lua.LValue {
	if value == nil {
		return lua.LNil
	}
	return value
}

func (t *table) get(key lua.LValue) lua.LValue {
	if i, ok := arrayIndex(key); ok {
		return t.item(i)
	}
	return t.hashed(key)
}

func (t *table) item(i int) lua.LValue {
	switch {
	case i < 1 || i > maxIndex:
		return t.hashed(Int(int64(i)))
	case i <= len(t.array):
		return t.array[i-1]
	}
	return orNil(t.dict[farKey(i)])
}

func (t *table) hashed(stored lua.LValue) lua.LValue {
	if s, ok := stored.(lua.LString); ok {
		return orNil(t.strdict[string(s)])
	}
	return orNil(t.dict[stored])
}

// length returns a border (manual §2.5.5).
func (t *table) length() int {
	low, high := 0, len(t.array)
	if high == 0 || !isNil(t.array[high-1]) {
		return high
	}
	for high-low > 1 {
		if middle := (low + high) / 2; isNil(t.array[middle-1]) {
			high = middle
		} else {
			low = middle
		}
	}
	return low
}

// set stores a value under a key that is neither nil nor NaN.
func (v *VM) set(t *table, key, value lua.LValue) {
	if i, ok := arrayIndex(key); ok {
		v.setItem(t, i, value)
	} else {
		v.setHashed(t, key, value)
	}
}

func (v *VM) setItem(t *table, i int, value lua.LValue) {
	switch {
	case i < 1 || i > maxIndex:
		v.setHashed(t, Int(int64(i)), value)
	case i <= len(t.array):
		t.array[i-1] = value
	case i > len(t.array)+1 || isNil(value) || v.spill(t):
		v.setHashed(t, farKey(i), value)
	default:
		t.array = append(t.array, value)
		v.absorb(t)
	}
}

// setItems stores a constructor's items, nils too, after the first offset ones.
func (v *VM) setItems(t *table, offset int, items []lua.LValue) {
	if offset == len(t.array) && len(t.dict) == 0 {
		t.array = append(t.array, items...)
		return
	}
	for i, item := range items {
		v.setItem(t, offset+i+1, item)
	}
}

// absorb moves into the array the far keys that now follow it.
func (v *VM) absorb(t *table) {
	for len(t.dict) > 0 {
		value := t.dict[farKey(len(t.array)+1)]
		if value == nil {
			return
		}
		t.array = append(t.array, value)
		v.setHashed(t, farKey(len(t.array)), lua.LNil)
	}
}

// spill is called before the array grows. If the array is mostly empty, as a queue's
// becomes, it moves all the items after the first hole to the hash part.
func (v *VM) spill(t *table) bool {
	if len(t.array) < cap(t.array) || len(t.array) < minWaste {
		return false
	}
	used := 0
	for _, value := range t.array {
		if !isNil(value) {
			used++
		}
	}
	if used > len(t.array)/8 {
		return false
	}
	old, hole := t.array, slices.IndexFunc(t.array, isNil)
	t.array = slices.Clone(old[:hole])
	for i := hole; i < len(old); i++ {
		if !isNil(old[i]) {
			v.setHashed(t, farKey(i+1), old[i])
		}
	}
	return true
}

func (v *VM) setHashed(t *table, stored, value lua.LValue) {
	before := t.live()
	if s, ok := stored.(lua.LString); ok {
		put(&t.strdict, string(s), value)
	} else {
		put(&t.dict, stored, value)
	}
	switch after := t.live(); {
	case after > before:
		if place, known := t.k2i[stored]; !known || t.vacate(place) {
			t.list(stored)
			if t.isBloated() {
				v.rebuild(t)
			}
		}
	case after < before && t.isBloated() && len(v.bloated) < maxBloated:
		v.bloated[t] = struct{}{}
	}
}

func put[K comparable](m *map[K]lua.LValue, key K, value lua.LValue) {
	switch {
	case isNil(value):
		delete(*m, key)
	case *m == nil:
		*m = map[K]lua.LValue{key: value}
	default:
		(*m)[key] = value
	}
}

// movedKey takes the place of a key that was deleted and set again, and so is listed anew. No table has an item under it.
type movedKey struct {
	lua.LValue
	// to is its new place.
	to int
}

// vacate frees the place of a deleted key that is set again, unless that is the last, or next is to go on from there.
func (t *table) vacate(place int) bool {
	if place == len(t.keys)-1 {
		return false
	}
	if visited, ok := t.k2i[lastVisited]; ok && visited == place {
		return false
	}
	t.keys[place] = &movedKey{t.keys[place], len(t.keys)}
	return true
}

// list adds a key to the order of traversal.
func (t *table) list(stored lua.LValue) {
	if t.k2i == nil {
		t.k2i = map[lua.LValue]int{}
	}
	t.k2i[stored] = len(t.keys)
	t.keys = append(t.keys, stored)
}

func (t *table) live() int { return len(t.dict) + len(t.strdict) }

func (t *table) isBloated() bool { return len(t.keys) > 2*t.live()+minWaste }

// rebuild drops the deleted keys, except those that next may yet be given: the
// one that it last returned, and any that a running function holds.
func (v *VM) rebuild(t *table) {
	old, held := *t, map[int]bool{}
	for L := v.L.G.CurrentThread; L != nil; L = L.Parent {
		reg := threadOf(L).reg
		for _, value := range reg.array[:reg.top] {
			if place, ok := old.place(value); ok && len(held) < minWaste/2 {
				held[place] = true
			}
		}
	}
	visited, wasVisited := old.k2i[lastVisited]
	t.dict, t.strdict, t.keys, t.k2i = nil, nil, nil, nil
	for place, stored := range old.keys {
		value, isVisited := old.hashed(stored), wasVisited && place == visited
		if isNil(value) && !held[place] && !isVisited {
			continue
		}
		t.list(stored)
		if s, ok := stored.(lua.LString); ok {
			put(&t.strdict, string(s), value)
		} else {
			put(&t.dict, stored, value)
		}
		if isVisited {
			t.k2i[lastVisited] = len(t.keys) - 1
		}
	}
	delete(v.bloated, t)
}

// Tidy gives back the memory of tables that have lost most of their keys; one
// that also gains keys does so by itself. It takes amortised constant time, and
// traversals under way are not disturbed.
func (v *VM) Tidy() {
	if len(v.bloated) == 0 {
		return
	}
	for t := range v.bloated {
		if t.isBloated() {
			v.rebuild(t)
		}
	}
	clear(v.bloated)
	reg := threadOf(v.L).reg
	clear(reg.array[reg.top:]) // a finished traversal may still hold the old keys
}
