package bpf

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cilium/ebpf"

	"probescript/internal/plan"
	"probescript/runtime/internal/backend/bpf/compile"
)

// RecallStore implements backend.Tallier.
func (t *tracer) RecallStore() (entries []plan.Entry, latest uint64, err error) {
	if t.control == nil {
		return nil, 0, nil
	}
	store := &t.control.items[0].Store
	store.Recalled.Store(1)
	for i := range store.Locks {
		for store.Locks[i].State.Load() == compile.Committing {
			time.Sleep(20 * time.Microsecond) // a thread that was preempted there may need this CPU
		}
		latest = max(latest, store.Locks[i].Latest)
	}
	var all []storedEntry
	for spec, m := range t.maps {
		if spec.Name == compile.StoreMap {
			if all, err = appendEntries(all, m); err != nil {
				return nil, latest, fmt.Errorf("reading the kernel's tables: %w", err)
			}
		}
	}
	slices.SortFunc(all, func(a, b storedEntry) int { return cmp.Compare(a.order, b.order) })
	entries = make([]plan.Entry, len(all))
	for i, e := range all {
		entries[i] = e.Entry
	}
	return entries, latest, nil
}

type storedEntry struct {
	plan.Entry
	order uint64
}

// appendEntries appends those of one of the store's maps.
func appendEntries(all []storedEntry, m *ebpf.Map) ([]storedEntry, error) {
	const batch = 1024
	keyWords, values := int(m.KeySize()/8), make([]compile.StoreValue, batch)
	var cursor ebpf.MapBatchCursor
	for {
		keys := words{make([]uint64, batch*keyWords), keyWords}
		n, err := m.BatchLookup(&cursor, keys.rows(), values, nil)
		for i, value := range values[:n] {
			if value.Tag != 0 {
				all = append(all, storedEntry{plan.Entry{Key: keys.row(i), Item: value.Item}, value.Order})
			}
		}
		if errors.Is(err, ebpf.ErrKeyNotExist) {
			return all, nil
		} else if err != nil {
			return nil, err
		}
	}
}
