package disasm

import (
	"slices"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/arch/a64"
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

func (o origins) word(i int) a64.Word { return wordOf(o.Insts[i]) }

func (o origins) before(i int) []int {
	if i > 0 && o.FallsInto(Edge{i - 1, i}) {
		return append([]int{i - 1}, o.jumpers[i]...)
	}
	return o.jumpers[i]
}

// writers returns the instructions whose result r may hold as instruction i begins, the nearest first.
func (o origins) writers(i int, r arch.Reg) (found []int) {
	const lastScratch = 18
	seen := map[int]bool{}
	for work := slices.Clone(o.before(i)); len(work) > 0 && r != a64.Zero; work = work[1:] {
		if i = work[0]; seen[i] {
			continue
		}
		if seen[i] = true; o.word(i).Writes(r) {
			found = append(found, i)
		} else if o.Insts[i].Flow != Call || r > lastScratch || len(found) == 0 { // gcc knows what its own callees leave alone
			work = append(work, o.before(i)...)
		}
	}
	return found
}

// maxSteps bounds the instructions that an address is traced back through. An address that takes more to compute is not
// found.
const maxSteps = 4

// addresses returns the fixed addresses that r may hold as instruction i begins.
func (o origins) addresses(i int, r arch.Reg, steps int) (found []addr.Link) {
	if steps == 0 {
		return nil
	}
	for _, from := range o.writers(i, r) {
		switch w := o.word(from); {
		case w.IsADR():
			found = append(found, addressTaken(o.Insts[from]))
		case w.IsMove() && w.Bit(31):
			found = append(found, o.addresses(from, w.Rm(), steps-1)...)
		case w.IsAddImmediate() && w.Bit(31) && w.Addend() >= 0:
			for _, page := range o.addresses(from, w.Rn(), steps-1) {
				found = append(found, page+addr.Link(w.Addend()))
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
		if w := o.word(i); w.IsADR() || w.IsAddImmediate() && paged[w.Rn()] && w.Rd() != a64.Zero {
			paged[w.Rd()] = true
		}
	}
	for i, in := range o.Insts {
		w := o.word(i)
		a, accesses := w.Access()
		switch {
		case w.IsADR() && !w.Bit(31):
			found = append(found, addressTaken(in))
			continue
		case w.IsAddImmediate() && w.Bit(31):
			a.Offset = w.Addend()
		case !accesses || !a.Load || a.Size != 8:
			continue
		}
		if paged[w.Rn()] {
			for _, page := range o.addresses(i, w.Rn(), 2) {
				found = append(found, page+addr.Link(a.Offset))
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
	for _, i := range o.writers(jump, o.word(jump).Rn()) {
		w := o.word(i)
		if t, ok := o.tableReadBy(i); ok && t.size == 8 {
			return t, true
		}
		if w&0xffc00000 != 0x8b000000 { // add, of a register that is shifted left or extended
			continue
		}
		base, entry := w.Rn(), w.Rm()
		if w&0x0020fc00 == 0 && o.addresses(i, base, maxSteps) == nil { // a plain sum may have either first
			base, entry = entry, base
		}
		bases := o.addresses(i, base, maxSteps)
		for _, load := range o.writers(i, entry) {
			if t, ok := o.tableReadBy(load); ok && len(bases) == 1 && t.size < 8 {
				if t.base, t.shift = bases[0], w.Field(10, 6); w.Bit(21) {
					t.signed, t.shift = w.Bit(15), w.Field(10, 3)
				}
				return t, true
			}
		}
	}
	return switchTable{}, false
}

func (o origins) tableReadBy(load int) (switchTable, bool) {
	w := o.word(load)
	if a, ok := w.Access(); ok && a.Load && a.Indexed {
		if starts := o.addresses(load, w.Rn(), maxSteps); len(starts) == 1 {
			return switchTable{start: starts[0], size: a.Size, signed: a.Signed, count: o.bound(load, w.Rm())}, true
		}
	}
	return switchTable{}, false
}

// maxBoundsCheckLookback bounds the instructions before a table's load that are searched for the check of its index.
// Past it the table's length is unknown, and it is read as far as its entries look valid.
const maxBoundsCheckLookback = 12

// bound returns the number below which the code that leads to instruction i has checked r to be, or 0.
func (o origins) bound(i int, r arch.Reg) int {
	const higher, lowerOrSame = 0x54000008, 0x54000009
	for range maxBoundsCheckLookback {
		from := o.before(i)
		if len(from) != 1 || from[0] == 0 {
			break
		}
		w, falls := o.word(from[0]), from[0] == i-1
		switch i = from[0]; {
		case w&0xff00001f == higher && falls, w&0xff00001f == lowerOrSame && !falls:
			if cmp := o.word(i - 1); cmp&0x7fc0001f == 0x7100001f && cmp.Rn() == r && len(o.before(i)) == 1 {
				return cmp.Field(10, 12) + 1
			}
		case w.IsMove() && w.Rd() == r:
			r = w.Rm()
		case w.Writes(r):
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
