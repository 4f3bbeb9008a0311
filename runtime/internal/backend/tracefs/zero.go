package tracefs

import (
	"bytes"
	"fmt"
	"slices"

	"probescript/internal/fetcharg"
)

// A uprobe's read that fails gives zeros. No other argument can say whether it did: each follows its pointers anew, and
// another thread may change a pointer or a page's protection between two, or between two words of an array. So a zero
// counts only where a read that is known to have worked saw it too. There are three such reads:
//
//   - a word with a byte that is not 0 on the same page;
//   - a string that is empty, for one byte;
//   - a word that is taken for a pointer, with a string 70 bytes before where it points. If the word was read and is 0,
//     that is FETCH_TOKEN_COMM, for which the kernel gives the thread's name.
//
// The last must not be given a real pointer, or it would read what was not asked for. So it takes a value that may be
// one from the second byte on, and leaves the first to a string.
const (
	zeroTest = "-70(%s):" + stringType
	// So many bytes of a range get a test for each word, and so many if its length is known only at the hit.
	maxProved, maxProvedOpen = 128, 64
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

// prove spends the room that is left on the zeros of a uprobe's pieces, from an index on: those of words first, then of
// short ranges such as structs, and last of long ones, which are mostly text.
func (l *layout) prove(first int) {
	if l.at.Source.InKernel() {
		return
	}
	l.proving = true
	for _, sizes := range [][2]int{{1, 8}, {9, maxProved}, {maxProved + 1, maxFixed}} {
		for i := first; i < len(l.pieces); i++ {
			if p := &l.pieces[i]; sizes[0] <= p.size && p.size <= sizes[1] && (!p.onStack || p.cluster == nil) {
				l.provePiece(p)
			}
		}
	}
}

func (l *layout) provePiece(p *piece) {
	if l.shallow { // any word may happen to point into a pager's region
		for i := range min(p.size, 8) {
			l.addProof(p, p.offset+int64(i), byEmptyString)
		}
		return
	}
	if p.size < l.at.CPU.WordSize {
		from := max(p.offset&^7, p.offset+int64(p.size)-8)
		l.addProof(p, from, byNeighbours)
		l.addProof(p, from, byZeroTest)
		return
	}
	size := min(p.size, maxProved)
	if !p.whole {
		size = min(size, maxProvedOpen)
	}
	l.addProof(p, p.offset, byEmptyString)
	for from := p.offset + 1; from < p.offset+int64(size); from += 8 {
		l.addProof(p, from, byZeroTest)
		l.addProof(p, from, byNeighbours)
	}
}

// addProof gives a piece a proof, if there is room.
func (l *layout) addProof(p *piece, offset int64, kind proofKind) {
	chain := p.chain.Plus(offset - p.offset)
	a := arg{typ: stringType, size: 4, witness: true}
	if kind == byNeighbours {
		a = wordsArg(8)
	} else if !l.strings {
		return
	}
	var ok bool
	if a.text, ok = chain.Arg(l.at, a.typ); kind == byZeroTest {
		a.text = fmt.Sprintf(zeroTest, a.text[:max(len(a.text)-len(":"+stringType), 0)])
		ok = ok && len(a.text) <= fetcharg.MaxText && len(chain.Offsets) < fetcharg.MaxOffsets
	}
	i := slices.IndexFunc(l.args, func(other arg) bool { return other.text == a.text })
	if i < 0 && ok && l.spend(a, 1) {
		i = l.add(a)
	}
	if i >= 0 {
		p.proofs, l.indirect = append(p.proofs, proof{i, offset, kind}), l.indirect || kind == byZeroTest
	}
}

// sureUntil returns how far from an offset towards an end the bytes of a uprobe's piece i are sure to have been read.
func (m *machine) sureUntil(i int, from, end uint64) uint64 {
	p, start := &m.layout.pieces[i], m.starts[i].at
	if m.isStale(p, p.arg) {
		return from
	}
	data, unit := m.values[p.arg].data, uint64(p.unit)
	for from < end {
		first := from - from%unit
		if !allZero(onPageOf(data[first:first+unit], start+first, start+from)) || p.onStack && m.isOnReadStack(i, start+from) {
			from = min(first+unit, from+page-(start+from)%page)
			continue
		}
		var zeros uint64
		for _, proof := range p.proofs {
			zeros = max(zeros, m.zerosAt(p, proof, start+uint64(proof.offset-p.offset), start+from))
		}
		if zeros == 0 {
			break
		}
		from = min(from+zeros, first+unit)
	}
	return min(from, end)
}

// isOnReadStack reports whether piece i, which lies on the thread's own stack, could read the page of an address at all.
func (m *machine) isOnReadStack(i int, at uint64) bool {
	p := &m.layout.pieces[i]
	return !allZero(onPageOf(m.values[p.arg].data, m.starts[i].at, at)) || p.cluster != nil &&
		slices.ContainsFunc(p.cluster.ends[:], func(w witness) bool { return len(m.values[w.arg].data) > 0 && m.onPage(i, w, at) })
}

// zerosAt counts the zeros from an address on that a proof shows, given where that begins.
func (m *machine) zerosAt(p *piece, proof proof, start, at uint64) uint64 {
	v, from := m.values[proof.arg], at-start
	switch {
	case proof.kind == byEmptyString && from == 0 && string(v.data) == "\x00":
		return 1
	case proof.kind == byZeroTest && from < 8 && bytes.Equal(v.data, m.comm):
		return 8 - from
	case proof.kind == byNeighbours && from < 8 && !m.isStale(p, proof.arg) && !allZero(onPageOf(v.data, start, at)):
		rest := v.data[from:min(8, from+page-at%page)]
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
