package runtime

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"testing"
	"time"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/internal/value"
	"probescript/resolver"
	"probescript/test/fixture"
)

// patience bounds each wait, so that a fault fails a test instead of hanging it.
const patience = time.Minute

var check = fixture.Must

func want[T comparable](t *testing.T, what string, got []T, wanted ...T) {
	t.Helper()
	if !slices.Equal(got, wanted) {
		t.Errorf("%s: got %v, want %v", what, got, wanted)
	}
}

// build runs a script beside actor.c, and returns the path of the program "actor" that it makes.
func build(t *testing.T, script string) string {
	t.Helper()
	source, err := os.ReadFile("testdata/actor.c")
	check(t, err)
	dir := fixture.Dir(t, map[string]string{"actor.c": string(source)})
	fixture.Sh(t, dir, script)
	return filepath.Join(dir, "actor")
}

const plainActor = "gcc -O1 -pthread -o actor actor.c"

// onBackends runs a test on each back end, with an actor of its own.
func onBackends(t *testing.T, script string, test func(*stage)) {
	fixture.NeedRoot(t)
	t.Parallel()
	for _, b := range drivers {
		t.Run(b.Name, func(t *testing.T) {
			t.Parallel()
			s := newStage(t, build(t, script))
			s.backend = b.Name
			test(s)
		})
	}
}

// stage is a trace of actors, which share one pipe to hear from and one to speak into.
type stage struct {
	*testing.T
	trace          *Trace
	actor, backend string
	stdin, stdout  *os.File // the actors' ends
	cues           *os.File
	lines          *bufio.Reader
	events         []*Event
}

func newStage(t *testing.T, actor string) *stage {
	stdin, cues, err := os.Pipe()
	check(t, err)
	lines, stdout, err := os.Pipe()
	check(t, err)
	check(t, lines.SetDeadline(time.Now().Add(patience)))
	t.Cleanup(func() {
		for _, f := range []*os.File{stdin, cues, lines, stdout} {
			f.Close()
		}
	})
	return &stage{T: t, actor: actor, stdin: stdin, stdout: stdout, cues: cues, lines: bufio.NewReader(lines)}
}

func (s *stage) open(config Config) {
	s.Helper()
	config.Backend, config.Warn = s.backend, func(text string) { s.Log("warning:", text) }
	trace, err := New(config)
	check(s.T, err)
	s.trace = trace
	s.Cleanup(func() { check(s.T, trace.Close()) })
}

// entrySite is the entry of a function, with its first argument as "n".
func entrySite(path, function string) (resolver.Site, error) {
	address, offset, err := fixture.Symbol(path, function)
	host := map[string]*arch.CPU{"amd64": arch.AMD64, "arm64": arch.ARM64}[goruntime.GOARCH]
	return withPoints(resolver.Site{Target: path, Func: function, Address: address, Offset: offset}, plan.Point{
		Source: &plan.UserCode{File: plan.File{Path: path}, Offset: offset}, CPU: host, Address: address,
		Plan:   &plan.Plan{Emit: true, Captures: []plan.Capture{{From: plan.Reg(host.Args[0])}}},
		Fields: []plan.Field{{Name: "n", Shape: plan.Scalar{Kind: value.KindInt, Size: 8}}},
	}), err
}

func withPoints(site resolver.Site, points ...plan.Point) resolver.Site {
	planOf(&site).Points = points
	return site
}

func site(t *testing.T, path, function string) resolver.Site {
	t.Helper()
	found, err := entrySite(path, function)
	check(t, err)
	return found
}

func (s *stage) attach(sites ...resolver.Site) *Probe {
	s.Helper()
	p, err := s.trace.Attach(sites[0].Func, sites)
	check(s.T, err)
	return p
}

func (s *stage) probe(function string) *Probe {
	s.Helper()
	return s.attach(site(s.T, s.actor, function))
}

func (s *stage) start(args ...string) *Process {
	s.Helper()
	p, err := s.trace.Start(Command{Argv: append([]string{s.actor}, args...), Stdin: s.stdin, Stdout: s.stdout})
	check(s.T, err)
	return p
}

// outsider starts an actor without the trace's knowledge.
func (s *stage) outsider(args ...string) *exec.Cmd {
	s.Helper()
	cmd := exec.Command(s.actor, args...)
	cmd.Stdin, cmd.Stdout = s.stdin, s.stdout
	check(s.T, cmd.Start())
	s.Cleanup(func() {
		if cmd.Process.Kill() == nil {
			_ = cmd.Wait()
		}
	})
	return cmd
}

// cue lets n waiting actors go on.
func (s *stage) cue(n int) {
	s.Helper()
	_, err := s.cues.Write(make([]byte, n))
	check(s.T, err)
}

// hear returns the next number that an actor prints.
func (s *stage) hear() (n int) {
	s.Helper()
	_, err := fmt.Fscanln(s.lines, &n)
	check(s.T, err)
	return n
}

// until takes events until done holds, and returns their values.
func (s *stage) until(done func() bool) (values []int) {
	s.Helper()
	for timeout := time.After(patience); !done(); {
		select {
		case <-s.trace.Ready():
		case <-timeout:
			s.Fatalf("still waiting after %d events", len(s.events))
		}
		for e := range s.trace.Events() {
			if n := len(s.events); e.Time < 0 || n > 0 && e.Time < s.events[n-1].Time {
				s.Errorf("time went back to %v at event %d", e.Time, n)
			}
			s.events, values = append(s.events, e), append(values, int(e.Value(0).Bits))
		}
	}
	return values
}

func (s *stage) finish() []int {
	s.Helper()
	return s.until(s.trace.Ended)
}

func exited(p *Process) func() bool {
	return func() bool {
		_, known := p.Status()
		return known
	}
}

func (s *stage) wantStatus(p *Process, wanted int) {
	s.Helper()
	if status, known := p.Status(); !known || status != wanted {
		s.Errorf("status %d (known: %t), want %d", status, known, wanted)
	}
}

func upTo(n int) (values []int) {
	for i := range n {
		values = append(values, i+1)
	}
	return values
}
