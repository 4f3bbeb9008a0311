package fetch

import (
	"bufio"
	"debug/elf"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"probescript/internal/addr"
	"probescript/internal/cpu"
	"probescript/internal/fixture"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
)

// prelude gives a fixture step(), which says that it has arrived and waits for leave to go on.
const prelude = `
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#define PROBED __attribute__((noipa))
static int step(void) { char c; return write(1, "\n", 1) == 1 && read(0, &c, 1) == 1; }
`

func compile(t *testing.T, compiler, source string) string {
	t.Helper()
	fixture.NeedRoot(t)
	return fixture.C(t, compiler+" -O1 -pthread", prelude+source)
}

// child is a fixture that waits in step().
type child struct {
	*exec.Cmd
	t   *testing.T
	in  io.WriteCloser
	out *bufio.Reader
}

func start(t *testing.T, path string, args ...string) *child {
	t.Helper()
	c := &child{Cmd: exec.Command(path, args...), t: t}
	c.in, _ = c.StdinPipe()
	out, _ := c.StdoutPipe()
	c.out = bufio.NewReader(out)
	must(t, c.Start())
	t.Cleanup(func() {
		_ = c.Process.Kill()
		_ = c.Wait()
	})
	c.arrive()
	return c
}

// arrive returns what the child prints up to its next step().
func (c *child) arrive() string {
	c.t.Helper()
	line, err := c.out.ReadString('\n')
	must(c.t, err)
	return strings.TrimSpace(line)
}

func (c *child) release() {
	c.t.Helper()
	_, err := c.in.Write([]byte{0})
	must(c.t, err)
}

func (c *child) step() string {
	c.t.Helper()
	c.release()
	return c.arrive()
}

// finish lets the child run to its end, and returns what it prints.
func (c *child) finish() string {
	c.t.Helper()
	c.in.Close()
	rest, _ := io.ReadAll(c.out)
	must(c.t, c.Wait())
	return strings.TrimSpace(string(rest))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}

// symbol returns a point, without a plan, at a symbol of a file.
func symbol(t *testing.T, path, name string) plan.Point {
	t.Helper()
	f, err := elf.Open(path)
	must(t, err)
	defer f.Close()
	p := plan.Point{Path: path}
	p.CPU, err = cpu.ByELF(f.Machine, f.Class, f.Data)
	must(t, err)
	symbols, err := f.Symbols()
	must(t, err)
	s := symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == name })]
	section := f.Sections[s.Section]
	p.Address, p.Offset = addr.Link(s.Value), addr.Offset(s.Value-section.Addr+section.Offset)
	return p
}

func with(p plan.Point, captures ...plan.Capture) plan.Point {
	p.Plan = &plan.Plan{Emit: true, Captures: captures}
	return p
}

var (
	arg1 = plan.Reg(cpu.AMD64.Args[0])
	arg2 = plan.Reg(cpu.AMD64.Args[1])
)

func plus(e plan.Expr, n int64) plan.Expr { return plan.Binary{Op: plan.Add, X: e, Y: plan.Const(n)} }

func load(e plan.Expr, offset int64, size uint8) plan.Expr {
	return plan.Load{Addr: plus(e, offset), Size: size}
}

func words(exprs ...plan.Expr) (captures []plan.Capture) {
	for _, e := range exprs {
		captures = append(captures, plan.Capture{From: e})
	}
	return captures
}

func cString(e plan.Expr, limit int) plan.Capture {
	return plan.Capture{Kind: plan.CString, From: e, Max: limit}
}

// trace is a back end that keeps its hits.
type trace struct {
	backend.Backend
	t      *testing.T
	points []backend.Point
	// gate stalls the delivery of hits while it is locked.
	gate      sync.Mutex
	hits      []backend.Hit
	explained []string
}

func open(t *testing.T, everyone bool, followed ...*child) *trace {
	t.Helper()
	tr := &trace{t: t}
	var err error
	tr.Backend, err = Open(backend.Config{
		Everyone: everyone,
		Explain:  func(s string) { tr.explained = append(tr.explained, s) },
		Deliver: func(h *backend.Hit) {
			tr.gate.Lock()
			defer tr.gate.Unlock()
			tr.hits = append(tr.hits, *h)
			tr.hits[len(tr.hits)-1].Data = slices.Clone(h.Data)
		},
	})
	must(t, err)
	t.Cleanup(func() { must(t, tr.Close()) })
	for _, c := range followed {
		must(t, tr.Follow(c.Process.Pid))
	}
	return tr
}

// try attaches points as one site.
func (tr *trace) try(points ...plan.Point) error {
	first := len(tr.points)
	for _, p := range points {
		tr.points = append(tr.points, backend.Point{Point: p, ID: backend.PointID(len(tr.points)), Site: backend.PointID(first)})
	}
	return tr.Attach(tr.points[first:])
}

func (tr *trace) attach(points ...plan.Point) {
	tr.t.Helper()
	must(tr.t, tr.try(points...))
}

// take returns the hits since the last call.
func (tr *trace) take() []backend.Hit {
	tr.t.Helper()
	must(tr.t, tr.Sync())
	tr.gate.Lock()
	defer tr.gate.Unlock()
	hits := tr.hits
	tr.hits = nil
	return hits
}

// lines does as take, and spells the captures of each hit.
func (tr *trace) lines() (lines []string) {
	for _, h := range tr.take() {
		lines = append(lines, strings.Join(spell(tr.points[h.Point].Plan, h.Data), " "))
	}
	return lines
}

var faults = []string{"", "null", "unreadable", "truncated", "unsupported", "unset", "undefined"}

func spell(p *plan.Plan, data []byte) (values []string) {
	r := plan.Record{Captures: len(p.Captures), Data: data}
	for i, c := range p.Captures {
		text := faults[r.Fault(i)]
		if n, fault := r.Word(i); c.Kind == plan.Word && fault == plan.OK {
			text = fmt.Sprint(int64(n))
		} else if fault == plan.OK || fault == plan.Truncated {
			b, _ := r.Bytes(i)
			text += fmt.Sprintf("%q", b)
		}
		values = append(values, text)
	}
	return values
}
