package sites

import (
	godwarf "debug/dwarf"
	"slices"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/target/image"
)

// Heuristic: matching a row to an inline instance. When a function is inlined several times, its is_stmt rows do not
// say which call they belong to, and gcc often attaches them to an instruction outside that call's ranges. We rank the
// instances by four kinds of evidence, strongest first: the row is at the instance's DW_AT_entry_pc and entry view; one
// of its variables has a location there; its ranges are closest; it was entered last at that address.

// nearBytes bounds the distance between a row and an instance whose location lists are consulted. An instance that is
// further away is ranked by its distance alone.
const nearBytes = 4096

// maxIndexedBlocks bounds the blocks that are indexed for one range. It equals the largest function that disasm
// accepts, so only damaged DWARF is cut off.
const maxIndexedBlocks = 4096

// instanceSet holds the copies of one piece of source within a machine function.
type instanceSet struct {
	fn     *image.Func
	copies []instance
	// byBlock lists, for each block of nearBytes, the copies that have their entry or some code in it or next to it.
	byBlock map[addr.Link][]int
}

// instance is one copy, with its extent according to DWARF.
type instance struct {
	call    dwarf.DIE
	entry   addr.Link
	view    uint64
	hasView bool
	ranges  []addr.Range
	live    *scope.Lifetimes
}

func newInstanceSet(fn *image.Func, calls []dwarf.DIE) *instanceSet {
	s := &instanceSet{fn: fn, copies: make([]instance, len(calls)), byBlock: map[addr.Link][]int{}}
	for n, call := range calls {
		c := &s.copies[n]
		if c.call = call; len(calls) == 1 {
			break
		}
		entry, _ := call.EntryPC()
		c.entry, c.ranges = fn.Image.Untagged(entry), call.Ranges()
		c.view, c.hasView = call.EntryView()
		for _, r := range append(slices.Clip(c.ranges), addr.Range{Low: c.entry, High: c.entry}) {
			first := max(r.Low/nearBytes, 1) - 1
			for block := first; block <= min(r.High/nearBytes+1, first+maxIndexedBlocks); block++ {
				if list := s.byBlock[block]; len(list) == 0 || list[len(list)-1] != n {
					s.byBlock[block] = append(list, n)
				}
			}
		}
	}
	return s
}

// callAt returns the copy with the strongest evidence for an is_stmt row. The last one wins a tie.
func (s *instanceSet) callAt(row dwarf.Row, isEntry bool) dwarf.DIE {
	if len(s.copies) == 1 {
		return s.copies[0].call
	}
	best, most := -1, evidence{}
	try := func(n int) {
		if e := s.weigh(&s.copies[n], row, isEntry); best < 0 || slices.Compare(e[:], most[:]) >= 0 {
			best, most = n, e
		}
	}
	for _, n := range s.byBlock[row.Address/nearBytes] {
		try(n)
	}
	if best < 0 || most[0] < 0 || most[0] == 0 && most[2] <= -nearBytes {
		for n := range s.copies {
			try(n)
		}
	}
	return s.copies[best].call
}

// evidence is compared element by element: entry view, live variables, negated distance, order of entry.
type evidence [4]int64

func (s *instanceSet) weigh(c *instance, row dwarf.Row, isEntry bool) evidence {
	var e evidence
	if c.entry == row.Address && c.hasView {
		switch {
		case c.view == row.View:
			e[0] = 1
		case c.view > row.View || isEntry:
			e[0] = -1
		default:
			e[3] = int64(c.view)
		}
	}
	distance := ^addr.Link(0) >> 1
	for _, r := range c.ranges {
		switch {
		case r.Contains(row.Address):
			distance = 0
		case row.Address < r.Low:
			distance = min(distance, r.Low-row.Address+1)
		default:
			distance = min(distance, row.Address-r.High+1)
		}
	}
	if e[2] = -int64(distance); distance >= nearBytes {
		return e
	}
	if c.live == nil {
		if c.live = new(scope.Lifetimes); c.call.Tag() == godwarf.TagInlinedSubroutine {
			*c.live = scope.LifetimesOf(c.call)
		}
	}
	if c.live.Cover(s.fn, row.Address, row.View) {
		e[1] = 1
	}
	return e
}
