package sites

import (
	godwarf "debug/dwarf"
	"slices"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/target/image"
)

// near is the distance, in bytes, within which a call's variables are asked whether a marker is theirs.
const near = 4096

// copySet chooses the copy that a marker belongs to, among those in one function that share their source.
type copySet struct {
	fn     *image.Func
	copies []candidate
	// byBlock holds, for each block of near bytes, the copies that have their entry or some code in it or next to it.
	byBlock map[addr.Link][]int
}

// candidate is a copy, with what DWARF says of its extent.
type candidate struct {
	call    dwarf.DIE
	entry   addr.Link
	view    uint64
	hasView bool
	ranges  []addr.Range
	live    *scope.Lifetimes
}

func newCopySet(fn *image.Func, calls []dwarf.DIE) *copySet {
	s := &copySet{fn: fn, copies: make([]candidate, len(calls)), byBlock: map[addr.Link][]int{}}
	for n, call := range calls {
		c := &s.copies[n]
		if c.call = call; len(calls) == 1 {
			break
		}
		entry, _ := call.EntryPC()
		c.entry, c.ranges = fn.Image.Untagged(entry), call.Ranges()
		c.view, c.hasView = call.EntryView()
		for _, r := range append(slices.Clip(c.ranges), addr.Range{Low: c.entry, High: c.entry}) {
			const longest = 4096 // blocks, which no function exceeds
			first := max(r.Low/near, 1) - 1
			for block := first; block <= min(r.High/near+1, first+longest); block++ {
				if list := s.byBlock[block]; len(list) == 0 || list[len(list)-1] != n {
					s.byBlock[block] = append(list, n)
				}
			}
		}
	}
	return s
}

// callAt returns the copy with the most evidence for a marker, and of equals the last.
func (s *copySet) callAt(row dwarf.Row, isEntry bool) dwarf.DIE {
	if len(s.copies) == 1 {
		return s.copies[0].call
	}
	best, most := -1, evidence{}
	try := func(n int) {
		if e := s.weigh(&s.copies[n], row, isEntry); best < 0 || slices.Compare(e[:], most[:]) >= 0 {
			best, most = n, e
		}
	}
	for _, n := range s.byBlock[row.Address/near] {
		try(n)
	}
	if best < 0 || most[0] < 0 || most[0] == 0 && most[2] <= -near {
		for n := range s.copies {
			try(n)
		}
	}
	return s.copies[best].call
}

// evidence is compared from its first element on.
type evidence [4]int64

func (s *copySet) weigh(c *candidate, row dwarf.Row, isEntry bool) evidence {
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
	if e[2] = -int64(distance); distance >= near {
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
