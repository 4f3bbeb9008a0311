package spec

import (
	"strings"
	"testing"
)

var goodSpecs = map[string]Spec{
	"tst:f":                {Target: "tst", Name: "f"},
	"f":                    {Name: "f"},
	":f":                   {Name: "f"},
	"ns::T::m":             {Name: "ns::T::m"},
	"t:t::shop::price":     {Target: "t", Name: "t::shop::price"},
	`./a\:b c:f`:           {Target: "./a:b c", Name: "f"},
	"./a[1/t:f[a:b]":       {Target: "./a[1/t", Name: "f[a:b]"},
	"srv:main.(*T).M":      {Target: "srv", Name: "main.(*T).M"},
	"f:3":                  {Kind: Line, Name: "f", Line: 3},
	"t:src/t.c:42":         {Target: "t", Kind: Line, Name: "src/t.c", Line: 42},
	"t:f@a.c:0":            {Target: "t", Kind: Line, Name: "f", File: "a.c"},
	"libc:read%return":     {Target: "libc", Kind: Return, Name: "read"},
	"f@a.c%return":         {Kind: Return, Name: "f", File: "a.c"},
	"f;x = a ? b : c":      {Kind: Pattern, Name: "f", Pattern: "x = a ? b : c"},
	"t:f+0x1c":             {Target: "t", Kind: Offset, Name: "f", Offset: 28},
	"t:f+010":              {Target: "t", Kind: Offset, Name: "f", Offset: 10},
	"t:V::operator+":       {Target: "t", Name: "V::operator+"},
	"t:0x1139":             {Target: "t", Kind: Address, Address: 0x1139},
	"tracepoint:9p:*":      {Target: "tracepoint", Kind: Tracepoint, Provider: "9p", Name: "*"},
	"tracepoint:kfree":     {Target: "tracepoint", Kind: Tracepoint, Provider: "*", Name: "kfree"},
	"%shop:sold":           {Kind: Marker, Provider: "shop", Name: "sold"},
	"python3:%python:gc_*": {Target: "python3", Kind: Marker, Provider: "python", Name: "gc_*"},
}

func TestParse(t *testing.T) {
	for text, want := range goodSpecs {
		if got, err := Parse(text); err != nil || got != want {
			t.Errorf("Parse(%q) = %+v, %v; want %+v", text, got, err, want)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"":                        "names no function",
		"t:":                      "names no function",
		"t:f:x":                   "not a line number",
		"t:f%retrun":              "did you mean %return",
		"t:f:3%return":            "follows a function",
		"t:%shop":                 "%provider:name",
		"t:0xzz":                  "hexadecimal",
		"t:f;":                    "no source pattern",
		"t:f@":                    "a name is missing",
		strings.Repeat("f", 5000): "the limit is 4096",
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Parse(%.20q) = %v; want %q", text, err, want)
		}
	}
}

func TestNames(t *testing.T) {
	for _, c := range []struct {
		what      string
		got, want bool
	}{
		{"a star crosses a slash", Name("net*.Get").Match("net/http.Get"), true},
		{"an escaped star is itself", Name(`a\*`).Match("ab"), false},
		{"an escaped star is no glob", Name(`a\*`).IsGlob(), false},
		{"spaces are ignored", Name("*len = *").MatchSource("\treq->len=n;"), true},
		{"brackets in a pattern are text", Name("v[i] = *").MatchSource("v[i] = 0;"), true},
		{"another line", Name("*len = *").MatchSource("len++;"), false},
		{"the last parts of a path", SameFile("src/t.c", "/p/src/t.c"), true},
		{"half a file name", SameFile("t.c", "/p/list.c"), false},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %v", c.what, c.got)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range goodSpecs {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := Parse(text); err == nil && s.Kind != Address && s.Name == "" {
			t.Errorf("Parse(%q) names nothing", text)
		}
	})
}
