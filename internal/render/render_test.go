package render

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"probescript/internal/plan"
)

func integer(n int64) plan.Value { return plan.Value{Kind: plan.KindInt, Bits: uint64(n)} }
func text(s string) plan.Value   { return plan.Value{Kind: plan.KindString, Text: s} }
func double(f float64) plan.Value {
	return plan.Value{Kind: plan.KindFloat, Bits: math.Float64bits(f)}
}

var (
	cut  = plan.Reason{Code: plan.CodeTruncated, Sentence: "cut"}
	null = plan.Value{Why: plan.Reason{Code: plan.CodeNull, Sentence: "behind null"}}
)

func TestSpellings(t *testing.T) {
	for _, c := range []struct {
		value      plan.Value
		text, json string
	}{
		{plan.Value{}, `nil`, `null`},
		{null, `<null>`, `null`},
		{integer(-1 << 53), `-9007199254740992`, `-9007199254740992`},
		{integer(-1<<53 - 1), `-9007199254740993`, `"-9007199254740993"`},
		{plan.Value{Kind: plan.KindUint, Bits: math.MaxUint64}, `18446744073709551615`, `"18446744073709551615"`},
		{plan.Value{Kind: plan.KindPointer, Bits: 0xbeef}, `0xbeef`, `"0xbeef"`},
		{plan.Value{Kind: plan.KindBool, Bits: 1}, `true`, `true`},
		{plan.Value{Kind: plan.KindEnum, Text: "RED"}, `RED`, `"RED"`},
		{double(1.5), `1.5`, `1.5`},
		{double(math.Inf(-1)), `-inf`, `"-inf"`},
		{double(math.NaN()), `nan`, `"nan"`},
		{text("é\"\x1b[0m\n\u009b"), `"é\"\x1b[0m\n\u009b"`, `"é\"\u001b[0m\n\u009b"`},
		{text("\xff"), `"\xff"`, `{"base64":"/w=="}`},
		{plan.Value{Kind: plan.KindString, Text: "ab", Why: cut}, `"ab"...`, `"ab"`},
		{plan.Value{Kind: plan.KindList}, `{}`, `[]`},
		{plan.Value{Kind: plan.KindList, Items: []plan.Value{integer(1), null}, Why: cut}, `{1, <null>, ...}`, `[1,null]`},
		{
			plan.Value{Kind: plan.KindStruct, Items: []plan.Value{integer(7)}, Members: []plan.Member{
				{Name: "z", Value: text("{")}, {Name: "a", Value: plan.Value{Kind: plan.KindStruct}},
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
	short := plan.Value{Kind: plan.KindList, Items: []plan.Value{integer(1), integer(2)}}
	got := string(Block(nil, plan.Value{Kind: plan.KindList, Items: []plan.Value{short, text(long)}}))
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
		cutStack := plan.Value{Kind: plan.KindList, Stack: new(plan.StackID), Why: plan.Reason{Code: plan.CodeTruncated, Sentence: s}}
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
