package codecopy

import (
	"bytes"
	"io"
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// Found gives, for the position of each copied breakpoint, that of an original.
type Found map[uint64]uint64

// wordSize is that of the bytes by which a trap is first judged.
const wordSize = 8

// index enters each breakpoint under the word that begins with it, and a return also under the one that ends with it.
func (s *Search) index() {
	s.words = map[string][]uint64{}
	enter := func(of, from uint64, code []byte) {
		words := []string{string(code)}
		for i := range code {
			other, ok := s.breakpoints[from+uint64(i)]
			if !ok {
				continue
			}
			var changed []string
			for _, word := range words {
				for _, with := range []string{other.Trap, other.replaced()} { // another may or may not have been inserted at the time
					if with == other.Trap || from+uint64(i) != of {
						changed = append(changed, (word[:i] + with + word[min(i+len(with), wordSize):])[:wordSize])
					}
				}
			}
			words = changed
		}
		for _, word := range words {
			s.words[word] = append(s.words[word], of)
		}
	}
	for of, b := range s.breakpoints {
		if !slices.Contains(s.traps, b.Trap) {
			s.traps = append(s.traps, b.Trap)
		}
		if len(b.Code) >= wordSize {
			enter(of, of, []byte(b.Code[:wordSize]))
		}
		if back := wordSize - len(b.Trap); b.returns() && len(s.original(of).before) >= back {
			before := s.original(of).before
			enter(of, of-uint64(back), slices.Concat(before[len(before)-back:], []byte(b.Trap)))
		}
	}
}

// InRange searches a range of memory or of a file.
func (s *Search) InRange(source io.ReaderAt, start, end uint64, known Evidence) Found {
	const chunk = 256 << 10
	if s.words == nil {
		s.index()
	}
	found := Found{}
	buffer := make([]byte, min(chunk+2*wordSize, end-start))
	for from := start; from < end && len(s.words) > 0; from += chunk {
		n, _ := source.ReadAt(buffer[:min(uint64(len(buffer)), end-from)], int64(from)) // as much as can be read
		code := buffer[:n]
		for _, trap := range s.traps {
			for i := nextTrap(code, 0, trap); i < n; i = nextTrap(code, i+1, trap) {
				beginning, ending := s.words[string(code[i:min(i+wordSize, n)])], s.words[string(code[max(i+len(trap)-wordSize, 0):i+len(trap)])]
				if beginning == nil && ending == nil {
					continue
				}
				at := from + uint64(i)
				if best := s.best(surroundingsIn(source, at), slices.Values(slices.Concat(beginning, ending)), known); best != nil {
					found[at] = best[0]
				}
			}
		}
	}
	return found
}

// nextTrap returns the index of the first trap at or after an index, or the length. It skips the middle of a long run of one byte, in
// which no copy can be recognized.
func nextTrap(code []byte, from int, trap string) int {
	i := bytes.Index(code[from:], []byte(trap))
	if i < 0 {
		return len(code)
	}
	i += from
	if i == 0 || code[i-1] != code[i] {
		return i
	}
	end := i
	for end < len(code) && code[end] == code[i] {
		end++
	}
	return max(i, end-wordSize)
}

// InFile searches a file, apart from its holes.
func (s *Search) InFile(path string, known Evidence) Found {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	found := Found{}
	for end := int64(0); ; {
		start, err := file.Seek(end, unix.SEEK_DATA)
		if err != nil {
			return found
		}
		if end, err = file.Seek(start, unix.SEEK_HOLE); err != nil || end <= start {
			return found
		}
		maps.Copy(found, s.InRange(file, uint64(start), uint64(end), known))
	}
}
