package step

import (
	"errors"
	"io"
)

// flow is what Check needs to know of an ARM, Thumb or arm64 instruction.
type flow struct {
	size int64
	// jump is the distance to where it may branch, or 0.
	jump int64
	// ends says that the next instruction does not follow it, or only after a call.
	ends bool
	// reserves is set for a load-exclusive, and commits for a store-exclusive.
	reserves, commits bool
}

func (f flow) shape() flow { return f }

func (f flow) MayCallOrReturn() bool { return f.ends }

func (f flow) RunTo() uint64 { return 0 }

// Check returns the bytes that a breakpoint would replace at an offset of a file, or says why threads could not be got
// past one there.
func (s Set) Check(file io.ReaderAt, offset int64) (replaced string, err error) {
	size := len(s.Trap())
	if offset%int64(size) != 0 {
		return "", errInvalid
	}
	code := codeAt(file, offset)
	if _, err := s.Decode(code); err != nil {
		return "", err
	}
	if s.isExclusive(file, offset) {
		return "", errors.New("it lies between a load-exclusive and its store-exclusive, which a breakpoint there would fail for ever; " +
			"probe an instruction before or after those")
	}
	return string(code[:size]), nil
}

func codeAt(file io.ReaderAt, offset int64) []byte {
	code := make([]byte, Longest)
	n, _ := file.ReadAt(code, offset) // What is missing cannot be decoded.
	return code[:n]
}

// isExclusive reports whether a path leads from an offset to a store-exclusive with no load-exclusive on the way.
func (s Set) isExclusive(file io.ReaderAt, offset int64) bool {
	const most = 64 // The architecture promises progress only to a sequence of 32 instructions.
	seen := map[int64]bool{}
	for todo := []int64{offset}; len(todo) > 0 && len(seen) < most; todo = todo[1:] {
		at := todo[0]
		if seen[at] {
			continue
		}
		seen[at] = true
		in, _ := s.Decode(codeAt(file, at))
		shaped, ok := in.(interface{ shape() flow })
		if !ok {
			continue
		}
		switch f := shaped.shape(); {
		case f.commits:
			return true
		case f.reserves:
		case f.ends:
			todo = append(todo, at+f.jump)
		default:
			todo = append(todo, at+f.size, at+f.jump)
		}
	}
	return false
}
