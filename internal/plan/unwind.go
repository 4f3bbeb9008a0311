package plan

import "probescript/internal/addr"

// MaxChain is the most callers in a chain: the bytes of a Stack capture that is Unwound. Each is a little-endian word,
// innermost first, with a return address in its low ChainAddressBits and the Tag of the FrameRule there above those.
//
// A chain ends at a rule with FrameEnds, at MaxChain, or where the next return address lies past the capture's Max bytes of the
// stack. So it has the frames that a copy would have given.
const MaxChain = 1024

// ChainAddressBits is the width of a return address in a chain.
const ChainAddressBits = 48

// MaxReach is the greatest Max of a capture that may be Unwound. A FrameRule may shorten a frame that is larger to this size.
const MaxReach = 32 << 10

// FrameRule leads from a frame to its caller's, by the stack pointer and the frame pointer alone. The zero rule says that it
// takes more than that, or is not known.
type FrameRule struct {
	// CFA is how far the caller's stack pointer lies above the stack pointer, or above the frame pointer.
	CFA uint16
	// Return and FP are the distances from the CFA to the saved return address and frame pointer.
	Return, FP int16
	Flags      FrameFlags
}

// FrameFlags qualify a FrameRule.
type FrameFlags uint16

// A rule that is not zero has either FrameSteps or FrameEnds.
const (
	// FrameSteps says that the rule leads to a caller.
	FrameSteps FrameFlags = 1 << iota
	// FrameEnds says that a copy would give no further frame either.
	FrameEnds
	// FrameFromFP counts the CFA from the frame pointer.
	FrameFromFP
	// FrameSavesFP says that FP is set, and FrameLosesFP that the caller's frame pointer is not known. Otherwise it is unchanged.
	FrameSavesFP
	FrameLosesFP
	// FrameInLink says that the return address is still in the link register. Only the innermost frame's can be.
	FrameInLink
	// FrameSigned says that the return address has an authentication code in its high bits.
	FrameSigned
)

// Scatter is 2^64 over the golden ratio. To multiply by it spreads a word's low bits over its high ones, and loses none.
const Scatter = 0x9e3779b97f4a7c15

// Word returns the rule as it lies in little-endian memory.
func (r FrameRule) Word() uint64 {
	return uint64(r.CFA) | uint64(uint16(r.Return))<<16 | uint64(uint16(r.FP))<<32 | uint64(r.Flags)<<48
}

// Tag is a hash of the rule. By it the reader of a chain checks that the back end had the table of the same file.
func (r FrameRule) Tag() uint64 { return r.Word() * Scatter >> ChainAddressBits }

// UnwindRow is the rule for the calls in a file's code whose last byte lies from Start up to the next row's. A file's table
// is its rows in order, from offset 0.
type UnwindRow struct {
	Start uint32
	Rule  FrameRule
}

// TableReader returns the table of a program or a library, which errors call by a name. Any goroutine may call it.
type TableReader func(path, name string) ([]UnwindRow, error)

// MaxUnwindOffset is the last position in a file that a table can describe.
const MaxUnwindOffset addr.Offset = 1<<31 - 1
