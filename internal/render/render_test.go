package render

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"probescript/internal/value"

	"pgregory.net/rapid"
)

func integer(n int64) value.Value { return value.Value{Kind: value.KindInt, Bits: uint64(n)} }
func text(s string) value.Value   { return value.Value{Kind: value.KindString, Text: s} }
func double(f float64) value.Value {
	return value.Value{Kind: value.KindFloat, Bits: math.Float64bits(f)}
}

var (
	cut  = value.Reason{Code: value.CodeTruncated, Sentence: "cut"}
	null = value.Value{Why: value.Reason{Code: value.CodeNull, Sentence: "behind null"}}
)

func TestSpellings(t *testing.T) {
	for _, c := range []struct {
		value      value.Value
		text, json string
	}{
		{value.Value{}, `nil`, `null`},
		{null, `<null>`, `null`},
		{integer(-1 << 53), `-9007199254740992`, `-9007199254740992`},
		{integer(-1<<53 - 1), `-9007199254740993`, `"-9007199254740993"`},
		{value.Value{Kind: value.KindUint, Bits: math.MaxUint64}, `18446744073709551615`, `"18446744073709551615"`},
		{value.Value{Kind: value.KindPointer, Bits: 0xbeef}, `0xbeef`, `"0xbeef"`},
		{value.Value{Kind: value.KindBool, Bits: 1}, `true`, `true`},
		{value.Value{Kind: value.KindEnum, Text: "RED"}, `RED`, `"RED"`},
		{double(1.5), `1.5`, `1.5`},
		{double(math.Inf(-1)), `-inf`, `"-inf"`},
		{double(math.NaN()), `nan`, `"nan"`},
		{text("é\"\x1b[0m\n\u009b"), `"é\"\x1b[0m\n\u009b"`, `"é\"\u001b[0m\n\u009b"`},
		{text("\xff"), `"\xff"`, `{"base64":"/w=="}`},
		{value.Value{Kind: value.KindString, Text: "ab", Why: cut}, `"ab"...`, `"ab"`},
		{value.Value{Kind: value.KindList}, `{}`, `[]`},
		{value.Value{Kind: value.KindList, Items: []value.Value{integer(1), null}, Why: cut}, `{1, <null>, ...}`, `[1,null]`},
		{
			value.Value{Kind: value.KindStruct, Items: []value.Value{integer(7)}, Members: []value.Member{
				{Name: "z", Value: text("{")}, {Name: "a", Value: value.Value{Kind: value.KindStruct}},
			}},
			`{7, z="{", a={}}`, `{"1":7,"z":"{","a":{}}`,
		},
	} {
		if got := string(Text(nil, c.value)); got != c.text {
			t.Errorf("Text = %s, want %s", got, c.text)
		}
		if got := string(JSON(nil, c.value)); got != c.json {
			t.Errorf("JSON = %s, want %s", got, c.json)
		}
	}
}

func TestBlockBreaksOnlyLongValues(t *testing.T) {
	long := strings.Repeat("x", 100)
	short := value.Value{Kind: value.KindList, Items: []value.Value{integer(1), integer(2)}}
	got := string(Block(nil, value.Value{Kind: value.KindList, Items: []value.Value{short, text(long)}}))
	if want := "{\n  {1, 2},\n  \"" + long + "\"\n}"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSeconds(t *testing.T) {
	if got := string(Seconds(nil, 12_000_345_999)); got != "12.000345" {
		t.Errorf("got %s", got)
	}
}

func TestAnyBytesStayText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := rapid.String().Draw(t, "text") + string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes"))
		encoded := JSON(nil, text(s))
		cutStack := value.Value{Kind: value.KindList, Stack: new(value.StackID), Why: value.Reason{Code: value.CodeTruncated, Sentence: s}}
		for _, got := range []string{string(Text(nil, text(s))), string(Bare(nil, s)), string(encoded), string(Text(nil, cutStack))} {
			if !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) {
				t.Fatalf("%q became %q", s, got)
			}
		}
		var back string
		if err := json.Unmarshal(encoded, &back); err != nil {
			var wrapped struct{ Base64 []byte }
			if err := json.Unmarshal(encoded, &wrapped); err != nil {
				t.Fatal(err)
			}
			back = string(wrapped.Base64)
		}
		if back != s {
			t.Fatalf("%q came back as %q", s, back)
		}
	})
}

func TestJSONInPieces(t *testing.T) {
	list := func(items ...value.Value) value.Value { return value.Value{Kind: value.KindList, Items: items} }
	object := value.Value{Kind: value.KindStruct, Members: []value.Member{
		{Name: "none", Value: list()}, {Name: "n", Value: integer(1)}, {Name: "rows", Value: list(text("a"), list(null), integer(2))},
	}}
	for size, want := range map[int]string{
		1:   `{"none":[],"n":1,"rows":[|"a",|[null],|2]}`,
		100: `{"none":[],"n":1,"rows":["a",[null],2]}`,
	} {
		var pieces []string
		for piece := range JSONPieces(object, size) {
			pieces = append(pieces, string(piece))
		}
		if got := strings.Join(pieces, "|"); got != want {
			t.Errorf("in pieces of %d it is %s, want %s", size, got, want)
		}
	}
}
