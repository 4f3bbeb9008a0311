package gcov

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"probescript/test/fixture"
	"probescript/test/toolchain"
)

func TestMain(m *testing.M) { fixture.Main(m) }

// compiler is how a family is driven.
type compiler struct {
	command, gcov string
	// remarks are the flags that make it name on stderr each function that it inlines or folds into another, as inlined matches.
	remarks string
	inlined *regexp.Regexp
}

var compilers = map[toolchain.Family]compiler{
	toolchain.GCC:   {"gcc", "gcov", "-fopt-info-ipa-inline-optimized", regexp.MustCompile(`Inlin(?:ed|ing) (\w+)|equality hit:(\w+)\S*->(\w+)`)},
	toolchain.Clang: {"clang", "llvm-cov gcov", "-Rpass=inline", regexp.MustCompile(`remark: '?(\w+)'? inlined into`)},
}

var (
	called = regexp.MustCompile(`(?m)^function (\w+) called (\d+) `)
	row    = regexp.MustCompile(`(?m)^ +(>=|~|)(\d+)  (\w+)$`)
)

// count is a row that probescript prints.
type count struct {
	mark  string
	calls int
}

func TestCountsAgainstGcov(t *testing.T) {
	fixture.NeedRoot(t)
	for program, header := range map[string]string{"image.c": "stb/stb_image.h", "hash.c": "xxhash.h"} {
		for _, tc := range toolchain.Of(toolchain.GCC, toolchain.Clang) {
			t.Run(fmt.Sprint(program, "/", tc), func(t *testing.T) {
				t.Parallel()
				dir := withLibrary(t, program, header)
				cc := compilers[tc.Family]
				want := oracle(t, dir, tc)
				remarks := fixture.Sh(t, dir, tc.Command(t, cc.command+" -g -O2 -I. "+cc.remarks+" -o t t.c -lm 2>&1"))
				inlined := map[string]bool{}
				for _, match := range cc.inlined.FindAllStringSubmatch(remarks, -1) {
					for _, name := range match[1:] {
						inlined[name] = true
					}
				}
				// gcc says nothing as it inlines the only call of a static function, but the symbol goes.
				symbols := fixture.Sh(t, dir, "nm t")
				for name := range want {
					inlined[name] = inlined[name] || !strings.Contains(symbols, " "+name+"\n") && !strings.Contains(symbols, " "+name+".")
				}
				compare(t, want, traced(t, dir), inlined, tc.Family == toolchain.GCC)
			})
		}
	}
}

// withLibrary returns a folder with a program as t.c and a link to its library, since not every compiler looks in /usr/include.
func withLibrary(t *testing.T, program, header string) string {
	if _, err := os.Stat("/usr/include/" + header); err != nil {
		fixture.Lacks(t, "needs %s", header)
	}
	source, err := os.ReadFile(filepath.Join("testdata", program))
	fixture.Must(t, err)
	dir := fixture.Dir(t, map[string]string{"t.c": string(source)})
	top, _, _ := strings.Cut(header, "/")
	fixture.Must(t, os.Symlink("/usr/include/"+top, filepath.Join(dir, top)))
	return dir
}

// oracle returns the calls of each function of the source. The machine's own compiler counts them for any version of
// its family, since a gcov reads only the files of its own.
func oracle(t *testing.T, dir string, tc toolchain.Toolchain) map[string]int {
	cc := compilers[tc.Family]
	report := fixture.Sh(t, dir, cc.command+" -I. --coverage -c -o whole.o t.c; "+cc.command+" --coverage -o whole whole.o -lm; ./whole >/dev/null; "+cc.gcov+" -b -t whole.gcda")
	calls := map[string]int{}
	for _, match := range called.FindAllStringSubmatch(report, -1) {
		calls[match[1]], _ = strconv.Atoi(match[2]) // they are digits
	}
	if calls["main"] != 1 {
		t.Fatalf("gcov printed:\n%s", report)
	}
	return calls
}

func traced(t *testing.T, dir string) map[string]count {
	printed := fixture.Sh(t, dir, fixture.Command(t)+" -q -o counts count 't:*' -- ./t >/dev/null 2>messages; cat counts")
	if messages := fixture.Sh(t, dir, "cat messages"); strings.Count(messages, "\n") != 1 {
		t.Errorf("one line should sum up the bounds:\n%s", messages)
	}
	counts := map[string]count{}
	for _, match := range row.FindAllStringSubmatch(printed, -1) {
		calls, _ := strconv.Atoi(match[2]) // they are digits
		counts[match[3]] = count{match[1], calls}
	}
	return counts
}

// compare checks the counts. NamesAll says that the compiler describes every function that it compiled.
func compare(t *testing.T, want map[string]int, got map[string]count, inlined map[string]bool, namesAll bool) {
	functions, equal := map[string]int{}, map[string]int{}
	for name, calls := range want {
		c, listed := got[name]
		switch {
		case calls == 0 && c.calls == 0:
			continue
		case !listed && inlined[name] && !namesAll:
			// Nothing in the file names a static function whose every call clang folded away.
			c.mark = "absent"
		case c.mark == "" && c.calls != calls, c.mark == ">=" && c.calls > calls:
			t.Errorf("%s: %s%d, and gcov counts %d", name, c.mark, c.calls, calls)
		case c.mark != "" && !inlined[name]:
			t.Errorf("%s: %s%d, though it is never inlined; gcov counts %d", name, c.mark, c.calls, calls)
		}
		if functions[c.mark]++; c.calls == calls {
			equal[c.mark]++
		} else {
			t.Logf("%s: %s %d, and gcov counts %d", name, c.mark, c.calls, calls)
		}
	}
	for _, mark := range []string{"", ">=", "~", "absent"} {
		t.Logf("%-8q %3d functions, %3d equal to gcov", mark, functions[mark], equal[mark])
	}
}
