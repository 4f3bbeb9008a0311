package tracer

import "testing"

func TestVerify(t *testing.T) {
	for _, c := range []struct {
		name, text, code string
		ran              bool
		// want is the state of the breakpoint, which was inserted.
		want    string
		inexact bool
	}{
		{"untouched", programText, trapped, true, "inserted", false},
		{"its page was discarded", programText, prologue, false, "removed", false},
		{"the same, while other threads ran", programText, prologue, true, "removed", true},
		{"overwritten", programText, otherCode, false, "failed", true},
		{"unmapped", "", "", false, "unmapped", false},
		{"moved, and not copied back yet", anonymousText, "", true, "inserted", false},
		{"moved with its breakpoint", anonymousText, trapped, true, "inserted", false},
		{"moved without it", anonymousText, prologue, false, "removed", false},
		{"replaced by anonymous code", anonymousText, otherCode, false, "forgotten", true},
		{"replaced by another file", "11000-12000 r-xp 00001000 08:01 9 /lib/other.so\n", otherCode, false, "unmapped", false},
	} {
		th := fakeThread(t)
		s, b := th.space, th.tracer.addPoint()
		s.breakpoints[inProgram], b.inserted = b, true
		s.remap(t, programHeader+c.text)
		s.poke(inProgram, []byte(c.code))
		th.tracer.verify(th, inProgram, b, c.ran)
		got := "removed"
		switch {
		case s.hasUnmapped(span{inProgram, inProgram + 1}):
			got = "unmapped"
		case s.breakpoints[inProgram] == nil:
			got = "forgotten"
		case b.failed:
			got = "failed"
		case b.inserted:
			got = "inserted"
		}
		if got != c.want || th.tracer.inexact[1] != c.inexact {
			t.Errorf("%s: it is %s, inexact: %t", c.name, got, th.tracer.inexact[1])
		}
	}
}
