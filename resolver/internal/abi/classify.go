package abi

import (
	"slices"

	"probescript/resolver/internal/types"
)

// class is how eight bytes of a value are passed (System V x86-64 psABI, section 3.2.3).
type class uint8

const (
	padding class = iota
	sse
	integer
	// sseUp is the rest of the vector register that the half before it began.
	sseUp
	x87
)

// way is how a value travels on x86-64: in registers by the classes of its halves, in memory, or through a pointer.
type way struct {
	halves            [2]class
	memory, byPointer bool
}

var (
	inMemoryWay  = way{memory: true}
	byPointerWay = way{memory: true, byPointer: true}
	oneVectorWay = way{halves: [2]class{sse, sseUp}}
)

// ways returns every way in which the compiler may pass a value of a type, or none if that is not known. The first is
// the psABI's, for the type as DWARF describes it.
func (by Compiler) ways(t *types.Type) []way {
	if byReference(t) {
		return []way{byPointerWay}
	}
	all := by.waysByValue(t)
	if all != nil && by == UnknownCompiler && t.Kind == types.Struct && !slices.Contains(all, inMemoryWay) {
		all = append(all, inMemoryWay)
	}
	if all != nil && t.Passing() == types.Undecided {
		all = append(all, byPointerWay)
	}
	return all
}

func (by Compiler) waysByValue(t *types.Type) []way {
	const widestVector = 64
	var s survey
	switch {
	case t.Size > widestVector && t.Kind == types.Struct:
		return []way{inMemoryWay}
	case t.Kind == types.Complex && t.Elem().Extended:
		return []way{{halves: [2]class{x87, x87}}}
	case t.Size < 0:
		return nil
	}
	known := s.add(t, 0, newWalk())
	switch {
	case t.Size > 16 && s.widest == t.Size: // one ymm or zmm register, if the compiler was told of them
		return []way{inMemoryWay, oneVectorWay}
	case t.Size > 16 && (known || t.Kind == types.Struct):
		return []way{inMemoryWay}
	case !known:
		return nil
	}
	return s.ways(t, by)
}

// survey is what the members of a type say about its classes.
type survey struct {
	// classes has a bit for each class that is met in a half, and covered one for each bit that a member takes.
	classes [2]uint8
	covered [2]uint64
	// widest is the size of the largest vector.
	widest int64
	// misaligned marks a scalar off its natural boundary. DWARF may leave out that it is a bit-field, which need not be on one.
	misaligned, misalignedFloat bool
	// disputed marks a member for which clang passes the whole in memory, and gcc does not.
	disputed bool
	union    bool
}

func (s *survey) mark(bit, bits int64, c class) {
	for i := bit; i < min(bit+bits, 128); i++ {
		s.classes[i/64] |= 1 << c
		s.covered[i/64] |= 1 << (i % 64)
	}
}

// add surveys a value that lies at a bit. It is false if the classes of some part are not known.
func (s *survey) add(t *types.Type, bit int64, w walk) bool {
	if w.isOver() || bit < 0 || t.Layout().Incomplete {
		return false
	}
	s.disputed, s.union = s.disputed || t.Atomic && w.depth > 0, s.union || t.Union
	switch {
	case t.Kind == types.Struct:
		known := true
		for _, m := range t.Layout().Members {
			switch {
			case m.Bit == types.Unknown || m.Via != nil:
				known = false
			case m.Bits > 0:
				s.mark(bit+m.Bit, m.Bits, integer)
			default:
				known = s.add(m.Type, bit+m.Bit, w.inner()) && known
			}
		}
		return known
	case t.Kind == types.Complex:
		return s.add(t.Elem(), bit, w.inner()) && s.add(t.Elem(), bit+4*t.Size, w.inner())
	case t.Kind == types.Array && !t.Vector:
		s.disputed = s.disputed || t.Count <= 0
		for i := range min(t.Count, 16) {
			if t.Elem().Size < 0 || !s.add(t.Elem(), bit+8*i*t.Elem().Size, w.inner()) {
				return false
			}
		}
		return true
	}
	return s.addScalar(t, bit)
}

func (s *survey) addScalar(t *types.Type, bit int64) bool {
	if t.Size <= 0 || t.Kind == types.Opaque || t.Vector && (t.Size < 8 || t.Count == 1) {
		return false
	}
	floating := t.Vector || t.Kind == types.Float
	if bit%(8*t.Size) != 0 {
		s.misaligned, s.misalignedFloat = true, s.misalignedFloat || floating
	}
	switch {
	case t.Extended:
		s.mark(bit, 128, x87)
	case floating:
		s.mark(bit, 8*min(t.Size, 8), sse)
		s.mark(bit+64, 8*(t.Size-8), sseUp)
		s.widest = max(s.widest, t.Size)
		s.disputed = s.disputed || t.Size == 16 && !t.Vector
	default:
		s.mark(bit, 8*t.Size, integer)
	}
	return true
}

// ways merges the classes of a value of at most 16 bytes. An unnamed bit-field is in no debug information, and may lie in
// any gap or union. It makes its half an integer for gcc, but not for clang.
func (s *survey) ways(t *types.Type, by Compiler) []way {
	has := func(half int, c class) bool { return s.classes[half]&(1<<c) != 0 }
	switch onlyX87 := s.classes == [2]uint8{1 << x87, 1 << x87}; {
	case s.misalignedFloat:
		return []way{inMemoryWay}
	case onlyX87 && !s.union && !s.disputed:
		return []way{{halves: [2]class{x87}}}
	case onlyX87:
		return []way{{halves: [2]class{x87}}, inMemoryWay}
	case has(0, x87) && has(0, integer) && has(1, integer):
		return []way{{halves: [2]class{integer, integer}}, inMemoryWay}
	case has(0, x87):
		return []way{inMemoryWay}
	}
	all := []way{{}}
	for half := range int((t.Size + 7) / 8) {
		c := padding
		for _, stronger := range []class{sseUp, sse, integer} {
			if has(half, stronger) {
				c = stronger
			}
		}
		whole := ^uint64(0) >> (64 - 8*min(8, t.Size-8*int64(half)))
		for i := range all {
			if all[i].halves[half] = c; c == sseUp && all[i].halves[0] != sse {
				all[i].halves[half] = sse
			}
			if other := all[i]; by != Clang && c != integer && (s.union || s.covered[half] != whole) {
				other.halves[half] = integer
				all = append(all, other)
			}
		}
	}
	switch {
	case s.misaligned:
		return slices.Insert(all, 0, inMemoryWay)
	case s.disputed && t.Kind == types.Struct:
		return append(all, inMemoryWay)
	}
	return all
}
