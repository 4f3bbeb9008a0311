package codecopy

import (
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"testing"
)

const trap = "\xcc"

// searchFor returns a search for breakpoints at some positions of the code, which has their traps.
func searchFor(code string, positions ...int) *Search {
	breakpoints, probed := map[uint64]Breakpoint{}, []byte(code)
	for _, at := range positions {
		breakpoints[uint64(at)] = Breakpoint{Trap: trap, Code: code[at:min(at+CodeSize, len(code))]}
		copy(probed[at:], trap)
	}
	return NewSearch(strings.NewReader(string(probed)), breakpoints)
}

// around parses "BEFORE|AFTER", both in hexadecimal. It returns the bytes, and the position of the bar.
func around(t *testing.T, text string) (code string, at int) {
	t.Helper()
	text = strings.ReplaceAll(text, " ", "")
	data, err := hex.DecodeString(strings.Replace(text, "|", "", 1))
	if err != nil {
		t.Fatal(err)
	}
	return string(data), strings.Index(text, "|") / 2
}

func TestOriginalsOf(t *testing.T) {
	const entry, exit = "|55 4889e5 4883ec20 897dfc", "4883c420 415c 5b 5d|c3 662e0f1f840000000000"
	for _, c := range []struct {
		name, seen string
		originals  []string
		// These are the instruction to put back, or empty, for Run and for Fatal.
		run, fatal string
	}{
		{"an entry", "0102|cc 4889e5 4883ec20 0000", []string{entry, exit}, "55", "55"},
		{"another trap nearby", "|cc cc89e5 4883ec20 897dfc", []string{entry}, "55", "55"},
		{"a return", "4883c420 415c 5b 5d|cc", []string{entry, exit}, "c3", "c3"},
		{"a short copy", "|cc 4889e5 48 e901020304", []string{entry}, "", "55"},
		{"too short a copy", "|cc 4889e5 e901020304", []string{entry}, "", ""},
		{"the padding after a return", "31c0|cc 662e0f1f840000000000", []string{exit}, "", "c3"},
		{"too few different bytes", "|cc 9090909090909090", []string{"|90 9090909090909090"}, "", ""},
		{"two instructions that fit", "|cc 4889e5 4883ec20", []string{entry, "|53 4889e5 4883ec20"}, "", ""},
		{"one that fits better", "|cc 4889e5 4883ec20 897dfc", []string{entry, "|53 4889e5 4883ec20 00"}, "55", "55"},
		{"a trap that another thread has had mended", entry, []string{entry}, "55", "55"},
		{"another instruction", "|53 4889e5 4883ec20 897dfc", []string{entry}, "", ""},
	} {
		var code string
		var positions []int
		for _, original := range c.originals {
			part, at := around(t, original)
			code, positions = code+"\xff"+part, append(positions, len(code)+1+at)
		}
		seen, at := around(t, c.seen)
		for known, want := range map[Evidence]string{Run: c.run, Fatal: c.fatal} {
			got := ""
			if originals := searchFor(code, positions...).OriginalsOf(strings.NewReader(seen), uint64(at), known); originals != nil {
				got = hex.EncodeToString([]byte{code[originals[0]]})
			}
			if got != want {
				t.Errorf("%s, fatal %t: got %q, want %q", c.name, known == Fatal, got, want)
			}
		}
	}
}

func TestInRange(t *testing.T) {
	const (
		prologue = "\x55\x48\x89\xe5\x41\x57\x41\x56\x53\x48\x83\xec\x28\x89\x7d"
		body     = prologue + "\xcd\x48\x8b\x07\x48\x85\xc0\x74\x0b\xff\xd0\x31\xd2\x48\x83\xc4\x28\x5b\x5d"
		padding  = "\xcc\xcc\xcc\xcc\xcc"
		twin     = "\x50" + "\x48\x89\xe5\x41\x57\x41\x56\x53\x48\x83\xec\x28\x89\x7d" + "\x01\x02\x03\x04"
		junk     = "0123456789abcdefghijklmnopqrstuvwxyz"
		text     = body + "\xc3" + padding + body + junk + twin + junk

		ret, other = len(body), len(text) - len(junk) - len(twin)
	)
	trapped := trap + prologue[1:]
	for _, c := range []struct {
		name        string
		breakpoints []int
		searched    string
		// These are the offsets of the originals that are found, in the order of their copies.
		inCode, inData []int
	}{
		{"a whole function", []int{0}, trap + body[1:] + junk, []int{0}, []int{0}},
		{"its start among other bytes", []int{0}, trapped + junk, []int{0}, nil},
		{"its start and then zeros", []int{0}, trapped + "\x00\x00", []int{0}, []int{0}},
		{"two breakpoints", []int{0, 4}, trap + body[1:4] + trap + body[5:] + text[ret:], []int{0, 4}, []int{0, 4}},
		{"the first of two", []int{0, 4}, trap + body[1:] + junk, []int{0}, []int{0}},
		{"an int3 that is no breakpoint", []int{0}, trap + body[1:4] + trap + body[5:], nil, nil},
		{"a return", []int{ret}, body + trap + padding + body, []int{ret}, []int{ret}},
		{"a return that ends the copy", []int{ret}, body + trap + junk, []int{ret}, []int{ret}},
		{"longer padding before the same function", []int{ret}, junk + trap + padding + body, nil, nil},
		{"one of two that begin alike", []int{0, other}, trap + twin[1:] + junk, []int{other}, []int{other}},
		{"either of them", []int{0, other}, trapped + junk, nil, nil},
		{"code that was never probed", []int{0, 4, ret, other}, text, nil, nil},
	} {
		for known, want := range map[Evidence][]int{InCode: c.inCode, InData: c.inData} {
			var got []int
			found := searchFor(text, c.breakpoints...).InRange(strings.NewReader(c.searched), 0, uint64(len(c.searched)), known)
			for _, at := range slices.Sorted(maps.Keys(found)) {
				got = append(got, int(found[at]))
			}
			if !slices.Equal(got, want) {
				t.Errorf("%s, in code %t: found copies of %v, want %v", c.name, known == InCode, got, want)
			}
		}
	}
}
