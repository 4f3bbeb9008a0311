package tracer

import (
	"strings"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend/ptrace/step"
)

// trapAt returns the breakpoint that a thread may just have hit, or nil, and the address at which the thread should go
// on. For the trap that ends a displaced copy it returns a breakpoint that is not inserted, so that no plan runs.
func (s *addressSpace) trapAt(r *step.Regs) (*breakpoint, uint64) {
	at := r.PC() - host.pcAfterTrap
	if b := s.breakpoints[at]; b != nil {
		return b, at
	}
	if next := s.exitAt(at); next != 0 {
		return new(breakpoint), next
	}
	return nil, 0
}

// unpatched returns the code at an address as it is without breakpoints.
func (s *addressSpace) unpatched(at uint64) []byte {
	code := s.code(at, step.Longest)
	for i := range code {
		b := s.breakpoints[at+uint64(i)]
		if old, ok := s.unmapped[at+uint64(i)]; ok && b == nil && !s.isInFileMapping(at) {
			b = &old
		}
		if b != nil && strings.HasPrefix(string(code[i:]), b.Set.Trap()) {
			copy(code[i:], b.Code)
		}
	}
	return code
}

// isInFileMapping reports whether an address has a breakpoint and still maps that breakpoint's file.
func (s *addressSpace) isInFileMapping(at uint64) (own bool) {
	if b := s.breakpoints[at]; b != nil {
		_, own = s.mapsFileAt(at, b.file, b.offset)
	}
	return own
}

// instruction decodes the instruction that a breakpoint replaces.
func (s *addressSpace) instruction(at uint64, b *breakpoint) (_ step.Inst, err error) {
	if b.inst != nil && !b.volatile {
		return b.inst, nil
	}
	if code := s.unpatched(at); b.inst == nil || string(code) != b.Context {
		b.inst, err = b.Set.Decode(code)
		b.Context, b.displaced = string(code), 0
	}
	return b.inst, err
}

// isLongerThanTrap reports whether the instruction at a breakpoint is longer than the trap that replaces it.
func (s *addressSpace) isLongerThanTrap(at uint64, b *breakpoint) bool {
	_, whole := s.instruction(at, b)
	_, part := b.Set.Decode([]byte(b.Code))
	return whole == nil && part != nil
}

// code returns the bytes at an address, or as many as can be read.
func (s *addressSpace) code(at uint64, size int) []byte {
	p := make([]byte, size)
	n, _ := unix.Pread(int(s.mem.Fd()), p, int64(at))
	return p[:max(n, 0)]
}

func (s *addressSpace) has(at uint64, code string) bool { return string(s.code(at, len(code))) == code }

// replace changes code that other threads may be running, if it holds the expected bytes. For two bytes it writes the
// whole aligned word, because the memcpy of an arm64 kernel would store them one at a time.
func (s *addressSpace) replace(at uint64, from, to string) bool {
	start, size := at, len(from)
	if size == 2 {
		start, size = at&^3, 4
	}
	there := s.code(start, size)
	if len(there) < size || !strings.HasPrefix(string(there[at-start:]), from) {
		return false
	}
	copy(there[at-start:], to)
	return s.poke(start, there)
}
