package image

import (
	"strings"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/pclntab"
	"probescript/resolver/internal/format/producer"
)

// goConvention is how the Go functions of one file are called.
type goConvention struct {
	compiler  producer.Compiler
	registers bool
	// g is the running goroutine, or nil.
	g plan.Expr
}

func (img *Image) readGoConvention() goConvention {
	var c goConvention
	if table, _ := img.GoTable(); table != nil { // without it, DWARF may still serve
		c.compiler, c.registers = producer.OfGo(table.Version()), table.PassesInRegisters()
	}
	if data := img.DWARF(); data != nil {
		for _, unit := range data.Units() {
			if unit.Language != dwarf.LangGo {
				continue
			}
			if by := producer.Of(unit.Producer); by.Family == producer.Go {
				c.compiler, c.registers = by, c.registers || strings.Contains(unit.Producer, "regabi")
				break
			}
		}
	}
	c.registers = c.registers && img.CPU.Go.G != 0
	switch {
	case !c.compiler.Is(producer.Go) && !img.showsGoroutine():
	case c.registers, img.CPU == arch.ARM64:
		c.g = plan.Reg(img.CPU.Go.G)
	case img.CPU == arch.AMD64:
		c.g = img.threadLocalG()
	}
	return c
}

// showsGoroutine reports whether the file confirms, for an unknown release, that a runtime.g begins with the bounds of
// its stack and that the usual register points to it. The evidence is that the stack check of runtime.main loads its
// guard from there.
func (img *Image) showsGoroutine() bool {
	if img.DWARF() == nil {
		return false
	}
	g, _ := img.Types().Named("runtime.g", nil)
	stack, hasStack := g.Field("stack")
	guard, hasGuard := g.Field("stackguard0")
	if !hasStack || !hasGuard || stack.Bit != 0 {
		return false
	}
	low, hasLow := stack.Type.Field("lo")
	high, hasHigh := stack.Type.Field("hi")
	entry, found := img.goRuntimeMain()
	return hasLow && hasHigh && low.Bit == 0 && high.Bit == 64 && found && img.Text.LoadsGuard(entry, img.CPU.Go.G, guard.Bit/8)
}

func (img *Image) goRuntimeMain() (addr.Link, bool) {
	if table, _ := img.GoTable(); table != nil {
		for _, f := range recordingError(img, table.Funcs) {
			if f.Name == "runtime.main" {
				return f.Range.Low, true
			}
		}
	} else if data := img.DWARF(); data != nil {
		for _, d := range data.Functions(func(name string) bool { return name == "runtime.main" }) {
			return d.EntryPC()
		}
	}
	return 0, false
}

// threadLocalG returns the thread-local variable from which the stack check of runtime.main loads the goroutine.
func (img *Image) threadLocalG() plan.Expr {
	entry, found := img.goRuntimeMain()
	if offset, ok := img.Text.ThreadLocalLoad(entry); found && ok {
		return plan.Load{Addr: plan.Plus(plan.Reg(arch.FSBase), offset), Size: 8}
	}
	return nil
}

// GoRelease returns the release that built the file, as the 21 of Go 1.21, and whether its rules are known.
func (img *Image) GoRelease() (release int, known bool) {
	by := img.goConvention().compiler
	return by.Release, by.Is(producer.Go)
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
func (fn *Func) GoRecord() (pclntab.Func, bool) {
	table, _ := fn.Image.GoTable()
	if table == nil {
		return pclntab.Func{}, false
	}
	f, found, _ := table.FuncAt(fn.Entry)
	return f, found
}

// RangesOverFunc reports whether a Go function has a loop over an iterator function, or is the body of one. The
// compiler makes the body of f's first such loop the closure f-range1.
func (fn *Func) RangesOverFunc() bool {
	const suffix = "-range"
	img := fn.Image
	if img.rangeFuncs == nil && fn.DIE.Valid() {
		img.rangeFuncs = map[string]bool{}
		for _, body := range img.DWARF().Functions(func(name string) bool { return strings.Contains(name, suffix) }) {
			name := body.Name()
			if end := strings.LastIndex(name, suffix); end >= 0 {
				img.rangeFuncs[name[:end]], img.rangeFuncs[name] = true, true
			}
		}
	}
	return img.rangeFuncs[fn.DIE.Name()]
}
