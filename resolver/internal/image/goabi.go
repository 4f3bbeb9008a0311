package image

import (
	"regexp"
	"strconv"
	"strings"

	"probescript/internal/cpu"
	"probescript/internal/plan"
	"probescript/resolver/internal/dwarf"
	"probescript/resolver/internal/gotab"
)

// The releases, as the 16 of Go 1.16, whose calling conventions and runtime are known.
const oldestGo, newestGo = 16, 27

var goProducer = regexp.MustCompile(`^Go cmd/compile .*?go1\.(\d+)`)

// goConvention is how the Go functions of one file are called.
type goConvention struct {
	// release is 0 where no debug information names it.
	release   int
	registers bool
	// g is the running goroutine, or nil.
	g plan.Expr
}

func (img *Image) readGoConvention() goConvention {
	var c goConvention
	if table, _ := img.GoTable(); table != nil { // without it, DWARF may still serve
		c.registers = table.PassesInRegisters()
	}
	if data := img.DWARF(); data != nil {
		for _, unit := range data.Units() {
			if m := goProducer.FindStringSubmatch(unit.Producer); m != nil && unit.Language == dwarf.LangGo {
				c.release, _ = strconv.Atoi(m[1])
				c.registers = c.registers || strings.Contains(unit.Producer, "regabi")
				break
			}
		}
	}
	c.registers = c.registers && img.CPU.Go.G != 0
	switch {
	case c.registers, img.CPU == cpu.ARM64:
		c.g = plan.Reg(img.CPU.Go.G)
	case img.CPU == cpu.AMD64:
		c.g = img.threadLocalG()
	}
	return c
}

// threadLocalG returns the thread-local variable from which the stack check of runtime.main loads the goroutine.
func (img *Image) threadLocalG() plan.Expr {
	table, _ := img.GoTable()
	if table == nil {
		return nil
	}
	for _, f := range noting(img, table.Funcs) {
		if f.Name != "runtime.main" {
			continue
		}
		if offset, ok := img.Text.ThreadLocalLoad(f.Range.Low); ok {
			return plan.Load{Addr: plan.Plus(plan.Reg(cpu.FSBase), offset), Size: 8}
		}
	}
	return nil
}

// GoRelease returns the release that built the file, as the 21 of Go 1.21, and whether its rules are known.
func (img *Image) GoRelease() (release int, known bool) {
	release = img.goConvention().release
	return release, oldestGo <= release && release <= newestGo
}

// UsesGoStackABI reports whether a Go function takes its arguments on the stack, as assembly and Go 1.16 do.
func (fn *Func) UsesGoStackABI() bool {
	return !fn.Image.goConvention().registers || strings.HasSuffix(fn.Symbol, ".abi0")
}

// Goroutine returns the pointer to the goroutine that runs a Go function. Assembly need not keep it.
func (fn *Func) Goroutine() (plan.Expr, bool) {
	if !fn.IsGo() || strings.HasSuffix(fn.Symbol, ".abi0") {
		return nil, false
	}
	g := fn.Image.goConvention().g
	return g, g != nil
}

// GoRecord returns what Go's own table says of the function.
func (fn *Func) GoRecord() (gotab.Func, bool) {
	table, _ := fn.Image.GoTable()
	if table == nil {
		return gotab.Func{}, false
	}
	f, found, _ := table.FuncAt(fn.Entry)
	return f, found
}
