package syntax

import (
	"strings"
	"testing"
)

var goodItems = []struct {
	text, name, as string
	x              Node
}{
	{"x", "x", "", Ident("x")},
	{"ns::x:u32", "x", "u32", Ident("ns::x")},
	{"req->hdr.len", "len", "", Member{Member{Ident("req"), "hdr"}, "len"}},
	{"n = v[i-1]", "n", "", Index{Ident("v"), Sum{Ident("i"), Number(1), true}}},
	{"*p->next", "next", "", Deref{Member{Ident("p"), "next"}}},
	{"(*p).next", "next", "", Member{Deref{Ident("p")}, "next"}},
	{"(p)->next", "next", "", Member{Ident("p"), "next"}},
	{"&x", "x", "", AddressOf{Ident("x")}},
	{"buf[:$retval]", "buf", "", Slice{Ident("buf"), Special("retval")}},
	{"((const struct hdr *)p)->len", "len", "", Member{Cast{"struct hdr", 1, Ident("p")}, "len"}},
	{"((http.Request *)p).Host", "Host", "", Member{Cast{"http.Request", 1, Ident("p")}, "Host"}},
	{"(a.b).c", "c", "", Member{Member{Ident("a"), "b"}, "c"}},
	{"(unsigned char)%di", "di", "", Cast{"unsigned char", 0, Register("di")}},
	{"$arg1:string", "arg1", "string", Special("arg1")},
	{"$exit(*out)", "out", "", Exit{Deref{Ident("out")}}},
	{"pair.0", "0", "", Member{Ident("pair"), "0"}},
	{`m["a\"]"]`, "m", "", Index{Ident("m"), String(`a"]`)}},
	{"$len(s.names)", "names", "", Call{"len", Member{Ident("s"), "names"}, nil}},
	{"$walk(head, next)->key", "key", "", Member{Call{"walk", Ident("head"), Ident("next")}, "key"}},
	{"0x10", "", "", Number(16)},
}

func TestParse(t *testing.T) {
	for _, c := range goodItems {
		it, err := Parse(c.text)
		if err != nil || it.X != c.x || it.Name() != c.name || it.As != c.as {
			t.Errorf("Parse(%q) = %#v named %q, %v", c.text, it, it.Name(), err)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"":                            "ends where a variable",
		"a b":                         `"b" stands where the end`,
		"v[1":                         `ends where "]"`,
		"p->":                         "a member's name",
		"x:":                          "a type",
		"v[99999999999999999999]":     "not a 64-bit number",
		strings.Repeat("(", 99) + "x": "more than 32 operators",
		strings.Repeat("x", 2000):     "the limit is 1024",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%.20q) = %v; want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range goodItems {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if it, err := Parse(text); err == nil && !strings.Contains(text, it.Name()) {
			t.Errorf("Parse(%q) is named %q", text, it.Name())
		}
	})
}
