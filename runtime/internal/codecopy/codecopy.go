// Package codecopy finds the breakpoints that a program has copied along with its code, as hooking libraries and some JIT
// compilers do. A copy is a trap among the bytes that surround a breakpoint.
//
// This file judges one trap. scan.go searches a range of bytes, and process.go chooses the memory of a process to search.
package codecopy

import (
	"bytes"
	"io"
	"iter"
	"maps"
	"os"
	"slices"
	"strings"
)

// Breakpoint is one that may have been copied.
type Breakpoint struct {
	Trap string
	// Code is CodeSize bytes from there, as they are without traps. It is shorter where they end.
	Code string
}

// CodeSize is that of the longest instruction.
const CodeSize = 15

// Evidence is what is known of a trap, besides the bytes around it. The more there is, the fewer of those must match.
//
// Linkers pad functions with the same trap, so a file that was never probed can look like a copy. To overwrite padding in code does
// no harm, but data must not change by mistake.
type Evidence uint8

const (
	// InData is a trap in memory that the program cannot run.
	InData Evidence = iota
	// InCode is one in executable memory.
	InCode
	// Run is one that a thread has run.
	Run
	// Fatal is one that a thread has run, in a program that neither handles nor ignores SIGTRAP, and so expects no trap of its own.
	Fatal
)

// These many bytes must match, the trap included, for InData, InCode and Run.
const leastInData, leastInCode, leastRun = 32, 15, 8

// Search knows some breakpoints by their positions in the original code. It is for one goroutine at a time.
type Search struct {
	code        io.ReaderAt
	breakpoints map[uint64]Breakpoint
	originals   map[uint64]surroundings
	// words and traps are nil until a range is searched.
	words map[string][]uint64
	traps []string
}

// NewSearch returns a search for copies of some breakpoints. The code may or may not have their traps.
func NewSearch(code io.ReaderAt, breakpoints map[uint64]Breakpoint) *Search {
	return &Search{code: code, breakpoints: breakpoints, originals: map[uint64]surroundings{}}
}

// OriginalsOf returns the breakpoints of which the trap at a position is most like a copy. The trap may have gone since. It returns
// none if they have replaced different code.
func (s *Search) OriginalsOf(source io.ReaderAt, at uint64, known Evidence) []uint64 {
	return s.best(surroundingsIn(source, at), maps.Keys(s.breakpoints), known)
}

// IsCopy reports whether the trap at a position is like a copy of one breakpoint.
func (s *Search) IsCopy(source io.ReaderAt, at, of uint64, known Evidence) bool {
	return s.likeness(surroundingsIn(source, at), of, known) > 0
}

func (s *Search) best(seen surroundings, candidates iter.Seq[uint64], known Evidence) (best []uint64) {
	most := 1
	for of := range candidates {
		switch likeness := s.likeness(seen, of, known); {
		case likeness > most:
			best, most = []uint64{of}, likeness
		case likeness == most:
			best = append(best, of)
		}
	}
	if slices.ContainsFunc(best, func(of uint64) bool { return s.breakpoints[of].replaced() != s.breakpoints[best[0]].replaced() }) {
		return nil
	}
	return best
}

func (b Breakpoint) replaced() string { return b.Code[:min(len(b.Trap), len(b.Code))] }

// returns reports whether the breakpoint is on the ret of x86 or arm64.
func (b Breakpoint) returns() bool {
	return b.replaced() == "\xc3" || b.replaced() == "\xc0\x03\x5f\xd6"
}

// near is how many bytes after a trap show padding, or a copy for Fatal.
const near = 4

// isLast reports whether the breakpoint is at the end of a function. What follows is then padding and a prologue like any other.
func (b Breakpoint) isLast() bool {
	return b.returns() || strings.Contains(b.Code[len(b.replaced()):min(len(b.Trap)+near, len(b.Code))], b.Trap)
}

// surroundings is the code on each side of a place. After begins with the place itself.
type surroundings struct{ before, after []byte }

func surroundingsIn(source io.ReaderAt, at uint64) surroundings {
	const ahead = 256 // enough to tell two functions apart that begin alike
	read := func(from, size uint64) []byte {
		data := make([]byte, size)
		n, _ := source.ReadAt(data, int64(from)) // as much as there is
		return data[:n]
	}
	seen := surroundings{after: read(at, ahead)}
	for _, back := range []uint64{min(at, leastInData), min(at%uint64(os.Getpagesize()), leastInData)} { // the page before may be missing
		if before := read(at-back, back); len(before) == int(back) {
			seen.before = before
			break
		}
	}
	return seen
}

func (s *Search) original(of uint64) surroundings {
	original, ok := s.originals[of]
	if !ok {
		code := s.breakpoints[of].Code
		original = surroundingsIn(s.code, of)
		original.after = append([]byte(code), original.after[min(len(code), len(original.after)):]...)
		s.originals[of] = original
	}
	return original
}

// likeness counts the bytes around a trap that are as around a breakpoint. It is 0 unless they are enough to show a copy.
func (s *Search) likeness(seen surroundings, of uint64, known Evidence) int {
	b := s.breakpoints[of]
	size := len(b.Trap)
	if len(seen.after) < size || len(b.Code) < size {
		return 0
	}
	if there := string(seen.after[:size]); there != b.Trap && there != b.replaced() {
		return 0
	}
	original := s.original(of)
	before, _ := alike(seen.before, original.before, b.Trap, backward)
	if variety(before) <= 2 { // padding
		before = nil
	}
	after, rest := alike(seen.after[size:], original.after[size:], b.Trap, forward)
	after = append(after, b.Trap...)
	enough, isPlaced := false, !b.isLast() || before != nil
	switch both := slices.Concat(before, after); known {
	case InData:
		endsThere := variety(after) > leastInData/4 && len(bytes.Trim(rest[:min(len(rest), max(leastInData-len(after), 0))], "\x00")) == 0
		isLong := isVaried(before, leastInData, leastInData/4)
		enough = len(after) >= leastInCode && (endsThere && !b.isLast() || isLong) || isLong && b.returns()
	case InCode:
		enough = isVaried(both, leastInCode, 4) && isPlaced
	case Run:
		enough = isVaried(both, leastRun, 4) && isPlaced
	case Fatal:
		enough = isVaried(both, size+near, 2)
	}
	if !enough {
		return 0
	}
	return len(before) + len(after)
}

// A direction splits the next instruction unit, of some size, off the code.
type direction func(code []byte, size int) (next, rest []byte)

func forward(code []byte, size int) (next, rest []byte) { return code[:size], code[size:] }
func backward(code []byte, size int) (next, rest []byte) {
	return code[len(code)-size:], code[:len(code)-size]
}

// alike returns the bytes of a copy that are as in the original, up to the first that are not, and the rest of the copy. It passes over
// a trap on either side, since other breakpoints come and go.
func alike(copied, original []byte, trap string, split direction) (same, rest []byte) {
	for len(copied) >= len(trap) && len(original) >= len(trap) {
		got, copiedRest := split(copied, len(trap))
		want, originalRest := split(original, len(trap))
		if bytes.Equal(got, want) {
			same = append(same, got...)
		} else if string(got) != trap && string(want) != trap {
			break
		}
		copied, original = copiedRest, originalRest
	}
	return same, copied
}

// variety counts distinct bytes. Code with few may be padding, which matches anywhere.
func variety(code []byte) int { return len(slices.Compact(slices.Sorted(slices.Values(code)))) }

// isVaried reports whether some code has at least a size, and more than some variety.
func isVaried(code []byte, size, above int) bool { return len(code) >= size && variety(code) > above }
