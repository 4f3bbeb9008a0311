package vm

import (
	"strings"
	"testing"
)

func TestSourceForms(t *testing.T) {
	m := newMachine(t)
	for source, want := range map[string]string{
		"\ufeff#!/bin/lua\r\nprint([[a\r\nb]], pcall(function() error('x') end))": "a\nb\tfalse\tt.lua:3: x\n",
		"print('caf\xe9') -- \xff": "caf\xe9\n",
		"print(unpack(<'x', -- >\n\"y>\">), '(<\"s\">', 1 < 2, #select(2, 0, <>), (pcall(error)))": "x\t(<\"s\">\ttrue\t0\tfalse\n",
		"print(loadstring('return unpack(<\"a\", \"b\">)')())":                                     "a\tb\n",
	} {
		m.expect(t, source, want)
	}
}

func TestLoadErrors(t *testing.T) {
	for source, want := range map[string]string{
		"\xff\xfex\x00":                 "t.lua:1: the text is UTF-16",
		"x\x00=\x00":                    "t.lua:1: the text is UTF-16",
		"\nx = = 1":                     "t.lua:2: syntax error near '='",
		"x = 'a\nb'":                    "t.lua:1: unterminated string near 'a'",
		"if x then\ny()\n":              "t.lua:2: syntax error at the end",
		"\nbreak":                       "t.lua:2: no loop to break",
		"x = 1e+y":                      "t.lua:1: malformed number",
		"goto x":                        "t.lua:1: Lua 5.1 has no goto",
		"function f() return ... end":   "t.lua:1: cannot use '...'",
		strings.Repeat("local x ", 251): "t.lua:1: function needs more than 250",
	} {
		if _, err := newMachine(t).Load("t.lua", []byte(source)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q gave %v; want %s", source, err, want)
		}
	}
}

func TestLongChainsRunOrAreRefused(t *testing.T) {
	const tooLong, tooDeep = "is too long", "nest more than"
	for _, c := range []struct{ before, opening, middle, closing, refusal string }{
		{"x = ", "a+", "1", "", tooLong}, {"x = ", "a^", "1", "", tooLong}, {"x = ", "a..", "1", "", tooLong},
		{"x = ", "a and ", "1", "", tooLong}, {"x = ", "a==", "1", "", tooLong}, {"x = ", "not ", "1", "", tooLong},
		{"x = ", "- ", "1", "", tooLong}, {"x = t", ".t", "", "", tooLong}, {"x = t", "['t']", "", "", tooLong},
		{"f", "()", "", "", tooLong}, {"f", "''", "", "", tooLong}, {"f", "{}", "", "", tooLong}, {"t", ":m()", "", "", tooLong},
		{"function t", ".t", ".f() end", "", tooLong}, {"if not a then ", "elseif not a then ", "end", "", tooLong},
		{"x = ", "(", "1", ")", tooDeep}, {"x = ", "{", "", "}", tooDeep}, {"", "do ", "", "end ", tooDeep},
		{"x = ", "function() return ", "1", " end", tooDeep}, {"", "repeat ", "", "until a ", tooDeep},
		{"", "if a then ", "", "end ", tooDeep}, {"x = ", "(", "1", strings.Repeat("+a", 200) + ")", tooDeep},
		{"", "a=1 ", "", "", ""}, {"", "f() ", "", "", ""}, {"", "do end ", "", "", ""}, {"x = {", "(a),", "}", "", ""},
		{"", "if a then elseif a then end ", "", "", ""}, {"", "repeat until a ", "", "", ""}, {"", "function g() end ", "", "", ""},
	} {
		source := func(n int) string {
			return "a, t = 1, {m = function(t) return t end} t.t = t function f() return f end " +
				c.before + strings.Repeat(c.opening, n) + c.middle + strings.Repeat(c.closing, min(n, maxCalls))
		}
		m := newMachine(t)
		m.expect(t, source(200), "")
		_, err := m.Load("t.lua", []byte(source(110000)))
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%+v: %v", c, err)
		}
	}
	// Chains in brackets add up.
	long := strings.Repeat("+a", 40000) + ")"
	if _, err := newMachine(t).Load("t.lua", []byte("x = ((1"+long+long)); err == nil || !strings.Contains(err.Error(), tooLong) {
		t.Errorf("two chains: %v", err)
	}
}

func TestLoadLine(t *testing.T) {
	m := newMachine(t)
	for _, step := range [][2]string{
		{"1 + 1, 'x'", "2 x"}, {"local n = 1", ""}, {"local function get(k) return k and get() or n end", ""},
		{"n = n + 1", ""}, {"local n = n * 10", ""}, {"do local n = 0 end", ""}, {"n, get(1), _G.n", "20 2 nil"},
		{"1 +", "more"}, {"for i = 1, 2 do", "more"}, {"x = [[a", "more"}, {"f(<'a',", "more"},
		{"x = 'a", "error"}, {"1 2", "error"},
	} {
		var got []string
		if fn, err := m.LoadLine(step[0]); IsIncomplete(err) {
			got = []string{"more"}
		} else if err != nil {
			got = []string{"error"}
		} else {
			values, err := m.Call(fn)
			if err != nil {
				t.Fatal(err)
			}
			for _, value := range values {
				got = append(got, ToString(m.L, value))
			}
		}
		if strings.Join(got, " ") != step[1] {
			t.Errorf("%s gave %q; want %s", step[0], got, step[1])
		}
	}
}
