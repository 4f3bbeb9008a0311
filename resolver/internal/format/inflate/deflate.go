package inflate

import (
	"encoding/binary"
	"errors"
	"math/bits"
)

// deflater decodes a DEFLATE stream (RFC 1951) into a buffer that holds all of it. That buffer is its window too, which
// makes it nearly twice as fast as klauspost/compress. Inflating .debug_info is most of the start-up on a large program.
type deflater struct {
	in, out []byte
	// read and written count bytes. Zeros are read past the end of in, so read may exceed its length.
	read, written int
	// The low count bits of held are the next of the stream. Those above are zeros, or the ones that follow.
	held  uint64
	count uint

	literals, distances huffman
	// sum is the checksum of what is written.
	sum uint32
}

// extendZlib returns the extender of a zlib stream (RFC 1950). It stops only between blocks.
func extendZlib(packed []byte) (extender, error) {
	const deflate, maxWindow, hasDictionary = 8, 7, 1 << 5
	if len(packed) < 2 || packed[0]&15 != deflate || packed[0]>>4 > maxWindow || packed[1]&hasDictionary != 0 ||
		binary.BigEndian.Uint16(packed)%31 != 0 {
		return nil, errors.New("it has no zlib header")
	}
	return (&deflater{in: packed, read: 2, sum: 1}).extend, nil
}

func (d *deflater) extend(data []byte, n int) ([]byte, error) {
	d.out = data[:cap(data)]
	for d.written < n || d.written == len(d.out) {
		start, isLast := d.written, d.take(1) == 1
		if !d.block() || d.read-int(d.count/8) > len(d.in) {
			return nil, wrongSize(len(d.out))
		}
		if d.sum = adler32(d.sum, d.out[start:d.written]); isLast {
			if trailer, ok := d.bytes(4); !ok || binary.BigEndian.Uint32(trailer) != d.sum || d.written != len(d.out) {
				return nil, wrongSize(len(d.out))
			}
			break
		}
	}
	return d.out[:d.written], nil
}

// refill leaves at least 56 bits held.
func (d *deflater) refill() {
	d.held |= wordAt(d.in, d.read) << d.count
	d.read += int(63-d.count) / 8
	d.count |= 56
}

func wordAt(in []byte, at int) uint64 {
	if at+8 <= len(in) {
		return binary.LittleEndian.Uint64(in[at:])
	}
	var word [8]byte
	copy(word[:], in[min(at, len(in)):])
	return binary.LittleEndian.Uint64(word[:])
}

func (d *deflater) take(n uint) int {
	d.refill()
	value := d.held & (1<<n - 1)
	d.held, d.count = d.held>>n, d.count-n
	return int(value)
}

// bytes skips to the next boundary of a byte, and takes n of them.
func (d *deflater) bytes(n int) ([]byte, bool) {
	start := d.read - int(d.count/8)
	if start+n > len(d.in) {
		return nil, false
	}
	d.read, d.held, d.count = start+n, 0, 0
	return d.in[start:d.read], true
}

func (d *deflater) block() bool {
	const stored, fixed, dynamic = 0, 1, 2
	switch d.take(2) {
	case stored:
		return d.storedBlock()
	case fixed:
		return d.useLengths(fixedLengths, len(literalSymbols)) && d.symbols()
	case dynamic:
		return d.readCodes() && d.symbols()
	}
	return false
}

func (d *deflater) storedBlock() bool {
	header, ok := d.bytes(4)
	if !ok || binary.LittleEndian.Uint16(header) != ^binary.LittleEndian.Uint16(header[2:]) {
		return false
	}
	data, ok := d.bytes(int(binary.LittleEndian.Uint16(header)))
	n := copy(d.out[d.written:], data)
	d.written += n
	return ok && n == len(data)
}

// useLengths takes the lengths of so many codes of literals, and then those of distances.
func (d *deflater) useLengths(lengths []uint8, literals int) bool {
	return d.literals.build(lengths[:literals], literalSymbols) && d.distances.build(lengths[literals:], distanceSymbols)
}

// readCodes reads the header of a block with codes of its own (section 3.2.7).
func (d *deflater) readCodes() bool {
	literals, distances, given := 257+d.take(5), 1+d.take(5), 4+d.take(4)
	order := [...]uint8{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}
	var ofLengths [len(order)]uint8
	for _, symbol := range order[:given] {
		ofLengths[symbol] = uint8(d.take(3))
	}
	code := &d.distances // it is free until the lengths are known
	if !code.build(ofLengths[:], literalSymbols) {
		return false
	}
	lengths := make([]uint8, 0, 288+32)
	for len(lengths) < literals+distances {
		d.refill()
		e := code.table[d.held&tableMask]
		d.take(e.length())
		length, times := uint8(e.value()), 1
		switch {
		case e == 0, length == 16 && len(lengths) == 0:
			return false
		case length == 16:
			length, times = lengths[len(lengths)-1], 3+d.take(2)
		case length == 17:
			length, times = 0, 3+d.take(3)
		case length == 18:
			length, times = 0, 11+d.take(7)
		}
		for range times {
			lengths = append(lengths, length)
		}
	}
	return len(lengths) == literals+distances && d.useLengths(lengths, literals)
}

// symbols decodes the literals and matches of a block. One refill is enough for a match, which takes up to 48 bits.
func (d *deflater) symbols() bool {
	in, out, read, written, held, count := d.in, d.out, d.read, d.written, d.held, d.count
	for {
		if read+8 <= len(in) {
			held |= binary.LittleEndian.Uint64(in[read:read+8]) << (count & 63)
		} else {
			held |= wordAt(in, read) << (count & 63)
		}
		read += int((63 - count) / 8)
		count |= 56

		e := d.literals.table[held&tableMask]
		if e&isLiteral != 0 {
			for e&isLiteral != 0 && count >= 2*tableBits {
				if uint(written) >= uint(len(out)) {
					return false
				}
				out[written] = byte(e.value())
				written++
				held, count = held>>e.length(), count-e.length()
				e = d.literals.table[held&tableMask]
			}
			continue
		}
		if e&isMatch == 0 {
			if e == 0 {
				e = d.literals.long(held)
			}
			if e&isMatch == 0 {
				held, count = held>>e.length(), count-e.length()
				if e&isLiteral == 0 || written == len(out) {
					d.read, d.written, d.held, d.count = read, written, held, count
					return e&isEnd != 0
				}
				out[written] = byte(e.value())
				written++
				continue
			}
		}
		length := e.number(held)
		held, count = held>>e.length(), count-e.length()

		if e = d.distances.table[held&tableMask]; e&isMatch == 0 {
			if e = d.distances.long(held); e&isMatch == 0 {
				return false
			}
		}
		from, end := written-e.number(held), written+length
		held, count = held>>e.length(), count-e.length()

		switch {
		case from < 0 || end > len(out):
			return false
		case written-from >= min(length, 16) && end+16 <= len(out): // what is written past the end is overwritten later
			for ; written < end; written, from = written+16, from+16 {
				*(*[16]byte)(out[written : written+16]) = [16]byte(out[from : from+16])
			}
		default:
			for ; written < end; written, from = written+1, from+1 {
				out[written] = out[from]
			}
		}
		written = end
	}
}

// entry is a decoded symbol. From the lowest bit up it has a byte each for the length of its code with the extra bits that
// follow, and for that of the code alone, with the kind in the upper half. The value comes last.
type entry uint32

// The kinds of entry. One of no kind is a symbol that must not occur.
const (
	isLiteral entry = 1 << (12 + iota)
	isMatch
	isEnd
)

func (e entry) length() uint { return uint(e & 63) }

func (e entry) value() int { return int(e >> 16) }

// number is the length or the distance for which the entry stands, if it begins the bits held.
func (e entry) number(held uint64) int { return e.value() + int(held&(1<<e.length()-1)>>(e>>8&15)) }

// The symbols of section 3.2.5, as entries that lack their codes, and the codes of section 3.2.6.
var literalSymbols, distanceSymbols, fixedLengths = alphabets()

func alphabets() (literals, distances []entry, fixed []uint8) {
	// matches returns n symbols from a first value up, which get one more extra bit after each group but the first.
	matches := func(n, value, group int) (symbols []entry) {
		for i := range n {
			extra := max(i/group-1, 0)
			symbols = append(symbols, entry(value<<16|extra)|isMatch)
			value += 1 << extra
		}
		return symbols
	}
	for b := range entry(256) {
		literals = append(literals, b<<16|isLiteral)
	}
	literals = append(append(append(literals, isEnd), matches(28, 3, 4)...), 258<<16|isMatch, 0, 0)
	for _, run := range [][2]uint8{{144, 8}, {112, 9}, {24, 7}, {8, 8}, {32, 5}} {
		for range run[0] {
			fixed = append(fixed, run[1])
		}
	}
	return literals, append(matches(30, 1, 2), 0, 0), fixed
}

const (
	maxCodeBits = 15
	tableBits   = 11
	tableMask   = 1<<tableBits - 1
)

// huffman is a canonical Huffman code (section 3.2.2).
type huffman struct {
	// table is indexed by the next bits. It has 0 where they begin a longer code, or none.
	table [1 << tableBits]entry
	// sorted has the entries in the order of their codes. For each length, first is the lowest code, and starts its index.
	sorted [288]entry
	first  [maxCodeBits + 1]int
	starts [maxCodeBits + 2]int
}

// build makes the code in which each symbol has a length, or 0 if it is unused. It is false if there are too many of some length.
func (h *huffman) build(lengths []uint8, symbols []entry) bool {
	var counts [maxCodeBits + 1]int
	for _, n := range lengths {
		counts[n]++
	}
	for n, code := 1, 0; n <= maxCodeBits; n++ {
		h.first[n], h.starts[n+1] = code, h.starts[n]+counts[n]
		if code += counts[n]; code > 1<<n {
			return false
		}
		code *= 2
	}
	next := h.starts
	for symbol, n := range lengths {
		if n > 0 {
			h.sorted[next[n]] = symbols[symbol] + entry(n)<<8 + entry(n)
			next[n]++
		}
	}
	h.table[0] = 0
	for n := 1; n <= tableBits; n++ { // the table for n bits is that for one less twice over, and the codes of that length
		copy(h.table[1<<(n-1):], h.table[:1<<(n-1)])
		for i, e := range h.sorted[h.starts[n]:h.starts[n+1]] {
			h.table[bits.Reverse16(uint16(h.first[n]+i))>>(16-n)] = e
		}
	}
	return true
}

// long returns the entry of a code that is too long for the table, or 0 if the bits held begin none.
func (h *huffman) long(held uint64) entry {
	code := int(bits.Reverse16(uint16(held)))
	for n := tableBits + 1; n <= maxCodeBits; n++ {
		if i := code>>(16-n) - h.first[n]; i >= 0 && h.starts[n]+i < h.starts[n+1] {
			return h.sorted[h.starts[n]+i]
		}
	}
	return 0
}

// adler32 continues the checksum of RFC 1950. It takes eight bytes at a time: a product has, in its top 16 bits, the sum of
// four of them by the weights in the other factor.
func adler32(sum uint32, data []byte) uint32 {
	const modulus, run, lanes = 65521, 1 << 20, 0x00ff00ff00ff00ff
	a, b := uint64(sum&0xffff), uint64(sum>>16)
	for len(data) > 0 {
		part := data[:min(len(data), run)]
		data = data[len(part):]
		for ; len(part) >= 8; part = part[8:] {
			word := binary.LittleEndian.Uint64(part)
			even, odd := word&lanes, word>>8&lanes
			b += 8*a + (even*0x0008000600040002+odd*0x0007000500030001)>>48
			a += (even + odd) * 0x0001000100010001 >> 48
		}
		for _, c := range part {
			a += uint64(c)
			b += a
		}
		a, b = a%modulus, b%modulus
	}
	return uint32(b<<16 | a)
}
