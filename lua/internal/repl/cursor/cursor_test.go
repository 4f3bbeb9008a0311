package cursor

import (
	"reflect"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestNames(t *testing.T) {
	for text, want := range map[string]Place{
		"x = pro":             {Kind: Name, Word: "pro"},
		`"a" .. b`:            {Kind: Name, Word: "b"},
		"x = a.b.c":           {Kind: Name, Word: "c", Path: []Key{"a", "b"}},
		`t[2]["k"]:`:          {Kind: Method, Path: []Key{"t", 2, "k"}},
		"-- it's\n[[(\"]] p.": {Kind: Name, Path: []Key{"p"}},
		"f().x":               {},
		"t[i].x":              {},
		"1.":                  {},
		"x -- pro":            {},
		"[==[ ]] pro":         {},
	} {
		if got := At(text); got.Kind != want.Kind || got.Word != want.Word || !reflect.DeepEqual(got.Path, want.Path) {
			t.Errorf("%q: got %+v, want %+v", text, got, want)
		}
	}
}

func TestCalls(t *testing.T) {
	for text, want := range map[string]Call{
		`print(probe('t:`:                       {Func: "probe", First: "t:"},
		`help "pr`:                              {Func: "help"},
		"probe(\"f(int, int)\",\n{'x', \"y":     {Func: "probe", First: "f(int, int)", Arg: 1, InList: true, List: []string{"x", "y"}, depth: 1},
		`resolve(spec, <"a->b", "c`:             {Func: "resolve", Variable: "spec", Arg: 1, InList: true, List: []string{"a->b", "c"}, depth: 1},
		`probe("f", {}, function(e, n) x = e.n`: {Func: "probe", First: "f", Arg: 2, List: []string{}, Param: "e"},
	} {
		if got := At(text).Calls; !reflect.DeepEqual(got[len(got)-1], want) {
			t.Errorf("%q: got %+v, want %+v", text, got, want)
		}
	}
}

func TestQuotedTextIsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")) + rapid.String().Draw(t, "text")
		quoted := Quote(text)
		if got := At(`f("` + quoted); got.Kind != String || got.Word != text || strings.ContainsFunc(quoted, func(r rune) bool { return !strconv.IsPrint(r) }) {
			t.Fatalf("%q is read as %+v", quoted, got)
		}
	})
}

func TestAnyText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.RuneFrom([]rune("ab1 .:,(){}[]<>=-'\"\\\né"))).Draw(t, "text")
		if got := At(text); got.Kind != String && !strings.HasSuffix(text, got.Word) {
			t.Fatalf("%q ends with %+v", text, got)
		}
	})
}
