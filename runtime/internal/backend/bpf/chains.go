package bpf

import (
	"maps"
	"slices"
	"sync"
	"unsafe"

	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/backend/bpf/compile"
)

// chains has what the plan.StackKeys in the maps of tallies stand for.
//
// A program sends a chain once it knows which side of the maps it uses, and before it counts itself idle. So the chains of a side
// come after programs are turned to it, and by the time that the last has left it.
type chains struct {
	mu sync.Mutex
	// arrived have come since programs were last turned to the other side, and earlier before that.
	arrived, earlier map[uint64]*plan.Chain
}

// add takes a compile.KeyedChain.
func (c *chains) add(pid int32, data []byte) {
	keyed := (*compile.KeyedChain)(unsafe.Pointer(&data[0]))
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.arrived == nil {
		c.arrived = map[uint64]*plan.Chain{}
	}
	c.arrived[keyed.Key] = &plan.Chain{PID: pid, PC: keyed.PC, Callers: slices.Clone(data[unsafe.Sizeof(*keyed):])}
}

// turnChains is called just before programs are turned to the other side.
func (r *ring) turnChains() {
	if tables := r.tables.Load(); tables != nil {
		c := &tables.chains
		c.mu.Lock()
		defer c.mu.Unlock()
		c.arrived, c.earlier = nil, c.arrived
	}
}

// withChains is for a Collect whose side no program is using any more. It returns a function that passes tallies on to each,
// with the chain of their key if that has one.
func (r *ring) withChains(each func(backend.Tallied)) func(backend.Tallied) {
	tables := r.tables.Load()
	if tables == nil {
		return each
	}
	r.sync()
	c := &tables.chains
	c.mu.Lock()
	defer c.mu.Unlock()
	both := [...]map[uint64]*plan.Chain{maps.Clone(c.arrived), c.earlier} // what has just come may be for either side
	c.earlier = nil
	return func(hits backend.Tallied) {
		for _, word := range hits.Key {
			for _, known := range both {
				if chain := known[word]; chain != nil {
					hits.Chain = chain
				}
			}
		}
		each(hits)
	}
}
