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

// passingMode is how a value is passed on x86-64: in registers by the classes of its two eightbytes, in memory, or
// through a pointer.
type passingMode struct {
	halves            [2]class
	memory, byPointer bool
}

var (
	passedInMemory    = passingMode{memory: true}
	passedByPointer   = passingMode{memory: true, byPointer: true}
	passedInOneVector = passingMode{halves: [2]class{sse, sseUp}}
)

// modes returns every mode in which the compiler may pass a value of a type, or none if that is not known. The first is
// the one that the psABI gives for the type as DWARF describes it.
func (by Compiler) modes(t *types.Type) []passingMode {
	if byReference(t) {
		return []passingMode{passedByPointer}
	}
	all := by.modesByValue(t)
	if all != nil && by == UnknownCompiler && t.Kind == types.Struct && !slices.Contains(all, passedInMemory) {
		all = append(all, passedInMemory)
	}
	if all != nil && t.Passing() == types.Undecided {
		all = append(all, passedByPointer)
	}
	return all
}

func (by Compiler) modesByValue(t *types.Type) []passingMode {
	const widestVector = 64
	var s classifier
	switch {
	case t.Size > widestVector && t.Kind == types.Struct:
		return []passingMode{passedInMemory}
	case t.Kind == types.Complex && t.Elem().Extended:
		return []passingMode{{halves: [2]class{x87, x87}}}
	case t.Size < 0:
		return nil
	}
	known := s.add(t, 0, newWalk())
	switch {
	case t.Size > 16 && s.widest == t.Size: // one ymm or zmm register, if the compiler was told of them
		return []passingMode{passedInMemory, passedInOneVector}
	case t.Size > 16 && (known || t.Kind == types.Struct):
		return []passingMode{passedInMemory}
	case !known:
		return nil
	}
	return s.modes(t, by)
}

// classifier collects what the members of a type say about the classes of its eightbytes.
type classifier struct {
	// For each eightbyte, classes has a bit for each class that occurs in it, and covered has one for each bit that a
	// member occupies.
	classes [2]uint8
	covered [2]uint64
	// widest is the size of the largest vector.
	widest int64
	// misaligned says that some scalar is off its natural boundary, which sends the value to memory. The scalar may really
	// be a bit-field that DWARF does not mark, and then it does not.
	misaligned, misalignedFloat bool
	// disputed says that there is a member for which clang passes the whole value in memory, and gcc does not.
	disputed bool
	union    bool
}

func (s *classifier) mark(bit, bits int64, c class) {
	for i := bit; i < min(bit+bits, 128); i++ {
		s.classes[i/64] |= 1 << c
		s.covered[i/64] |= 1 << (i % 64)
	}
}

// add classifies a value that starts at a bit. It is false if the classes of some part are not known.
func (s *classifier) add(t *types.Type, bit int64, w walk) bool {
	if w.isExhausted() || bit < 0 || t.Layout().Incomplete {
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

func (s *classifier) addScalar(t *types.Type, bit int64) bool {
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

// modes merges the classes of a value of at most 16 bytes. Debug information never shows an unnamed bit-field, so one
// may lie in any gap or union. It would make its eightbyte an integer for gcc, but not for clang.
func (s *classifier) modes(t *types.Type, by Compiler) []passingMode {
	has := func(half int, c class) bool { return s.classes[half]&(1<<c) != 0 }
	switch onlyX87 := s.classes == [2]uint8{1 << x87, 1 << x87}; {
	case s.misalignedFloat:
		return []passingMode{passedInMemory}
	case onlyX87 && !s.union && !s.disputed:
		return []passingMode{{halves: [2]class{x87}}}
	case onlyX87:
		return []passingMode{{halves: [2]class{x87}}, passedInMemory}
	case has(0, x87) && has(0, integer) && has(1, integer):
		return []passingMode{{halves: [2]class{integer, integer}}, passedInMemory}
	case has(0, x87):
		return []passingMode{passedInMemory}
	}
	all := []passingMode{{}}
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
		return slices.Insert(all, 0, passedInMemory)
	case s.disputed && t.Kind == types.Struct:
		return append(all, passedInMemory)
	}
	return all
}
