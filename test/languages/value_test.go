package languages

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// value is a value as print shows it, or as a table expects it.
type value struct {
	name string
	// text is a number, a name, a quoted string, a code in angle brackets, or "{" for a value with parts.
	text  string
	parts []value
	cut   bool
	// marks are the ~ and ? before an expected value.
	marks string
}

var token = regexp.MustCompile(`^[, ]*(?:([\w.$]+)=)?([~?]*)("(?:[^"\\]|\\.)*"|\.\.\.|[{}|]|[^\s,{}]+)`)

// parse reads values up to a closing brace or the end, and returns the rest of the text.
func parse(text string) (whole value, rest string) {
	whole.text = "{"
	for {
		m := token.FindStringSubmatch(text)
		if m == nil {
			return whole, text
		}
		text = text[len(m[0]):]
		v := value{text: m[3]}
		switch {
		case v.text == "}":
			return whole, text
		case v.text == "|":
			continue
		case v.text == "...":
			whole.cut = true
			continue
		case v.text == "{":
			v, text = parse(text)
		case v.text[0] == '"':
			text, v.cut = strings.CutPrefix(text, "...")
		}
		v.name, v.marks = m[1], m[2]
		whole.parts = append(whole.parts, v)
	}
}

// judge compares values with what a table expects.
type judge struct {
	optimized, tracefs bool
	wrong, unread      []string
}

func (j *judge) excuses(marks string, got value) bool {
	switch got.text {
	case "<unsupported>":
		return j.tracefs || strings.Contains(marks, "~")
	case "<optimized_out>":
		return j.optimized && strings.Contains(marks, "?")
	}
	return false
}

func (j *judge) compare(path, marks string, got, want value) {
	marks += want.marks
	shorter := j.tracefs && got.cut
	switch {
	case want.text == "_", want.text == "PTR" && strings.HasPrefix(got.text, "0x") && got.text != "0x0":
	case got.text != want.text && j.excuses(marks, got):
		j.unread = append(j.unread, path+" "+got.text)
	case shorter && got.text[0] == '"' && strings.HasPrefix(want.text, got.text[:len(got.text)-1]):
		if got.text != want.text {
			j.unread = append(j.unread, path+" cut")
		}
	case got.text != want.text:
		j.wrong = append(j.wrong, fmt.Sprintf("%s is %s, want %s", path, got.text, want.text))
	case len(got.parts) > len(want.parts), !shorter && (got.cut != want.cut || len(got.parts) < len(want.parts)):
		j.wrong = append(j.wrong, fmt.Sprintf("%s has %d parts (cut: %t), want %d (%t)", path, len(got.parts), got.cut, len(want.parts), want.cut))
	default:
		if len(got.parts) < len(want.parts) {
			j.unread = append(j.unread, path+" cut")
		}
		for i, part := range got.parts {
			if part.name != want.parts[i].name {
				j.wrong = append(j.wrong, fmt.Sprintf("%s has %q, want %q", path, part.name, want.parts[i].name))
			}
			if part.name == "" {
				part.name = strconv.Itoa(i + 1)
			}
			j.compare(path+"."+part.name, marks, part, want.parts[i])
		}
	}
}

func TestJudge(t *testing.T) {
	for _, c := range []struct {
		got, want string
		judge     judge
		right     bool
	}{
		{`{x=1, s="a, }"...}`, `{x=1, s="a, }"...}`, judge{}, true},
		{`{x=1}`, `{x=2}`, judge{tracefs: true}, false},
		{`{x=1}`, `{y=1}`, judge{}, false},
		{`{1}`, `{1, 2}`, judge{tracefs: true}, false},
		{`{1, ...}`, `{1, 2}`, judge{}, false},
		{`{1, ...}`, `{1, 2}`, judge{tracefs: true}, true},
		{`"ab"`, `"ab"...`, judge{}, false},
		{`0x0`, `PTR`, judge{}, false},
		{`<unsupported>`, `1`, judge{}, false},
		{`{<unsupported>}`, `~{1}`, judge{}, true},
		{`<optimized_out>`, `?1`, judge{}, false},
		{`<optimized_out>`, `?1`, judge{optimized: true}, true},
		{`<null>`, `1`, judge{tracefs: true}, false},
	} {
		got, _ := parse(c.got)
		want, _ := parse(c.want)
		if c.judge.compare("v", "", got, want); (c.judge.wrong == nil) != c.right {
			t.Errorf("%s against %s: %q, want right = %t", c.got, c.want, c.judge.wrong, c.right)
		}
	}
}
