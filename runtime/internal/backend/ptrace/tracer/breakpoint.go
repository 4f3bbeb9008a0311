package tracer

import (
	"strings"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/backend/ptrace/step"
)

// trapAt returns the breakpoint that a thread may just have hit, or nil, and the address of the instruction that is
// then due. The one at the end of a detour is off, so that the thread just goes on there.
func (s *space) trapAt(r *step.Regs) (*breakpoint, uint64) {
	at := r.PC() - host.pastTrap
	if b := s.breakpoints[at]; b != nil {
		return b, at
	}
	if next := s.exitAt(at); next != 0 {
		return new(breakpoint), next
	}
	return nil, 0
}

// unpatched returns the code at an address as it is without breakpoints.
func (s *space) unpatched(at uint64) []byte {
	code := s.code(at, step.Longest)
	for i := range code {
		b := s.breakpoints[at+uint64(i)]
		if old, ok := s.vacated[at+uint64(i)]; ok && b == nil && !s.isOwn(at) {
			b = &old
		}
		if b != nil && strings.HasPrefix(string(code[i:]), b.Set.Trap()) {
			copy(code[i:], b.Code)
		}
	}
	return code
}

// isOwn reports whether an address has a breakpoint in the mapping of its file.
func (s *space) isOwn(at uint64) (own bool) {
	if b := s.breakpoints[at]; b != nil {
		_, own = s.holds(at, b.file, b.offset)
	}
	return own
}

// instruction returns what a breakpoint stands in for.
func (s *space) instruction(at uint64, b *breakpoint) (_ step.Inst, err error) {
	if b.inst != nil && !b.volatile {
		return b.inst, nil
	}
	if code := s.unpatched(at); b.inst == nil || string(code) != b.Context {
		b.inst, err = b.Set.Decode(code)
		b.Context, b.detour = string(code), 0
	}
	return b.inst, err
}

// isLong reports whether that is longer than the breakpoint.
func (s *space) isLong(at uint64, b *breakpoint) bool {
	_, whole := s.instruction(at, b)
	_, part := b.Set.Decode([]byte(b.Code))
	return whole == nil && part != nil
}

// code returns the bytes at an address, or as many as can be read.
func (s *space) code(at uint64, size int) []byte {
	p := make([]byte, size)
	n, _ := unix.Pread(int(s.mem.Fd()), p, int64(at))
	return p[:max(n, 0)]
}

func (s *space) has(at uint64, code string) bool { return string(s.code(at, len(code))) == code }

// replace changes code that other threads may be running. It writes a whole word for half of one, which the memcpy of
// an arm64 kernel would store a byte at a time.
func (s *space) replace(at uint64, from, to string) bool {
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
