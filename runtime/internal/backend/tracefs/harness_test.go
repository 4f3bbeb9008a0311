package tracefs

import (
	"bufio"
	"debug/elf"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/backend/backendtest"
	"probescript/test/fixture"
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

var must = fixture.Must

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
	p := plan.Point{Source: &plan.UserCode{File: plan.File{Path: path}}}
	p.CPU, err = arch.ByELF(f.Machine, f.Class, f.Data)
	must(t, err)
	p.Address, p.UserCode().Offset, err = fixture.Symbol(path, name)
	must(t, err)
	return p
}

func with(p plan.Point, captures ...plan.Capture) plan.Point {
	p.Plan = &plan.Plan{Emit: true, Captures: captures}
	return p
}

var (
	arg1 = plan.Reg(arch.AMD64.Args[0])
	arg2 = plan.Reg(arch.AMD64.Args[1])
)

func plus(e plan.Expr, n int64) plan.Expr { return plan.Binary{Op: plan.Add, X: e, Y: plan.Const(n)} }

func load(e plan.Expr, offset int64, size uint8) plan.Expr {
	return plan.Load{Addr: plus(e, offset), Size: size}
}

func words(exprs ...plan.Expr) []plan.Capture { return backendtest.Words(exprs...).Captures }

func cString(e plan.Expr, limit int) plan.Capture {
	return plan.Capture{Kind: plan.CString, From: e, Max: limit}
}

// trace remembers its points, so that it can spell their hits.
type trace struct {
	*backendtest.Trace
	t      *testing.T
	points []backend.Point
}

func open(t *testing.T, everyone bool, followed ...*child) *trace {
	t.Helper()
	tr := &trace{Trace: backendtest.OpenEmpty(t, Open, everyone), t: t}
	for _, c := range followed {
		must(t, tr.Follow(c.Process.Pid))
	}
	return tr
}

// try attaches points as one site.
func (tr *trace) try(points ...plan.Point) error {
	site := tr.Site(points...)
	tr.points = append(tr.points, site...)
	return tr.Attach(site)
}

func (tr *trace) attach(points ...plan.Point) {
	tr.t.Helper()
	must(tr.t, tr.try(points...))
}

// lines does as Hits, and spells the captures of each hit.
func (tr *trace) lines() (lines []string) {
	for _, h := range tr.Hits() {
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
