package fetch

import (
	"bytes"
	"fmt"
	"slices"

	"probescript/internal/fetcharg"
)

// A uprobe's read that fails gives zeros. No other argument can say whether it did: each follows its pointers anew, and
// another thread may change a pointer or a page's protection between two. So a zero counts only where a read that is
// known to have worked saw it too. There are three such reads:
//
//   - a word or an array with a byte that is not 0 on the same page;
//   - a string that is empty, for one byte;
//   - a word that is taken for a pointer, with a string 70 bytes before where it points. If the word was read and is 0,
//     that is FETCH_TOKEN_COMM, for which the kernel gives the thread's name.
//
// The last must not be given a real pointer, or it would read what was not asked for. So it takes a value that may be
// one from the second byte on, and leaves the first to a string.
const (
	zeroTest = "-70(%s):" + stringType
	// maxProved is the longest range that is worth a test for each word, and fewProved how many values are.
	maxProved, fewProved = 128, 16
	// The values leave so many arguments and so much text for proofs.
	proofArgs, proofText = 4, 160
)

// proof is an argument that may show zeros at an offset from where a piece's own is counted.
type proof struct {
	arg    int
	offset int64
	kind   proofKind
}

type proofKind uint8

const (
	byNeighbours proofKind = iota
	byEmptyString
	byZeroTest
)

// prove spends the room that is left on the pieces that may be all zeros.
func (l *layout) prove() {
	l.proving = true
	var wanted []*piece
	for i := range l.pieces {
		if p := &l.pieces[i]; p.wanted && (!p.onStack || p.cluster == nil) {
			wanted = append(wanted, p)
		}
	}
	if len(wanted) > fewProved {
		l.proveTogether(wanted)
	}
	for _, p := range wanted {
		l.proveAlone(p)
	}
}

// proveTogether reads the pieces behind each pointer once more, as an array.
func (l *layout) proveTogether(pieces []*piece) {
	for len(pieces) > 0 {
		first, rest := pieces[0], []*piece(nil)
		low, high := first.offset, first.offset
		var near []*piece
		for _, p := range pieces {
			from, to := min(low, p.offset), max(high, p.offset+int64(p.size))
			if p.pointer == first.pointer && p.register == first.register && to-from <= maxArray {
				near, low, high = append(near, p), from, to
			} else {
				rest = append(rest, p)
			}
		}
		if pieces = rest; len(near) > 2 {
			l.addProof(low, byNeighbours, int(high-low+7)&^7, near...)
		}
	}
}

func (l *layout) proveAlone(p *piece) {
	switch {
	case p.size < l.at.CPU.WordSize:
		from := max(p.offset&^7, p.offset+int64(p.size)-8)
		l.addProof(from, byNeighbours, 8, p)
		l.addProof(from, byZeroTest, 0, p)
	case p.size <= maxProved:
		l.addProof(p.offset, byEmptyString, 0, p)
		from := p.offset + 1
		for ; from < p.offset+int64(p.size); from += 8 {
			l.addProof(from, byZeroTest, 0, p)
		}
		l.addProof(from-8, byNeighbours, 8, p)
	}
}

// addProof gives pieces behind one pointer a proof, if there is room. Size is that of the neighbours.
func (l *layout) addProof(offset int64, kind proofKind, size int, pieces ...*piece) {
	first := pieces[0]
	place := first.place.Plus(offset - first.offset)
	a := arg{typ: stringType, size: 4, witness: true}
	if kind == byNeighbours {
		a = wordsArg(size)
	} else if !l.strings {
		return
	}
	var ok bool
	if a.text, ok = place.Arg(l.at, a.typ); kind == byZeroTest {
		a.text = fmt.Sprintf(zeroTest, a.text[:max(len(a.text)-len(":"+stringType), 0)])
		ok = ok && len(a.text) <= fetcharg.MaxText && len(place.Offsets) < fetcharg.MaxOffsets
	}
	i := slices.IndexFunc(l.args, func(other arg) bool { return other.text == a.text })
	if i < 0 && ok && l.spend(a, 1) {
		i = l.add(a)
	}
	for _, p := range pieces {
		if i >= 0 {
			p.proofs = append(p.proofs, proof{i, offset, kind})
		}
	}
}

// provesZeros reports whether the bytes of piece i from an address to another, on one page, were all seen to be 0.
func (m *machine) provesZeros(i int, at, end uint64) bool {
	p := &m.layout.pieces[i]
	for at < end {
		before := at
		for _, proof := range p.proofs {
			at += m.zerosAt(p, proof, m.places[i].at+uint64(proof.offset-p.offset), at)
		}
		if at == before {
			return false
		}
	}
	return true
}

// zerosAt counts the zeros from an address on that a proof shows, given where that begins.
func (m *machine) zerosAt(p *piece, proof proof, start, at uint64) uint64 {
	v, from := m.values[proof.arg], at-start
	switch {
	case proof.kind == byEmptyString && from == 0 && string(v.data) == "\x00":
		return 1
	case proof.kind == byZeroTest && from < 8 && bytes.Equal(v.data, m.comm):
		return 8 - from
	case proof.kind == byNeighbours && from < uint64(len(v.data)) && !m.isStale(p, proof.arg) && !allZero(onPageOf(v.data, start, at)):
		rest := v.data[from:]
		return uint64(len(rest) - len(bytes.TrimLeft(rest, "\x00")))
	}
	return 0
}

// onPageOf returns the part of data, which begins at start, that lies on the page of an address within it.
func onPageOf(data []byte, start, at uint64) []byte {
	offset := at - start
	return data[offset-min(offset, at%page) : min(uint64(len(data)), offset+page-at%page)]
}

func allZero(data []byte) bool {
	return !slices.ContainsFunc(data, func(b byte) bool { return b != 0 })
}
