package backendtest

import (
	"bufio"
	"embed"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/test/fixture"
)

//go:embed testdata
var sources embed.FS

// Program is testdata/puppet.c, built with its library in a folder of its own, so that nothing else runs either.
type Program struct {
	t   testing.TB
	dir string
	CPU *arch.CPU
}

// Build compiles the puppet for arch.AMD64 or arch.I386.
func Build(t testing.TB, target *arch.CPU) *Program {
	t.Helper()
	files := map[string]string{}
	for _, name := range []string{"puppet.c", "shelf.c", "replay.S"} {
		text, err := sources.ReadFile("testdata/" + name)
		must(t, err)
		files[name] = string(text)
	}
	// Each function starts with a nop, which the kernel emulates at a sixth of the cost of a step.
	script := `cc="x86_64-linux-gnu-gcc -O1 -fpatchable-function-entry=1 -fcf-protection=none"
		$cc -shared -fPIC -o libshelf.so shelf.c
		$cc -no-pie -pthread -o puppet puppet.c replay.S -L. -lshelf -Wl,-rpath,"$PWD"`
	if target == arch.I386 {
		script = "i686-linux-gnu-gcc -O1 -static -pthread -o puppet puppet.c replay.S shelf.c"
	}
	dir := fixture.Dir(t, files)
	fixture.Sh(t, dir, script)
	return &Program{t, dir, target}
}

// At returns a point at a symbol. That of "shelved" lies in the library.
func (p *Program) At(symbol string, what *plan.Plan) plan.Point {
	p.t.Helper()
	file := plan.File{Path: filepath.Join(p.dir, "puppet")}
	if symbol == "shelved" {
		file = plan.File{Path: filepath.Join(p.dir, "libshelf.so"), Library: true}
	}
	address, offset, err := fixture.Symbol(file.Path, symbol)
	must(p.t, err)
	return plan.Point{Source: &plan.UserCode{File: file, Offset: offset}, CPU: p.CPU, Address: address, Plan: what}
}

// Semaphore returns the place of "semaphore" or "other_semaphore".
func (p *Program) Semaphore(symbol string) plan.Semaphore {
	at := p.At(symbol, nil)
	return plan.Semaphore{Address: at.Address, Offset: at.UserCode().Offset}
}

// Arg is a function's nth argument, from 0, at its first instruction.
func (p *Program) Arg(n int) plan.Expr {
	if n < len(p.CPU.Args) {
		return plan.Reg(p.CPU.Args[n])
	}
	return plan.Load{Addr: plan.Binary{Op: plan.Add, X: plan.Reg(p.CPU.SP), Y: plan.Const(4 + 4*n)}, Size: 4}
}

// Puppet is a running Program. It is killed when the test ends.
type Puppet struct {
	t        testing.TB
	PID      int
	commands io.WriteCloser
	answers  *bufio.Reader
}

// Start runs the program, with these flags of clone(2), and waits until it takes commands.
func (p *Program) Start(cloneFlags uintptr) *Puppet {
	p.t.Helper()
	cmd := exec.Command(filepath.Join(p.dir, "puppet"))
	cmd.Dir, cmd.SysProcAttr = p.dir, &syscall.SysProcAttr{Cloneflags: cloneFlags}
	commands, err := cmd.StdinPipe()
	must(p.t, err)
	answers, err := cmd.StdoutPipe()
	must(p.t, err)
	must(p.t, cmd.Start())
	p.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	puppet := &Puppet{p.t, cmd.Process.Pid, commands, bufio.NewReader(answers)}
	puppet.answer("its start")
	return puppet
}

// Do sends a command of puppet.c with up to two numbers, and waits for the answer.
func (p *Puppet) Do(command string, numbers ...int) int {
	p.t.Helper()
	numbers = append(numbers, 0, 0)
	_, err := fmt.Fprintln(p.commands, command, numbers[0], numbers[1])
	must(p.t, err)
	return p.answer(command)
}

func (p *Puppet) answer(to string) int {
	p.t.Helper()
	var n int
	if _, err := fmt.Fscanln(p.answers, &n); err != nil {
		p.t.Fatalf("the puppet did not survive %s: %v", to, err)
	}
	return n
}

var must = fixture.Must
