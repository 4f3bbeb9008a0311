package code

import (
	"slices"

	"probescript/internal/addr"
	"probescript/internal/cpu"
	"probescript/internal/plan"
)

// origins finds the instructions that gave arm64 registers their values. An address takes two instructions to make,
// and a jump table four more to use, which may lie far apart.
type origins struct {
	*Graph
	// jumpers are the jumps known to lead to each instruction. The graph's own edges have to wait for the tables.
	jumpers map[int][]int
}

func (g *Graph) origins() origins {
	o := origins{g, map[int][]int{}}
	for i, in := range g.Insts {
		if to, inside := g.Index(in.Target); inside && g.jumps(in) {
			o.jumpers[to] = append(o.jumpers[to], i)
		}
	}
	return o
}

func (o origins) word(i int) a64 { return wordOf(o.Insts[i]) }

func (o origins) before(i int) []int {
	if i > 0 && o.FallsInto(Edge{i - 1, i}) {
		return append([]int{i - 1}, o.jumpers[i]...)
	}
	return o.jumpers[i]
}

// writers returns the instructions whose result r may hold as instruction i begins, the nearest first.
func (o origins) writers(i int, r cpu.Reg) (found []int) {
	const lastScratch = 18
	seen := map[int]bool{}
	for work := slices.Clone(o.before(i)); len(work) > 0 && r != zeroARM64; work = work[1:] {
		if i = work[0]; seen[i] {
			continue
		}
		if seen[i] = true; o.word(i).writes(r) {
			found = append(found, i)
		} else if o.Insts[i].Flow != Call || r > lastScratch || len(found) == 0 { // gcc knows what its own callees leave alone
			work = append(work, o.before(i)...)
		}
	}
	return found
}

// maxSteps is the most instructions that an address is followed through.
const maxSteps = 4

// addresses returns the fixed addresses that r may hold as instruction i begins.
func (o origins) addresses(i int, r cpu.Reg, steps int) (found []addr.Link) {
	if steps == 0 {
		return nil
	}
	for _, from := range o.writers(i, r) {
		switch w := o.word(from); {
		case w.isADR():
			found = append(found, w.relative(o.Insts[from].At))
		case w.isMove() && w.bit(31):
			found = append(found, o.addresses(from, w.rm(), steps-1)...)
		case w.isAddImmediate() && w.bit(31) && w.addend() >= 0:
			for _, page := range o.addresses(from, w.rn(), steps-1) {
				found = append(found, page+addr.Link(w.addend()))
			}
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// mentioned is Mentioned.
func (o origins) mentioned() (found []addr.Link) {
	var paged [32]bool
	for i := range o.Insts {
		if w := o.word(i); w.isADR() || w.isAddImmediate() && paged[w.rn()] && w.rd() != zeroARM64 {
			paged[w.rd()] = true
		}
	}
	for i, in := range o.Insts {
		w := o.word(i)
		a, accesses := w.access()
		switch {
		case w.isADR() && !w.bit(31):
			found = append(found, w.relative(in.At))
			continue
		case w.isAddImmediate() && w.bit(31):
			a.offset = w.addend()
		case !accesses || !a.load || a.size != 8:
			continue
		}
		if paged[w.rn()] {
			for _, page := range o.addresses(i, w.rn(), 2) {
				found = append(found, page+addr.Link(a.offset))
			}
		}
	}
	return found
}

// switchTable is a table of pointers, or else of distances from base.
type switchTable struct {
	start, base addr.Link
	// size is that of an entry, and count is 0 if no comparison says how many there are.
	size, count int
	signed      bool
	shift       int
}

// tableOf returns the table from which an indirect jump takes its destination.
func (o origins) tableOf(jump int) (switchTable, bool) {
	for _, i := range o.writers(jump, o.word(jump).rn()) {
		w := o.word(i)
		if t, ok := o.tableReadBy(i); ok && t.size == 8 {
			return t, true
		}
		if w&0xffc00000 != 0x8b000000 { // add, of a register that is shifted left or extended
			continue
		}
		base, entry := w.rn(), w.rm()
		if w&0x0020fc00 == 0 && o.addresses(i, base, maxSteps) == nil { // a plain sum may have either first
			base, entry = entry, base
		}
		bases := o.addresses(i, base, maxSteps)
		for _, load := range o.writers(i, entry) {
			if t, ok := o.tableReadBy(load); ok && len(bases) == 1 && t.size < 8 {
				if t.base, t.shift = bases[0], w.field(10, 6); w.bit(21) {
					t.signed, t.shift = w.bit(15), w.field(10, 3)
				}
				return t, true
			}
		}
	}
	return switchTable{}, false
}

func (o origins) tableReadBy(load int) (switchTable, bool) {
	w := o.word(load)
	if a, ok := w.access(); ok && a.load && a.indexed {
		if starts := o.addresses(load, w.rn(), maxSteps); len(starts) == 1 {
			return switchTable{start: starts[0], size: a.size, signed: a.signed, count: o.bound(load, w.rm())}, true
		}
	}
	return switchTable{}, false
}

// bound returns the number below which the code that leads to instruction i has checked r to be, or 0.
func (o origins) bound(i int, r cpu.Reg) int {
	const farthest, higher, lowerOrSame = 12, 0x54000008, 0x54000009
	for range farthest {
		from := o.before(i)
		if len(from) != 1 || from[0] == 0 {
			break
		}
		w, falls := o.word(from[0]), from[0] == i-1
		switch i = from[0]; {
		case w&0xff00001f == higher && falls, w&0xff00001f == lowerOrSame && !falls:
			if cmp := o.word(i - 1); cmp&0x7fc0001f == 0x7100001f && cmp.rn() == r && len(o.before(i)) == 1 {
				return cmp.field(10, 12) + 1
			}
		case w.isMove() && w.rd() == r:
			r = w.rm()
		case w.writes(r):
			return 0
		}
	}
	return 0
}

// targets reads a table. One of no known length ends at another, or at an entry that leads out of the function.
func (o origins) targets(t switchTable, starts map[addr.Link]bool) (found []int) {
	for n, at := 0, t.start; n < t.count || t.count == 0 && (n == 0 || !starts[at]); n, at = n+1, at+addr.Link(t.size) {
		b := o.Bytes(at, t.size)
		if len(b) < t.size {
			break
		}
		target := o.Pointer(at)
		if t.size < 8 {
			var entry [4]byte
			copy(entry[:], b)
			distance := plan.Extract{Bits: uint8(8 * t.size), Signed: t.signed}.Apply(uint64(word32(entry[:])))
			target = t.base + addr.Link(distance<<t.shift)
		}
		if to, inside := o.Index(target); inside {
			found = append(found, to)
		} else if t.count == 0 {
			break
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// jumpTables is that of the graph. A switch inside a case of another may be understood only once that one is.
func (o origins) jumpTables(jumps []int) (targets map[int][]int, unknown []int) {
	targets, starts := map[int][]int{}, map[addr.Link]bool{}
	for unknown = jumps; ; {
		tables := map[int]switchTable{}
		for _, jump := range unknown {
			if t, ok := o.tableOf(jump); ok {
				tables[jump], starts[t.start] = t, true
			}
		}
		left := len(unknown)
		unknown = slices.DeleteFunc(unknown, func(jump int) bool {
			if t, ok := tables[jump]; ok {
				targets[jump] = o.targets(t, starts)
			}
			for _, to := range targets[jump] {
				o.jumpers[to] = append(o.jumpers[to], jump)
			}
			return targets[jump] != nil
		})
		if len(unknown) == left {
			break
		}
	}
	if len(unknown) > 0 {
		labels := o.labels(starts)
		for _, jump := range unknown {
			targets[jump] = labels
		}
	}
	return targets, unknown
}

// labels returns the instructions whose addresses the function takes, itself or from a table, as for a computed goto.
func (o origins) labels(starts map[addr.Link]bool) (found []int) {
	for _, at := range o.mentioned() {
		if i, inside := o.Index(at); !inside {
			found = append(found, o.targets(switchTable{start: at, size: 8}, starts)...)
		} else {
			found = append(found, i)
		}
	}
	slices.Sort(found)
	return slices.DeleteFunc(slices.Compact(found), func(i int) bool { return i == o.Entry })
}
