package lua

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"probescript/lua/internal/repl/help"
	"probescript/test/fixture"
)

// Every global that lua5.1 lacks has an entry, and so has each function of such a library, and each method.
func TestEveryAdditionHasHelp(t *testing.T) {
	own := strings.Fields(fixture.Sh(t, t.TempDir(), `lua5.1 -e 'for name in pairs(_G) do print(name) end'`))
	var out bytes.Buffer
	status := Run(Config{Output: &out, Quiet: true, Args: own, Script: &Script{Name: "test", Source: []byte(`
		local own = {}
		for _, name in ipairs(arg) do own[name] = true end
		for name, value in pairs(_G) do
			if not own[name] then
				print(name)
				for field in pairs(type(value) == "table" and value ~= arg and value or {}) do print(name .. "." .. field) end
			end
		end
		local counts = agg.count()
		for method in pairs(getmetatable(counts).__index) do print(method) end
		counts:rows()`)}})
	names := strings.Fields(out.String())
	if status != 0 || !strings.Contains(out.String(), "agg.hist\n") {
		t.Fatalf("status %d, and the names %q", status, names)
	}
	for _, name := range append(names, "arg", "detach", "stats") {
		if !strings.Contains(help.Entry(name, 80), name) {
			t.Errorf("no table of a reference page in docs/ has a row for %s", name)
		}
	}
}

func TestTheTourLeadsToEntries(t *testing.T) {
	page, err := os.ReadFile("../docs/command-line.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, after := range strings.Split(string(page), "`help(\"")[1:] {
		if topic, _, closed := strings.Cut(after, `")`); closed && !strings.Contains(topic, "`") && help.Entry(topic, 80) == "" {
			t.Errorf("help(%q) has no entry", topic)
		}
	}
}

// The pages of the first release were topics. Those that are now sections of other pages are found by their anchors.
func TestReleasedPagesAreStillTopics(t *testing.T) {
	for topic := range strings.FieldsSeq(`accuracy aggregations architecture command-line concepts debug-information examples
		expressions from-perf-and-bpftrace install kernel limits lua offload one-liners outputs performance ptrace repl
		running-processes scripts specs stacks tracepoints tutorial`) {
		if help.Entry(topic, 80) == "" {
			t.Errorf("help(%q) has no entry", topic)
		}
	}
}

func TestAHeadingGivesItsSubsections(t *testing.T) {
	entry := help.Entry("aggregations", 80)
	if !strings.Contains(entry, "h:percentile(p, key...)") || strings.Contains(entry, "Helpers (docs/") {
		t.Errorf("the entry should have the methods, and no later section:\n%s", entry)
	}
}
