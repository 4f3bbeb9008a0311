package containers

import (
	"strings"
	"testing"

	"probescript/test/fixture"
)

// A thread that is preempted while its vector grows leaves the same traces as a destructor does.
func TestAFreedVectorIsUnreadableAndALiveOneIsNot(t *testing.T) {
	t.Parallel()
	const script = `probe("t:show_*", {"v", "want"}, function(e)
		print(e.func, e.want < 0 and "unreadable" or e.want, e.v and #e.v or (why(e, "v")))
	end, {max_items = 500})`
	dir := fixture.Dir(t, map[string]string{"freed.cc": contents(t, "testdata", "freed.cc"), "trace.lua": script})
	fixture.Sh(t, dir, "g++ -g -o t freed.cc")
	for _, backend := range []string{"bpf", "ptrace"} {
		t.Run(backend, func(t *testing.T) {
			if backend == "bpf" {
				fixture.NeedRoot(t)
			}
			fixture.Sh(t, dir, fixture.Command(t)+" --backend "+backend+" -o events trace.lua -- ./t")
			lines := strings.Split(strings.TrimSpace(contents(t, dir, "events")), "\n")
			if want := 4*12*2 + 99*3; len(lines) != want {
				t.Errorf("there are %d events; want %d", len(lines), want)
			}
			for i, line := range lines {
				if fields := strings.Split(line, "\t"); fields[1] != fields[2] {
					t.Errorf("call %d, of %s, gives %s; want %s", i, fields[0], fields[2], fields[1])
				}
			}
		})
	}
}
