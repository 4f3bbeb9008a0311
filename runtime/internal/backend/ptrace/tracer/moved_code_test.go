package tracer

import (
	"slices"
	"testing"

	"probescript/internal/addr"
	"probescript/runtime/internal/procfs"
)

const (
	anonymousText = "11000-12000 r-xp 00000000 00:00 0 \n"
	otherCode     = "\x31\xc0\x48\x8b\x07\x48\x85\xc0\x74\x03\xff\xe0\x90\xc3\x90"
)

func TestLoadBiases(t *testing.T) {
	// The data begins in the last page of the text, and is loaded one page higher.
	segments := []Segment{{Address: 0, Offset: 0, Size: 0x1800}, {Address: 0x2800, Offset: 0x1800, Size: 0x1000}}
	for offset, want := range map[addr.Offset][]uint64{0: {0x50000}, 0x1000: {0x4e000, 0x4f000}, 0x2000: {0x4d000}, 0x3000: nil} {
		r := region{procfs.Region{Start: 0x50000, End: 0x51000, Offset: offset}}
		if got := loadBiases(r, segments); !slices.Equal(got, want) {
			t.Errorf("the page at offset %v gave %#x, want %#x", offset, got, want)
		}
	}
}

func TestFindMoved(t *testing.T) {
	for _, c := range []struct {
		name, text, code string
		found, inexact   bool
	}{
		{"moved to anonymous memory", anonymousText, prologue, true, false},
		{"moved to huge pages", "11000-12000 r-xp 00000000 00:0f 9 /anon_hugepage (deleted)\n", prologue, true, false},
		{"not copied back yet", anonymousText, "", false, false},
		{"not executable yet", "11000-12000 rw-p 00000000 00:00 0 \n", prologue, false, false},
		{"replaced by other code", anonymousText, otherCode, false, true},
		{"another file with the same code", "11000-12000 r-xp 00001000 08:01 9 /lib/other.so\n", prologue, false, false},
	} {
		th := fakeThread(t)
		th.tracer.addPoint()
		th.space.remap(t, programHeader+c.text)
		th.space.poke(inProgram, []byte(c.code))
		th.tracer.findMoved(th)
		if found, inexact := th.space.breakpoints[inProgram] != nil, th.tracer.inexact[1]; found != c.found || inexact != c.inexact {
			t.Errorf("%s: found: %t, inexact: %t", c.name, found, inexact)
		}
	}
}

func TestFindRemapped(t *testing.T) {
	const writable = "11000-12000 rw-p 00000000 00:00 0 \n"
	for _, c := range []struct {
		name, text, code string
		found, inserted  bool
	}{
		{"still unmapped", "", "", false, false},
		{"back with its breakpoint", anonymousText, trapped, true, true},
		{"back with it, and not executable yet", writable, trapped, true, true},
		{"back without it", anonymousText, prologue, true, false},
		{"data that looks like the code", writable, prologue, false, false},
		{"other code", anonymousText, otherCode, false, false},
	} {
		th := fakeThread(t)
		s := th.space
		s.unmapped[inProgram] = *th.tracer.addPoint()
		s.remap(t, programHeader+c.text)
		s.poke(inProgram, []byte(c.code))
		s.findRemapped()
		if b := s.breakpoints[inProgram]; (b != nil) != c.found || b != nil && b.inserted != c.inserted {
			t.Errorf("%s: got %+v", c.name, b)
		}
	}
}
