package output

import (
	"fmt"
	"strings"
	"testing"
)

func TestMessagesFollowOutputAndStayText(t *testing.T) {
	var both strings.Builder
	s := New(&both, &both, false, t.Fail)
	fmt.Fprintln(s, "first")
	if both.Len() != 0 {
		t.Errorf("%q was not buffered", both.String())
	}
	s.Say("no %s\n\there", "\x1b[2J")
	s.SayLines("a\r\n\tb")
	if want := "first\n" + `no \x1b[2J\n\there` + "\na\\r\n\tb\n"; both.String() != want {
		t.Errorf("got %q, want %q", both.String(), want)
	}
}

func TestJSONWrapsWholeLines(t *testing.T) {
	var out strings.Builder
	s := New(&out, nil, true, t.Fail)
	fmt.Fprint(s, "a")
	fmt.Fprint(s, "b\n\nc")
	s.Line([]byte(`{"type":"event"}`))
	s.Flush()
	want := `{"type":"text","text":"ab"}
{"type":"text","text":""}
{"type":"text","text":"c"}
{"type":"event"}
`
	if out.String() != want {
		t.Errorf("got %s", out.String())
	}
}

func TestHeldOutputIsBounded(t *testing.T) {
	var out, messages strings.Builder
	s := New(&out, &messages, false, t.Fail)
	s.Hold(true)
	const size, extra = 1024, 7
	for range maxHeld/size + extra {
		s.Line(make([]byte, size-1))
	}
	s.Say("late")
	s.Flush()
	if out.Len()+messages.Len() != 0 {
		t.Fatal("something was written while held")
	}
	s.Release()
	if out.Len() != maxHeld || !strings.HasPrefix(messages.String(), "late\n7 more lines") {
		t.Errorf("%d bytes and %q", out.Len(), messages.String())
	}
}
