package plan

import (
	"encoding/binary"
	"iter"
)

// Record is what a plan of n captures made at one hit. It is laid out, little-endian, as
//
//	n cells of 8 bytes    a word, or where the bytes lie: their offset in the record, then their length, 32 bits each
//	n faults of 1 byte    padded to a multiple of 8
//	the heap              the bytes of each capture in turn, with no gaps and no NULs added
//
// The cell of a capture whose fault is not OK, Truncated or Unwound means nothing, and so does the padding.
type Record struct {
	Captures int
	Data     []byte
	// Entry is the record with which the call began, for one that Ends it.
	Entry *Record
	// Unwinder, if it is set, decodes the stacks in it.
	Unwinder Unwinder
	// element is the offset, in its capture, of the element of a Packed list that is being decoded.
	element int
	// cells is the offset of the cells, which is not 0 for an element of a Walk.
	cells int
}

// FaultsStart is the offset of the faults in the plan's records.
func (p *Plan) FaultsStart() int { return 8 * len(p.Captures) }

// HeapStart is the offset of the heap in the plan's records, and so their least size.
func (p *Plan) HeapStart() int { return p.FaultsStart() + (len(p.Captures)+7)&^7 }

// RecordSize is the greatest size of the plan's records.
func (p *Plan) RecordSize() int { return min(p.HeapStart()+heapSize(p.Captures), MaxRecord) }

// Fault returns the fault of capture i.
func (r Record) Fault(i int) Fault { return Fault(r.Data[r.cells+8*r.Captures+i]) }

// Word returns capture i, which is a Word.
func (r Record) Word(i int) (uint64, Fault) {
	if fault := r.Fault(i); fault != OK {
		return 0, fault
	}
	return binary.LittleEndian.Uint64(r.Data[r.cells+8*i:]), OK
}

// Bytes returns capture i, which is not a Word. The result shares the record's memory.
func (r Record) Bytes(i int) ([]byte, Fault) {
	fault := r.Fault(i)
	if fault != OK && fault != Truncated && fault != Unwound {
		return nil, fault
	}
	start, length := binary.LittleEndian.Uint32(r.Data[r.cells+8*i:]), binary.LittleEndian.Uint32(r.Data[r.cells+8*i+4:])
	return r.Data[start : start+length], fault
}

// Elements yields the elements of capture i, which has a Walk of so many captures.
func (r Record) Elements(i, captures int) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		data, _ := r.Bytes(i)
		start := int(binary.LittleEndian.Uint32(r.Data[r.cells+8*i:]))
		for at := start; at < start+len(data); at = int(binary.LittleEndian.Uint64(r.Data[at:])) {
			if !yield(Record{Captures: captures, Data: r.Data, Unwinder: r.Unwinder, cells: at + 8}) {
				return
			}
		}
	}
}

// FailedReads counts the captures whose memory could not be read, in one of the plan's records.
func (p *Plan) FailedReads(r Record) int {
	failed := 0
	for i := range p.Captures {
		if r.Fault(i) == Unreadable && !p.Captures[i].Guess {
			failed++
		}
	}
	return failed
}
