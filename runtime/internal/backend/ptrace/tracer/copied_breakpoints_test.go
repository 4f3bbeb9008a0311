package tracer

import (
	"strings"
	"testing"

	"probescript/runtime/internal/backend/ptrace/step"
)

func TestRemoveCopies(t *testing.T) {
	const at, anonymous = 0x40100, "40000-41000 rwxp 00000000 00:00 0 \n"
	padding := strings.Repeat("\x90", step.Longest)
	for _, c := range []struct {
		name, region, original, copied string
		restored                       bool
	}{
		{"a copy in anonymous memory", anonymous, prologue, trapped, true},
		{"a copy in a memfd", "40000-41000 r-xp 00000000 00:01 9 /memfd:jit (deleted)\n", prologue, trapped, true},
		{"a copy in a shared file", "40000-41000 rwxs 00000000 08:01 9 /tmp/cache\n", prologue, trapped, true},
		{"the same bytes in a library", "40000-41000 r-xp 00000000 08:01 9 /lib/other.so\n", prologue, trapped, false},
		{"the same bytes as data", "40000-41000 rw-p 00000000 00:00 0 \n", prologue, trapped, false},
		{"code that only begins alike", anonymous, prologue, trapped[:step.Longest-1] + "\x00", false},
		{"the program's own int3 in padding", anonymous, padding, "\xcc" + padding[1:], false},
	} {
		th := fakeThread(t)
		s, b := th.space, th.tracer.addPoint()
		s.breakpoints[inProgram], b.Code, b.Context = b, c.original[:1], c.original
		s.remap(t, programText+c.region)
		s.poke(inProgram, []byte("\xcc"+c.original[1:]))
		s.poke(at, []byte(c.copied))
		th.tracer.removeCopies(th)
		want := c.copied
		if c.restored {
			want = c.original
		}
		if !s.has(at, want) || !s.has(inProgram, "\xcc") {
			t.Errorf("%s: the copy is %x, and the original %x", c.name, s.code(at, len(want)), s.code(inProgram, len(want)))
		}
	}
}
