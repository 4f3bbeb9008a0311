package scope

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"

	"probescript/internal/plan"
	"probescript/resolver/internal/abi"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/loc"
)

// goSortsByOffset is the release whose debug information lists parameters by their offsets on the stack.
const goSortsByOffset = 16

var (
	// goNumbered matches a result without a name. The first is numbered by the count of parameters, without the receiver.
	goNumbered = regexp.MustCompile(`^~[rb](\d+)$`)
	// goNoMethod matches a function or a closure.
	goNoMethod = regexp.MustCompile(`(^|/)[^./]+\.[^./]+$|\.func\d+(\.\d+)*$`)
)

func resultNumber(d dwarf.DIE) int {
	m := goNumbered.FindStringSubmatch(d.Name())
	if m == nil {
		return -1
	}
	n, _ := strconv.Atoi(m[1])
	return n
}

// restoreOrder corrects the lists of Go 1.16.
//
// Heuristic: Go 1.16 parameter order. That release sorts parameters and results by stack offset, so one of no size may
// come after its successor, and it lists one that escapes to the heap up to three times. Repeats are dropped. Unnamed
// results are sorted by the number in their names, such as ~r2, which also gives the count of parameters. Where the
// order matters and cannot be restored, it is not used.
func (s *goSignature) restoreOrder() {
	isNamed := func(d dwarf.DIE) bool { return resultNumber(d) < 0 }
	isEmpty := func(d dwarf.DIE) bool { return s.entry.img.Types().Of(d).Size == 0 }
	for _, list := range []*[]dwarf.DIE{&s.args, &s.results} {
		all := slices.Clone(*list)
		*list = slices.DeleteFunc(*list, func(d dwarf.DIE) bool {
			first := slices.IndexFunc(all, func(other dwarf.DIE) bool { return other.Name() == nameOf(d) })
			return first >= 0 && all[first] != d
		})
	}
	if slices.ContainsFunc(s.results, isNamed) {
		s.unordered = len(s.results) > 1 && slices.ContainsFunc(s.results, isEmpty)
	} else {
		slices.SortFunc(s.results, func(a, b dwarf.DIE) int { return cmp.Compare(resultNumber(a), resultNumber(b)) })
	}
	s.misordered = s.dependsOnOrder()
	if i := slices.IndexFunc(s.results, func(d dwarf.DIE) bool { return !isNamed(d) }); i >= 0 && !s.unordered && !s.misordered {
		count := resultNumber(s.results[i])
		s.complete = len(s.args) == count+1 || len(s.args) == count && goNoMethod.MatchString(s.entry.Fn.DIE.Name())
	}
}

// dependsOnOrder reports whether the alignment of a parameter of no size may move others, either where it is listed or
// one position earlier.
func (s *goSignature) dependsOnOrder() bool {
	c := s.entry.img.CPU
	var end, lastStart, lastAfter int64 // lastAfter is the end of the parameter before the last
	for _, t := range s.typesOf(s.args) {
		align := abi.GoAlignment(c, t)
		if t.Size > 0 {
			lastAfter, lastStart = end, (end+align-1)/align*align
			end = lastStart + t.Size
		} else if end%align != 0 || (lastAfter+align-1)/align*align > lastStart {
			return true
		}
	}
	return false
}

// bounds returns the lowest and the highest offset from the stack pointer that the debug information allows for
// parameter i. That may describe only some of its parts, without saying which, but each part lies inside the parameter.
func (s *goSignature) bounds(i int) (least, most int64, ok bool) {
	c, size := s.entry.img.CPU, s.argTypes[i].Size
	stated, exact := s.described(i), true
	if stated.Gone() != nil {
		stated, exact = s.entry.Locate(s.args[i]), false
	}
	if size == 0 || s.args[i].Name() != nameOf(s.args[i]) {
		return 0, 0, false
	}
	most = math.MaxInt64
	for _, p := range stated.Pieces {
		if p.Addr == nil {
			continue
		}
		base, offset := plan.SplitOffset(p.Addr)
		if base != plan.Expr(plan.Reg(c.SP)) || offset < int64(c.WordSize) {
			return 0, 0, false
		}
		if exact {
			return offset, offset, true
		}
		part := p.Bits / 8
		if part >= size { // it is described as the whole
			part = 1
		}
		least, most, ok = max(least, offset+part-size), min(most, offset), true
	}
	return least, most, ok
}

// betweenNeighbors locates parameter i of a function that takes all its arguments on the stack, some of them unlisted.
//
// Heuristic: stack offsets by elimination. Under Go's stack convention, a parameter lies above those before it and
// below those after it, and any that are described narrow the range. No instruction touches a blank parameter, so
// whatever the function accesses between the neighbors of i is part of i. The parameter is located if one offset
// remains.
func (s *goSignature) betweenNeighbors(i int) loc.Location {
	c, t := s.entry.img.CPU, s.argTypes[i]
	low, high := s.span(i)
	from, to := low, high+t.Size
	for j, other := range s.argTypes {
		if low == high {
			break
		}
		if least, most := s.span(j); j < i && other.Size > 0 {
			from = max(from, most+other.Size)
		} else if j > i && other.Size > 0 {
			to = min(to, least)
		}
	}
	align := abi.GoAlignment(c, t)
	for offset, size := range s.entry.stackAccesses() {
		if offset += int64(c.ReturnAddressSize); low != high && size > 0 && from <= offset && offset+size <= to {
			low, high = max(low, (offset+size-t.Size+align-1)/align*align), min(high, offset/align*align)
		}
	}
	if low != high {
		return loc.Nowhere(s.errUnlocated())
	}
	return loc.Memory(plan.Plus(plan.Reg(c.SP), low))
}

// span returns the lowest and the highest offset from the stack pointer that its neighbors allow for parameter i.
func (s *goSignature) span(i int) (low, high int64) {
	c := s.entry.img.CPU
	low, word := int64(c.WordSize), int64(c.WordSize)
	for j, t := range s.argTypes[:i+1] {
		if align := abi.GoAlignment(c, t); t.Size > 0 {
			least, _, _ := s.bounds(j)
			low = (max(low, least) + align - 1) / align * align
		}
		if j < i {
			low += t.Size
		}
	}
	high = word + s.call.Size + s.missing - s.layOut(nil).Size
	for j := len(s.args) - 1; j >= i; j-- {
		if t := s.argTypes[j]; t.Size > 0 {
			high = (high - t.Size) / abi.GoAlignment(c, t) * abi.GoAlignment(c, t)
		}
		if _, most, ok := s.bounds(j); ok {
			high = min(high, most)
		}
	}
	return low, high
}
