package textguard

import (
	"bytes"
	"encoding/binary"
	"os"
	"slices"
	"strings"

	"probescript/internal/addr"
	"probescript/runtime/internal/procfs"
)

// A copy that has not run when the trace ends would trap when no one is there to mend it. So the guard looks for such copies last.

// minAlikeUnrun is minAlike for a trap that no thread has run, and that may therefore be data.
const minAlikeUnrun = 15

// sweepCopies takes the breakpoints out of the copies in the executable memory of the traced processes.
func (g *Guard) sweepCopies() {
	var index *neighbours
	for _, pid := range g.config.Traced() {
		regions, _ := procfs.AllMaps(pid)
		if pid == os.Getpid() || !slices.ContainsFunc(regions, g.isProbed) {
			continue
		}
		regions = slices.DeleteFunc(regions, func(r procfs.Region) bool { return !mayHoldCopies(r) || g.isProbed(r) })
		if len(regions) == 0 || procfs.Status(pid, "TracerPid") != "0" { // a trap may be a debugger's
			continue
		}
		_ = g.mend(pid, func(m memory) error { // most fail because the process has gone
			if index == nil {
				index = g.indexNeighbours()
			}
			for _, r := range regions {
				g.sweepRegion(m, r, index)
			}
			return nil
		})
	}
}

// mayHoldCopies reports whether a region is code that the program itself has supplied.
func mayHoldCopies(r procfs.Region) bool {
	isKernels := r.Name == "[vdso]" || r.Name == "[vsyscall]" || strings.HasPrefix(r.Name, "[uprobes")
	return r.Executable && !isKernels && (r.File.Inode == 0 || r.Shared || r.Writable || strings.HasPrefix(r.Name, "/memfd:"))
}

// neighbourSize is that of a word by which a trap is first judged.
const neighbourSize = 8

// neighbours has the word that ends with each breakpoint and the one that begins with it, both with and without the other traps there.
type neighbours struct {
	trap  []byte
	words map[[neighbourSize]byte]bool
}

func (g *Guard) indexNeighbours() *neighbours {
	index := &neighbours{trap: g.files[0].trap, words: map[[neighbourSize]byte]bool{}}
	for _, f := range g.files {
		for _, b := range f.breakpoints {
			original := f.original(b)
			code, first := slices.Concat(original.before, original.after), b.Offset-addr.Offset(len(original.before))
			for _, trapped := range [][]*breakpoint{{b}, f.between(first, addr.Runtime(len(code)))} {
				for _, other := range trapped {
					copy(code[other.Offset-first:], f.trap)
				}
				for _, word := range index.wordsAround(code, len(original.before)) {
					index.words[[neighbourSize]byte(word)] = true
				}
			}
		}
	}
	return index
}

// wordsAround returns the words that end and that begin with the trap at a place, as far as the code has them.
func (n *neighbours) wordsAround(code []byte, at int) (words [][]byte) {
	for _, from := range []int{at + len(n.trap) - neighbourSize, at} {
		if from >= 0 && from+neighbourSize <= len(code) {
			words = append(words, code[from:][:neighbourSize])
		}
	}
	return words
}

// suspects returns the places in some code of the traps that have a known word.
func (n *neighbours) suspects(code []byte) (places []int) {
	padding := bytes.Repeat(n.trap, 2)
	for at := 0; ; at += len(n.trap) {
		next := bytes.Index(code[at:], n.trap)
		if at += next; next < 0 {
			return places
		}
		if at >= len(n.trap) && bytes.HasPrefix(code[at-len(n.trap):], padding) && bytes.HasPrefix(code[at:], padding) {
			continue
		}
		if slices.ContainsFunc(n.wordsAround(code, at), func(word []byte) bool { return n.words[[neighbourSize]byte(word)] }) {
			places = append(places, at)
		}
	}
}

// sweepRegion lifts the copied breakpoints in one region. The lock is held.
func (g *Guard) sweepRegion(m memory, r procfs.Region, index *neighbours) {
	data := make([]byte, min(step, r.End-r.Start)+2*neighbourSize)
	for from := r.Start; from < r.End; from += step {
		if !r.Shared && r.File.Inode == 0 && isUntouched(m.pid, from, min(from+step, r.End)) { // a JIT compiler reserves far more than it uses
			continue
		}
		n, _ := m.ReadAt(data[:min(addr.Runtime(len(data)), r.End-from)], int64(from)) // as much as can be read
		for _, place := range index.suspects(data[:n]) {
			at := from + addr.Runtime(place)
			if sources := g.sourcesOf(surroundingsIn(m, int64(at), int64(r.Start)), minAlikeUnrun); sources != nil {
				_, _ = m.lift(sources[0].file, sources[0].breakpoint, at) // nothing else could be done
			}
		}
	}
}

// isUntouched reports whether no page in a range is in memory or in swap, according to /proc/PID/pagemap.
func isUntouched(pid int, from, to addr.Runtime) bool {
	const entrySize, presentOrSwapped = 8, 3 << 62
	file, err := os.Open(procfs.Dir(pid) + "/pagemap")
	if err != nil {
		return false
	}
	defer file.Close()
	page := addr.Runtime(os.Getpagesize())
	entries := make([]byte, (to-from)/page*entrySize)
	if _, err := file.ReadAt(entries, int64(from/page*entrySize)); err != nil {
		return false
	}
	for entry := range slices.Chunk(entries, entrySize) {
		if binary.NativeEndian.Uint64(entry)&presentOrSwapped != 0 {
			return false
		}
	}
	return true
}
