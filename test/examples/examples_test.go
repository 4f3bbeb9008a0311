package examples

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"probescript/test/fixture"
)

func TestMain(m *testing.M) { fixture.Main(m) }

// trace runs an example's script on a command in dir, and returns the lines that the script printed.
func trace(t *testing.T, dir, script, command string) []string {
	t.Helper()
	fixture.NeedRoot(t)
	path, err := filepath.Abs("../../examples/" + script)
	if err != nil {
		t.Fatal(err)
	}
	out := fixture.Sh(t, dir, fmt.Sprintf("%q -o events %q -- %s >/dev/null; cat events", fixture.Command(t), path, command))
	return strings.Split(strings.TrimSpace(out), "\n")
}

func TestGofmt(t *testing.T) {
	dir := fixture.Dir(t, map[string]string{"good.go": "package a\n", "bad.go": "package b\nfunc (\n"})
	fixture.Sh(t, dir, "go build -o gofmt cmd/gofmt")
	got := trace(t, dir, "parse.lua", "sh -c './gofmt -l good.go bad.go; true'")
	slices.Sort(got)
	if want := []string{"bad.go   package b  scanner.ErrorList", "good.go  package a  no error"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLatencyByPath(t *testing.T) {
	dir := t.TempDir()
	fixture.Sh(t, "../../examples/server", fmt.Sprintf("go build -o %q .", dir))
	requests, median := map[string]int{}, map[string]int{}
	for _, line := range trace(t, dir, "http.lua", "./server")[1:] {
		var path string
		var n, microseconds int
		if _, err := fmt.Sscan(line, &path, &n, &microseconds); err != nil {
			t.Fatalf("%q: %v", line, err)
		}
		requests[path], median[path] = n, microseconds
	}
	if got := fmt.Sprint(requests); got != "map[/health:1600 /missing:800 /search:800]" {
		t.Errorf("the requests by path are %s", got)
	}
	if median["/search"] < 5000 {
		t.Errorf("a handler that sleeps for 5 ms took %d µs", median["/search"])
	}
}

func TestReads(t *testing.T) {
	dir := fixture.Dir(t, map[string]string{"words": "plum\nfig\n"})
	got := trace(t, dir, "reads.lua", "wc -l <words")
	if want := []string{`fd 0: "plum\nfig\n"`, `fd 0: ""`}; !slices.Equal(got[max(0, len(got)-2):], want) {
		t.Errorf("got %q, want it to end with %q", got, want)
	}
}

// gdb, stopped at the one large call of malloc, is the oracle for its stack.
func TestMallocStacks(t *testing.T) {
	got := trace(t, t.TempDir(), "malloc.lua", "/usr/bin/python3.11 -I -S -c 'bytearray(50000000)'")
	oracle := fixture.Sh(t, t.TempDir(), `gdb -batch -ex 'break Py_BytesMain' -ex run -ex 'break *__libc_malloc if $rdi == 50000001' `+
		`-ex continue -ex 'bt -past-main on' --args /usr/bin/python3.11 -I -S -c 'bytearray(50000000)'`)
	var callers []string
	for _, m := range regexp.MustCompile(`(?m)^#[1-9]\d* +(?:0x\w+ in )?(\w+) `).FindAllStringSubmatch(oracle, -1) {
		callers = append(callers, m[1])
	}
	if !strings.HasPrefix(got[0], "50000001 bytes") || len(got) < 10 || !slices.Contains(callers, "Py_RunMain") {
		t.Fatalf("the script printed %q, and gdb %s", got, oracle)
	}
	// gdb also infers the functions that have left by a tail call.
	for _, line := range got[2:] {
		i := slices.Index(callers, strings.Fields(line)[0])
		if i < 0 {
			t.Fatalf("gdb does not have the frame %q next: %s", line, oracle)
		}
		callers = callers[i+1:]
	}
}

func TestMallocThatIsNeverCalled(t *testing.T) {
	program := fixture.C(t, "gcc", "int main(void) {}")
	if got := trace(t, t.TempDir(), "malloc.lua", program); !slices.Equal(got, []string{"malloc was not called"}) {
		t.Errorf("got %q", got)
	}
}
