//go:build toolchains

package languages

import (
	"slices"
	"strings"
	"testing"

	"probescript/test/fixture"
	"probescript/test/toolchain"
)

// TestGoMessages holds err:text to what Error returns, for random trees of errors.
func TestGoMessages(t *testing.T) {
	const lua = `probe("t:main.report", {"want", "err:text"}, function(e)
		print(e.err == e.want and "same" or e.err and why(e, "err") == "truncated" and e.want:sub(1, #e.err) == e.err and "prefix"
			or not e.err and why(e, "err") == "truncated" and "prefix" or ("%q, want %q"):format(tostring(e.err), e.want))
	end, {max_string = 4000, max_items = 200})`
	withJoin := slices.DeleteFunc(toolchain.Of(toolchain.Go), func(tc toolchain.Toolchain) bool { return tc.Version == "1.16" || tc.Version == "1.18" })
	for _, b := range under(t, append(withJoin, toolchain.Toolchain{Family: toolchain.Go}), goBuilds[1:]...) {
		t.Run(b.name, func(t *testing.T) {
			dir, _ := compile(t, "messages.go", b.compiler)
			for _, backend := range []string{"bpf", "ptrace"} {
				verdicts := strings.Split(strings.TrimSpace(trace(t, dir, backend, lua)), "\n")
				// The last three are a cycle, and trees that are too wide and too deep.
				want := slices.Concat(slices.Repeat([]string{"same"}, 301), slices.Repeat([]string{"prefix"}, 3))
				if !slices.Equal(verdicts, want) {
					t.Errorf("%s: %d hits: %q", backend, len(verdicts), slices.Compact(verdicts))
				}
			}
		})
	}
}

// TestGoPlugins passes types between a host and two plugins, which all have a main.Denied of their own.
func TestGoPlugins(t *testing.T) {
	const plugin = `package main
		import "strconv"
		type Denied struct{ FIELD int }
		func (*Denied) Error() string { return "denied" }
		var Kept interface{}
		//go:noinline
		func Check(cause error) error { Kept = cause; _, err := strconv.Atoi("x"); if cause == nil { return err }; return &Denied{7} }`
	const host = `package main
		import ("errors"; "os"; "plugin"; "syscall")
		type Denied struct{ Host int }
		func (*Denied) Error() string { return "denied" }
		var Kept interface{}
		//go:noinline
		func seen(err error) { Kept = err }
		func open(path string) func(error) error {
			p, err := plugin.Open(path)
			if err != nil { panic(err) }
			s, _ := p.Lookup("Check")
			return s.(func(error) error)
		}
		func main() {
			a, b := open("./a.so"), open("./b.so")
			seen(a(errors.New("expired")))
			a(&os.PathError{Op: "open", Path: "p", Err: syscall.ENOENT})
			a(&Denied{1})
			seen(b(&Denied{2}))
			a(b(&Denied{3}))
			a(a(nil))
			a(a(&Denied{4}))
		}`
	const lua = `
		probe("./a.so:*.Check%return", {"cause", "t=$type(cause)", "text=cause:text", "own=cause.(*main.Denied).A"}, function(e)
			print(e.t, e.cause and e.cause.value, e.text, e.own or (why(e, "own")))
		end)
		probe("./t:main.seen", {"err", "own=err.(*main.Denied).Host"}, function(e) print(e.err, (why(e, "own"))) end)`
	const want = `*errors.errorString {s="expired"} expired absent
		{type="*main.Denied", value={A=7}} absent
		*fs.PathError {Op="open", Path="p", Err={type="syscall.Errno", value=2}} open p: no such file or directory absent
		*main.Denied {Host=1} nil absent
		{type="*main.Denied", value={B=7}} absent
		*main.Denied {B=7} nil absent
		nil nil nil absent
		*strconv.NumError {Func="Atoi", Num="x", Err={type="*errors.errorString", value={s="invalid syntax"}}}
			strconv.Atoi: parsing "x": invalid syntax absent
		*main.Denied {Host=4} nil absent
		*main.Denied {A=7} nil 7`
	fixture.NeedRoot(t)
	dir := fixture.Dir(t, map[string]string{"t.go": host, "a.go": strings.Replace(plugin, "FIELD", "A", 1), "b.go": strings.Replace(plugin, "FIELD", "B", 1)})
	fixture.Sh(t, dir, "export CGO_ENABLED=1; go build -buildmode=plugin -o a.so a.go && go build -buildmode=plugin -o b.so b.go")
	for _, mode := range []string{"exe", "pie"} {
		fixture.Sh(t, dir, "CGO_ENABLED=1 go build -buildmode="+mode+" -o t t.go")
		for _, backend := range []string{"bpf", "ptrace"} {
			if got := trace(t, dir, backend, lua); !slices.Equal(strings.Fields(got), strings.Fields(want)) {
				t.Errorf("%s, %s: got\n%s\nwant\n%s", mode, backend, got, want)
			}
		}
	}
}
