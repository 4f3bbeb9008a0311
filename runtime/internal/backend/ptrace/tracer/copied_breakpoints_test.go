package tracer

import (
	"maps"
	"slices"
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

func TestFindCopies(t *testing.T) {
	const (
		body    = prologue + "\xcd\x48\x8b\x07\x48\x85\xc0\x74\x0b\xff\xd0\x31\xd2\x48\x83\xc4\x28\x5b\x5d"
		padding = "\xcc\xcc\xcc\xcc\xcc"
		twin    = "\x50" + "\x48\x89\xe5\x41\x57\x41\x56\x53\x48\x83\xec\x28\x89\x7d" + "\x01\x02\x03\x04"
		junk    = "0123456789abcdefghijklmnopqrstuvwxyz"
		text    = body + "\xc3" + padding + body + junk + twin + junk

		ret, other = len(body), len(text) - len(junk) - len(twin)
	)
	for _, c := range []struct {
		name        string
		breakpoints []int
		searched    string
		// These are the offsets of the originals that are found, in the order of their copies.
		inCode, inData []int
	}{
		{"a whole function", []int{0}, "\xcc" + body[1:] + junk, []int{0}, []int{0}},
		{"its start among other bytes", []int{0}, trapped + junk, []int{0}, nil},
		{"its start and then zeros", []int{0}, trapped + "\x00\x00", []int{0}, []int{0}},
		{"two breakpoints", []int{0, 4}, "\xcc" + body[1:4] + "\xcc" + body[5:] + text[ret:], []int{0, 4}, []int{0, 4}},
		{"the first of two", []int{0, 4}, "\xcc" + body[1:] + junk, []int{0}, []int{0}},
		{"an int3 that is no breakpoint", []int{0}, "\xcc" + body[1:4] + "\xcc" + body[5:], nil, nil},
		{"a return", []int{ret}, body + "\xcc" + padding + body, []int{ret}, []int{ret}},
		{"longer padding before the same function", []int{ret}, junk + "\xcc" + padding + body, nil, nil},
		{"one of two that begin alike", []int{0, other}, "\xcc" + twin[1:] + junk, []int{other}, []int{other}},
		{"either of them", []int{0, other}, trapped + junk, nil, nil},
	} {
		s := fakeThread(t).space
		s.poke(inProgram, []byte(text))
		for _, at := range c.breakpoints {
			s.breakpoints[inProgram+uint64(at)] = &breakpoint{Original: Original{step.AMD64, text[at : at+1], text[at : at+step.Longest]}}
			s.poke(inProgram+uint64(at), []byte("\xcc"))
		}
		for kind, want := range map[content][]int{asCode: c.inCode, asData: c.inData} {
			var got []int
			found := s.newCopySearch().find(strings.NewReader(c.searched), span{0, uint64(len(c.searched))}, kind)
			for _, at := range slices.Sorted(maps.Keys(found)) {
				got = append(got, int(found[at]-inProgram))
			}
			if !slices.Equal(got, want) {
				t.Errorf("%s, as code %t: found copies of %v, want %v", c.name, kind == asCode, got, want)
			}
		}
	}
}
