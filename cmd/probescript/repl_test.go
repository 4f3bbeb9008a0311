package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"probescript/test/fixture"
)

func TestREPLEvaluates(t *testing.T) {
	term := openTerminal(t, t.TempDir())
	term.enter("local n = 6")
	term.enter("function times(k)")
	term.enter("return n * k end")
	term.enter("times(7)")
	term.expect(`^42\r\n`)
	term.enter("nosuch()")
	term.expect(`^stdin:1: `)
	term.enter("if true then")
	term.prompt()
	term.press(ctrlC)
	term.enter("{_ + 1, a = {}}")
	term.expect(`^\{43, a=\{\}\}\r\n`)
	term.enter(`run("stty", "-a")`)
	term.expect(` -?istrip .* icrnl (?s:.*)isig icanon iexten echo (?s:.*)\n0\r\n`)
	term.prompt()
	term.press(ctrlD)
	term.ended(0)
}

func TestREPLOutlivesCtrlC(t *testing.T) {
	term := openTerminal(t, t.TempDir())
	for _, c := range []struct{ line, after string }{
		{`print("go") io.flush() while true do pcall(function() while true do end end) end`, "interrupted"},
		{`print("go") wait() print("woken")`, "woken"},
		{`print("go") while true do wait(1000) end`, "interrupted"},
		{`run("sh", "-c", "trap '' INT; echo go; exec sleep 1000")`, "143"},
	} {
		term.enter(c.line)
		term.expect(`^go\r\n`)
		term.press(ctrlC)
		term.expect(c.after)
	}
	term.enter("exit(5)")
	term.ended(5)
}

func TestREPLHoldsOutputAtThePrompt(t *testing.T) {
	dir := t.TempDir()
	term := openTerminal(t, dir)
	term.enter(`every(0.001, function() if os.remove("ask") then print("held") io.open("done", "w"):close() end end)`)
	term.prompt()
	term.check(os.WriteFile(filepath.Join(dir, "ask"), nil, 0o644))
	term.until("the timer", func() bool { _, err := os.Stat(filepath.Join(dir, "done")); return err == nil })
	term.press("1 + 1\r")
	if seen := term.expect(`2\r\n`); !regexp.MustCompile(`^[^h]*\nheld\r\n2\r\n$`).MatchString(seen) {
		t.Errorf("got %q", seen)
	}
	term.prompt()
	term.check(term.cmd.Process.Signal(unix.SIGTERM))
	term.ended(0)
}

func TestREPLTraces(t *testing.T) {
	fixture.NeedRoot(t)
	source, err := os.ReadFile("testdata/programs/tst.c")
	if err != nil {
		t.Fatal(err)
	}
	term := openTerminal(t, filepath.Dir(fixture.C(t, "gcc -g", string(source))), "--", "./t", "2", "3", "4")
	term.enter(`p = probe("f", {"x"})`)
	term.enter(`probe("main", function() error("oops") end)`)
	term.enter("run()")
	term.expect(`^tracing (?s:.*)oops(?s:.*)the probe on main is detached(?s:.*) f x=4\r\n0\r\n`)
	term.enter(`run("./t")`)
	term.expect(`^[^\n]* f x=1\r\n0\r\n`)
	term.enter(`probe("f%return", {}, function(e) print(e) end) p:detach() run()`)
	term.expect(`^\S+ t \d+ f%return retval=1 duration=\d+\r\n`)
	term.enter("p:stats()")
	term.expect(`^\{hits=2, lost=0, faults=0, handled=2, filtered=0, unhandled=0\}`)
	term.prompt()
	term.press(ctrlD)
	term.ended(0)
}

// completes presses keys, which include a Tab, and checks the line that they make. It has the REPL print that line as
// a string, so that the check does not depend on how the editor draws.
func (t *terminal) completes(keys, want string) {
	t.Helper()
	t.prompt()
	t.press(keys + "]=]\x01[=[\r")
	t.expect(`\]=\][^\n]*\n`)
	if got := t.output(); got != want+"\n" {
		t.Errorf("%q gave %q, want %q", keys, got, want)
	}
}

const shop = `
#include <sys/sdt.h>
struct header { int length, kind; };
struct request { struct header header; char *path; };
int served_total;
struct request *serve_request(struct request *request, int flags) {
	int answer = flags + served_total++;
	STAP_PROBE1(shop, opened, answer);
	return request;
}
void serve_later(void) {}
void odd_name(void) {}
int main(void) { struct request r = {{3, 4}, "/"}; serve_request(&r, 1); }
`

func TestREPLCompletes(t *testing.T) {
	fixture.NeedRoot(t)
	dir := filepath.Dir(fixture.C(t, "gcc -g", shop))
	fixture.Sh(t, dir, `objcopy --add-symbol "$(printf 'evil\033c"one')=.text:0,function" --add-symbol "$(printf 'evil\033ctwo')=.text:0,function" t shop`)
	term := openTerminal(t, dir, "--", "./shop")
	term.enter(`local basket = setmetatable({plums = {ripe = 1}}, {__index = function() print("ran") end})`)
	term.enter(`p = probe("serve_request", {"*request"}, function(e) kept = e end) run() spec = "serve_request"`)
	for keys, want := range map[string]string{
		"on_ev\t":                  "on_event",
		"bask\t.pl\t.r\t":          "basket.plums.ripe",
		"basket.nothing.\t":        "basket.nothing.",
		"agg.hi\t":                 "agg.hist",
		"p:de\t":                   "p:detach",
		"spec:up\t":                "spec:upper",
		"kept.req\t.he\t.le\t":     "kept.request.header.length",
		"kept.co\t":                "kept.comm",
		"probe('sh\tserve_r\t%r\t": "probe('shop:serve_request%return",
		"probe('./sh\t%\t":         "probe('./shop:%shop:opened",
		"lines('t.\t":              "lines('t.c",
		"list('libc\tposix_mema\t": "list('libc:posix_memalign",
		"ptype('struct heade\t":    "ptype('struct header",
		"help('$sta\t":             "help('$stack",
		"probe('nosuch:f', {'\t":   "probe('nosuch:f', {'",
		"probe('evil\tt\t":         `probe('evil\027ctwo`,

		"probe(spec, {'fl\t', 'n=req\t->h\t.k\t":       "probe(spec, {'flags', 'n=request->header.kind",
		"probe('t.c:8', {'ans\t":                       "probe('t.c:8', {'answer",
		"probe(spec, {'key=flags'}, function(e) e.k\t": "probe(spec, {'key=flags'}, function(e) e.key",
		"probe(spec, function(event) event.fl\t":       "probe(spec, function(event) event.flags",
		"probe('serve_request%return', {'$r\t->pa\t":   "probe('serve_request%return', {'$retval->path",
	} {
		term.completes(keys, want)
	}

	term.enter(`probe("serve_request",`)
	term.prompt()
	term.press("{'request->\t")
	term.expect(`\nheader +path\r\n`)
	term.press(ctrlC)
	term.expect(`\^C`)
	term.output()
	term.prompt()
	term.press("probe('evil\t\t")
	if seen := term.expect(`evil\\027c\\"one +evil\\027ctwo\r\n`); strings.Contains(seen, "\x1bc") {
		t.Errorf("a name reached the terminal as it is: %q", seen)
	}
	term.press(ctrlC)
	term.expect(`\^C`)
	term.enter("#probes()")
	term.expect(`^1\r\n`)
	term.prompt()
	term.press(ctrlD)
	term.ended(0)
}

func TestREPLMeetsANewUser(t *testing.T) {
	fixture.NeedRoot(t)
	source := "int main(void) {}\n"
	for i := range 300 {
		source += fmt.Sprintf("void f%03d(void) {}\n", i)
	}
	term := openTerminal(t, filepath.Dir(fixture.C(t, "gcc -g", source)), "--", "./t")
	for _, c := range []struct{ line, want string }{
		{"help", `^A short tour`},
		{"list()", `(?m)^f000 `},
		{`list("f???")`, `\nf199 .*\nand 100 more lines; print\(_\) shows all.*\n$`},
		{"print(_)", `\nf299 .*\n$`},
		{`run("ls -l")`, `give each word apart`},
		{`run("true")`, `^0\n$`},
		{`p = probe("t:main", {})`, `^$`},
		{`run("./t")`, `^tracing 1 site in ./t,`},
	} {
		term.enter(c.line)
		if got := term.output(); !regexp.MustCompile(c.want).MatchString(got) {
			t.Errorf("%s gave %q, want %q", c.line, got, c.want)
		}
	}
	term.enter("quit")
	term.ended(0)
}

func TestREPLKeepsHistory(t *testing.T) {
	dir := t.TempDir()
	first, second := openTerminal(t, dir), openTerminal(t, dir, "-q")
	if greeting := first.output(); !strings.Contains(greeting, "help()") || strings.Count(greeting, "\n") != 1 || second.output() != "" {
		t.Errorf("the greeting is %q, or -q has one", greeting)
	}
	first.enter("6 * 7")
	first.expect("^42")
	second.enter("2 ^ 10")
	second.expect("^1024")
	second.prompt()
	second.press(ctrlD)
	second.ended(0)
	first.check(first.cmd.Process.Kill())
	_ = first.cmd.Wait()

	const up = "\x1b[A"
	third := openTerminal(t, dir)
	third.enter(up)
	third.expect("^1024")
	third.enter("6" + up)
	third.expect("^42")
	third.enter("exit()")
	third.ended(0)
}

func TestREPLWithoutHistory(t *testing.T) {
	term := openTerminal(t, fixture.Dir(t, map[string]string{".state": "not a folder"}))
	term.expect("warning: the history is not saved")
	term.enter("6 * 7")
	term.expect("^42")
	term.enter("exit()")
	term.ended(0)
}

// background reads the process id that a command prints, and returns a test of whether that process still runs.
func (t *terminal) background() (runs func() bool) {
	t.Helper()
	pid := strings.TrimSpace(t.expect(`^\d+\r\n`))
	return func() bool {
		stat, err := os.ReadFile("/proc/" + pid + "/stat")
		return err == nil && !bytes.Contains(stat, []byte(") Z "))
	}
}

func TestCtrlCEndsOneCommandsDescendants(t *testing.T) {
	fixture.NeedRoot(t) // without root or a probe, a child that is orphaned at once may be missed
	term := openTerminal(t, t.TempDir())
	const daemon = `setsid sh -c 'echo $$; exec sleep 1000' & `
	term.enter(fmt.Sprintf(`run("sh", "-c", %q)`, daemon+"read x"))
	earlier := term.background()
	term.press("\r")
	for _, command := range []string{daemon + "wait", "trap '' INT TERM; " + daemon + "wait"} {
		term.enter(fmt.Sprintf(`run("sh", "-c", %q)`, command))
		runs := term.background()
		term.press(ctrlC)
		term.expect(`(130|137|143)\r\n`)
		if runs() || !earlier() {
			t.Errorf("after %q its descendant runs: %t; that of an earlier command: %t", command, runs(), earlier())
		}
	}
	term.enter("exit()")
	term.ended(0)
}

func TestChildrenGetASaneTerminal(t *testing.T) {
	term := openTerminal(t, t.TempDir())
	term.enter(`run("sh", "-c", "echo go; cat")`)
	term.expect(`^go\r\n`)
	term.press("plux\x7fm\r" + ctrlD)
	term.expect(`m\r\nplum\r\n0\r\n`)

	const sane = ` icrnl (?s:.*)\nopost (?s:.*)isig icanon iexten echo `
	term.enter(`run("sh", "-c", "stty raw -echo; kill -9 $$") run("stty", "-a")`)
	term.expect(`\x1b\[\?1049l.*\x1b\[\?25h(?s:.*)` + sane)

	// An interactive shell takes the foreground, and dd leaves the terminal's file non-blocking.
	term.enter(`run("bash", "--norc", "-ic", "dd iflag=nonblock count=0 status=none; kill -9 $$")`)
	term.expect(`137\r\n`)
	term.enter(`run("stty", "-a")`)
	term.expect(sane)

	term.enter(`run("sh", "-c", "stty raw -echo; echo go; exec sleep 1000")`)
	term.expect(`^go\n`)
	term.check(term.cmd.Process.Signal(unix.SIGTERM))
	term.ended(143)
}
