package offload_test

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"strings"

	"probescript/internal/arch"
	"probescript/internal/plan"
)

// The made-up process. Its only memory is one page.
const (
	pid      = 100
	pageAt   = 0x40000
	pageSize = 4096
	unmapped = 0x10000
)

// hit is a made-up call of f in testdata/edges.c, at its first instruction.
type hit struct {
	time, tid uint64
	comm      string
	registers map[arch.Reg]uint64
	page      [pageSize]byte
}

var edgeWords = []int64{
	0, 1, 2, 3, 7, 40, 63, 64, 65, 1000, -1, -2, -7, -100, math.MaxInt32, math.MinInt32, math.MaxUint32, 1 << 32,
	1<<53 - 1, 1 << 53, 1<<53 + 1, -1<<53 - 1, 1 << 62, -1 << 62, math.MaxInt64, math.MinInt64, math.MinInt64 + 1,
}

// edgeTexts have lengths on both sides of a word, and of the 127 bytes that the steps read.
var edgeTexts = []string{
	"", "a", "ab", "abc", "b", "abcdefgh", "abcdefghi", "\xff", "12",
	strings.Repeat("a", 127), strings.Repeat("a", 128), strings.Repeat("a", 300),
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// newHit makes up a hit. If it is damaged, its pointers may be NULL or lead to memory that cannot be read.
func newHit(r *rand.Rand, cpu *arch.CPU, time uint64, damaged bool) *hit {
	h := &hit{time: time, tid: pid + r.Uint64N(2), comm: oneOf(r, "t", "ta", "a-longer-name"), registers: map[arch.Reg]uint64{}}
	word := func() uint64 {
		if r.IntN(3) > 0 {
			return uint64(oneOf(r, edgeWords...))
		}
		return uint64(r.Int64N(41)-20) << oneOf(r, 0, 0, 0, r.IntN(60))
	}
	const itemSize, unterminatedSize = 48, 300
	used := itemSize // the struct item comes first
	store := func(text string) uint64 {
		at := used
		used += copy(h.page[at:], text) + 1
		return uint64(pageAt + at)
	}
	copy(h.page[pageSize-unterminatedSize:], strings.Repeat("a", unterminatedSize))
	text := func() uint64 {
		if damaged && r.IntN(5) == 0 {
			return oneOf[uint64](r, 0, unmapped, pageAt+pageSize-unterminatedSize)
		}
		return store(oneOf(r, edgeTexts...))
	}

	order, item := binary.LittleEndian, h.page[:itemSize]
	order.PutUint64(item[0:], word())                                  // n
	item[8], item[9] = byte(word()), byte(r.IntN(2))                   // small, flag
	order.PutUint32(item[12:], uint32(oneOf(r, 0, 5, -2, 3)))          // colour
	copy(item[16:], oneOf(r, "\x00xxxxx", "ab\x00cde", "abcdef", "b")) // name
	order.PutUint64(item[24:], store("ab\x00c"))                       // bytes
	order.PutUint32(item[32:], uint32(r.IntN(6)-1))                    // size
	order.PutUint64(item[40:], text())                                 // other
	p := uint64(pageAt)
	if damaged && r.IntN(8) == 0 {
		p = oneOf[uint64](r, 0, unmapped)
	}
	for i, argument := range []uint64{word(), word(), word(), word(), text(), p} {
		h.registers[cpu.Args[i]] = argument
	}
	return h
}

// machine implements plan.HandlerMachine.
type machine struct {
	*hit
	state *plan.HandlerState
}

func (m machine) Reg(r arch.Reg) (uint64, plan.Fault) { return m.registers[r], plan.OK }
func (m machine) Stack([]byte) int                    { return 0 }
func (m machine) Now() uint64                         { return m.time }
func (m machine) State() *plan.HandlerState           { return m.state }

func (m machine) Read(at uint64, p []byte) (int, plan.Fault) {
	n := 0
	if offset := at - pageAt; offset < pageSize {
		n = copy(p, m.page[offset:])
	}
	if n < len(p) {
		return n, plan.Unreadable
	}
	return n, plan.OK
}

func (m machine) Fact(f plan.Fact) uint64 {
	var comm [16]byte
	copy(comm[:], m.comm)
	return [...]uint64{
		plan.FactPID: pid, plan.FactTID: m.tid, plan.FactCPU: 0,
		plan.FactCommLow: binary.LittleEndian.Uint64(comm[:]), plan.FactCommHigh: binary.LittleEndian.Uint64(comm[8:]),
	}[f]
}
