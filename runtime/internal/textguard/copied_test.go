package textguard

import (
	"encoding/hex"
	"strings"
	"testing"
)

// around parses "BEFORE|AFTER", both in hexadecimal.
func around(t *testing.T, text string) surroundings {
	t.Helper()
	var sides [2][]byte
	for i, side := range strings.Split(strings.ReplaceAll(text, " ", ""), "|") {
		var err error
		if sides[i], err = hex.DecodeString(side); err != nil {
			t.Fatal(err)
		}
	}
	return surroundings{sides[0], sides[1]}
}

func TestSourcesOfATrap(t *testing.T) {
	const entry, exit = "|55 4889e5 4883ec20 897dfc", "4883c420 415c 5b 5d|c3 662e0f1f840000000000"
	for _, c := range []struct {
		name, seen string
		originals  []string
		// want is the instruction to put back, or empty.
		want string
	}{
		{"an entry", "0102|cc 4889e5 4883ec20 0000", []string{entry, exit}, "55"},
		{"another trap nearby", "|cc cc89e5 4883ec20 897dfc", []string{entry}, "55"},
		{"a return", "4883c420 415c 5b 5d|cc", []string{entry, exit}, "c3"},
		{"too short a copy", "|cc 4889e5 e901020304", []string{entry}, ""},
		{"the padding after a return", "31c0|cc 662e0f1f840000000000", []string{exit}, ""},
		{"too few different bytes", "|cc 9090909090909090", []string{"|90 9090909090909090"}, ""},
		{"two instructions that fit", "|cc 4889e5 4883ec20", []string{entry, "|53 4889e5 4883ec20"}, ""},
		{"one that fits better", "|cc 4889e5 4883ec20 897dfc", []string{entry, "|53 4889e5 4883ec20 00"}, "55"},
		{"no trap", entry, []string{entry}, ""},
	} {
		f := &file{trap: []byte{0xcc}}
		for _, original := range c.originals {
			f.breakpoints = append(f.breakpoints, &breakpoint{original: around(t, original)})
		}
		got := ""
		if sources := (&Guard{files: []*file{f}}).sourcesOf(around(t, c.seen), minAlike); sources != nil {
			got = hex.EncodeToString(sources[0].instruction())
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
