package containers

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"probescript/test/fixture"
	"probescript/test/toolchain"
)

var seed = flag.Int("seed", 1, "the seed of the programs")

func TestMain(m *testing.M) { fixture.Main(m) }

// fitting is the size up to which every container must fit in one event.
const fitting = 250

// racingHits is how often each container is read while another thread changes it.
var racingHits = map[string]int{"bpf": 1500, "ptrace": 300}

// program is one way to build a file of testdata.
type program struct {
	name, source, build string
	family              toolchain.Family
	// prefix comes before the name of a function in a spec, and forms are those of its containers.
	prefix, forms string
	// whole is the expression for the container that is passed.
	whole string
	// storesLate says that an insert first makes an entry whose value is zero, and then stores the value. So the map does hold one such
	// entry for a while.
	storesLate bool
}

func programs() []program {
	const cxx = " -std=c++17 -g -O1 -pthread -o t fill.cc"
	all := []program{
		{name: "maps", source: "fill.go", build: "go build -o t fill.go", family: toolchain.Go, prefix: "main.", forms: "map", whole: "c", storesLate: true},
		{name: "std", source: "fill.rs", build: "rustc --edition 2021 -g -o t fill.rs", family: toolchain.Rust, prefix: "fill::", forms: "map set list", whole: "**c"},
		{name: "libstdc++", source: "fill.cc", build: "g++" + cxx, family: toolchain.GCC, forms: "map multi set list", whole: "c"},
	}
	if toolchain.Matrix {
		for _, library := range []string{"libstdc++", "libc++"} {
			all = append(all, program{name: library, source: "fill.cc", build: "clang++ -stdlib=" + library + cxx, family: toolchain.Clang, forms: "map multi set list", whole: "c"})
		}
	}
	return all
}

// toolchains returns those to build it with. The machine's own clang is left to the matrix, to keep make test short.
func (p program) toolchains() []toolchain.Toolchain {
	if p.family == toolchain.Clang {
		return append(toolchain.Of(p.family), toolchain.Toolchain{Family: p.family})
	}
	return toolchain.Of(p.family)
}

// listing is one line of a program or of the trace.
type listing struct {
	name, length, found string
	entries             []string
	why                 string
}

func parse(t *testing.T, text string) (all []listing) {
	for line := range strings.Lines(text) {
		fields := append(strings.Split(strings.TrimSuffix(line, "\n"), "\t"), "")
		if len(fields) < 5 {
			t.Fatalf("this is not a listing: %q", line)
		}
		all = append(all, listing{fields[0], fields[1], fields[2], strings.Fields(fields[3]), fields[4]})
	}
	return all
}

// trace runs the program in dir, and returns its own listings and those of the trace.
func (p program) trace(t *testing.T, dir, backend, mode string) (own, read []listing) {
	fixture.Sh(t, dir, fmt.Sprintf("%s --backend %s -o events trace.lua '%s' '%s' '%s' -- ./t %s %d %d >listed",
		fixture.Command(t), backend, p.prefix, p.forms, p.whole, mode, *seed, racingHits[backend]))
	return parse(t, contents(t, dir, "listed")), parse(t, contents(t, dir, "events"))
}

func contents(t *testing.T, dir, name string) string {
	data, err := os.ReadFile(filepath.Join(dir, name))
	fixture.Must(t, err)
	return string(data)
}

func TestContainers(t *testing.T) {
	for _, p := range programs() {
		for _, tc := range p.toolchains() {
			t.Run(tc.String()+"/"+p.name, func(t *testing.T) {
				t.Parallel()
				dir := fixture.Dir(t, map[string]string{p.source: contents(t, "testdata", p.source), "trace.lua": contents(t, "testdata", "trace.lua")})
				fixture.Sh(t, dir, tc.Command(t, p.build))
				for _, backend := range []string{"bpf", "ptrace"} {
					t.Run(backend, func(t *testing.T) {
						if backend == "bpf" {
							fixture.NeedRoot(t)
						}
						own, read := p.trace(t, dir, backend, "fill")
						if len(own) == 0 || len(read) != len(own) {
							t.Fatalf("the program listed %d containers, and the trace %d", len(own), len(read))
						}
						for i := range own {
							compare(t, own[i], read[i])
						}
						_, read = p.trace(t, dir, backend, "race")
						p.checkNoneInvented(t, read)
					})
				}
			})
		}
	}
}

func compare(t *testing.T, own, read listing) {
	if read.name != own.name || read.length != own.length || read.found != own.found {
		t.Errorf("%s of %s entries, with the value %s: read %s of %s, with %s", own.name, own.length, own.found, read.name, read.length, read.found)
	}
	isComplete := read.why == "" && len(read.entries) == len(own.entries)
	if !isComplete && (read.why != "truncated" || len(read.entries) < fitting) {
		t.Errorf("%s of %s entries: read %d, with the reason %q", own.name, own.length, len(read.entries), read.why)
	}
	if strings.HasPrefix(own.name, "list") {
		if !slices.Equal(read.entries, own.entries[:min(len(read.entries), len(own.entries))]) {
			t.Errorf("%s: read %v, want %v", own.name, read.entries, own.entries)
		}
		return
	}
	left := map[string]int{}
	for _, entry := range own.entries {
		left[entry]++
	}
	for _, entry := range read.entries {
		if left[entry]--; left[entry] < 0 {
			t.Errorf("%s of %s entries: read %s, which it does not hold", own.name, own.length, entry)
		}
	}
}

func (p program) checkNoneInvented(t *testing.T, read []listing) {
	isValue := func(text string, key int) bool { return text == strconv.Itoa(3*key) || p.storesLate && text == "0" }
	entries, reasons := map[string]int{}, map[string]int{}
	for _, l := range read {
		reasons[l.why]++
		entries[l.name] += len(l.entries)
		if !slices.Contains([]string{"", "truncated", "unreadable"}, l.why) {
			t.Errorf("%s: the reason is %q", l.name, l.why)
		}
		if strings.HasPrefix(l.name, "map") && !isValue(l.found, 7001) && !slices.Contains([]string{"absent", "truncated", "unreadable"}, l.found) {
			t.Errorf("%s: the value of 7001 is %s", l.name, l.found)
		}
		if key, err := strconv.Atoi(l.found); strings.HasPrefix(l.name, "list") && err == nil && key%1000 != 1 {
			t.Errorf("%s never had the item %d", l.name, key)
		}
		if length, err := strconv.Atoi(l.length); err == nil && (length < 0 || length > fitting) {
			t.Errorf("%s never had %d entries", l.name, length)
		}
		if zeros := strings.Count(strings.Join(l.entries, " ")+" ", "=0 "); zeros > 1 {
			t.Errorf("%s never held %d unfinished entries", l.name, zeros)
		}
		for _, entry := range l.entries {
			keyText, value, hasValue := strings.Cut(entry, "=")
			if key, _ := strconv.Atoi(keyText); key%1000 != 1 || hasValue && !isValue(value, key) {
				t.Errorf("%s never held %s", l.name, entry)
			}
		}
	}
	t.Logf("the reasons: %v", reasons)
	if len(read) == 0 {
		t.Error("there was no event")
	}
	for name, count := range entries {
		if count == 0 {
			t.Errorf("no entry of %s was ever read", name)
		}
	}
}
