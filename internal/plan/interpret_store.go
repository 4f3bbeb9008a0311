package plan

import "slices"

// StoreState is what a [Store] holds. The zero value is ready.
type StoreState struct {
	// Recalled sends every hit of the handlers that share the store. The first that is sent sets it.
	Recalled bool
	// Entries are in the order in which they were made.
	Entries []Entry
	// Latest is the latest time of a [Hold].
	Latest uint64
	// Stacks counts the numbers that a [KeepStack] has given. No two hits share one.
	Stacks uint64
	// Room, unless it is 0, bounds the Entries.
	Room int
}

// evalAll reports false after a fault.
func (in interpreter) evalAll(exprs []Expr) (words []uint64, ok bool) {
	for _, e := range exprs {
		word, fault := in.eval(e)
		if fault != OK {
			return nil, false
		}
		words = append(words, word)
	}
	return words, true
}

// hold reports false after a fault.
func (in interpreter) hold(h *Hold, store *StoreState) bool {
	time, fault := in.eval(h.Time)
	store.Latest = max(store.Latest, time)
	in.vars[h.Into] = store.Latest
	return fault == OK
}

// get reports false after a fault.
func (in interpreter) get(g *Get, store *StoreState) bool {
	key, ok := in.evalAll(g.Key)
	var item Item
	if i := indexOfKey(store.Entries, key); i >= 0 {
		item = store.Entries[i].Item
	}
	in.vars[g.Into], in.vars[g.Into+1] = item.Tag, item.Word
	return ok
}

// commit makes a tally's puts and counts the hit, or else does neither and reports false.
func (in interpreter) commit(t *Tally, state *HandlerState) bool {
	if len(t.Puts) == 0 {
		return in.tally(t, state)
	}
	entries := slices.Clone(state.Store.Entries)
	for _, put := range t.Puts {
		key, _ := in.evalAll(put.Key)
		i := indexOfKey(entries, key)
		if put.Tag == nil {
			if i >= 0 {
				entries = slices.Delete(entries, i, i+1)
			}
			continue
		}
		if i < 0 {
			i, entries = len(entries), append(entries, Entry{Key: key})
		}
		item, _ := in.evalAll([]Expr{put.Tag, put.Word})
		entries[i].Item = Item{item[0], item[1]}
	}
	if room := state.Store.Room; room > 0 && len(entries) > room || !in.tally(t, state) {
		return false
	}
	state.Store.Entries = entries
	return true
}

func indexOfKey(entries []Entry, key []uint64) int {
	return slices.IndexFunc(entries, func(e Entry) bool { return slices.Equal(e.Key, key) })
}
