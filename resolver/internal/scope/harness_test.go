package scope

import (
	"cmp"
	godwarf "debug/dwarf"
	"debug/elf"
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/capture"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/query/syntax"
	"probescript/resolver/internal/target/debugfile"
	"probescript/resolver/internal/target/image"
	"probescript/test/fixture"
)

// The tests of this package assemble a function f of a few instructions, with debug information that imitates some
// compiler, and ask where a value is. They need no compiler, so they do not change with the one that is installed.
// test/languages and test/toolchain check the same rules against real compilers.

// compiler is what a compiler writes about a unit and about each function.
type compiler struct {
	producer string
	language int
	function part
}

const langC, langCXX, langFortran, langGo, langRust = 0x0c, 0x04, 0x0e, 0x16, 0x1c

var (
	gccO0        = compiler{"GNU C17 12.2.0 -g -O0", langC, nil}
	gccO2        = compiler{"GNU C17 12.2.0 -g -O2", langC, nil}
	clangO0      = compiler{"clang version 14.0.6", langC, nil}
	clangO2      = compiler{"clang version 14.0.6", langC, flag(godwarf.AttrCallAllCalls)}
	unknownClang = compiler{"clang version 99.0.0", langC, flag(godwarf.AttrCallAllCalls)}
	rustc        = compiler{"clang LLVM (rustc version 1.90.0)", langRust, flag(godwarf.AttrCallAllCalls)}
)

func (c compiler) in(language int) compiler {
	c.language = language
	return c
}

func goRelease(release int) compiler {
	c := compiler{fmt.Sprintf("Go cmd/compile go1.%d.0", release), langGo, named("main.f")}
	if release >= 17 {
		c.producer += "; regabi"
	}
	return c
}

// testCase is a program, a position in it, a question and the answer.
type testCase struct {
	name string

	// cpu is x86-64 if it is nil. Without a compiler there is no debug information.
	cpu *arch.CPU
	by  compiler
	// code is the body of f, which ends at the label end. other is the body of a function g, and data is the data section.
	code, other, data string
	// symbol replaces the name f in the symbol table.
	symbol          string
	local, isShared bool
	// fn adds to the DIE of f, unit to its unit, and otherUnit to a second unit. withoutDIE leaves f out.
	fn, unit, otherUnit part
	withoutDIE          bool
	// namespace, unless it is empty, is the one that declares f.
	namespace string
	// area stands for Go's function table.
	area goArgumentArea

	// at is the label of the position, or "" for the entry. line is 0 for a probe on the function itself.
	at   string
	line int
	view uint64
	// mixed, restart and assignedAt set the Position's Mixed, Restarts and Assignments.
	mixed      [2]string
	restart    string
	assignedAt int

	// expr is evaluated, unless ask is set. It is "x" by default.
	expr string
	ask  func(*Frame) string
	// want is a location as the command "vars" shows it, with symbols or sections for addresses. After "absent: " or
	// "error: " it is a part of the message.
	want string
}

func runCases(t *testing.T, cases []testCase) {
	t.Parallel()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			path := c.build(t)
			img, err := image.Open(path, debugfile.Options{})
			fixture.Must(t, err)
			defer img.Close()
			f := c.frame(t, path, img)
			ask := c.ask
			if ask == nil {
				ask = func(f *Frame) string { return evaluate(f, cmp.Or(c.expr, "x")) }
			}
			got := symbolize(t, path, ask(f))
			fixture.Must(t, img.Err())
			kind, fragment, _ := strings.Cut(c.want, ": ")
			isMessage := (kind == "absent" || kind == "error") && strings.HasPrefix(got, kind+": ") && strings.Contains(got, fragment)
			if got != c.want && !isMessage {
				t.Errorf("got %s; want %s", got, c.want)
			}
		})
	}
}

func (c testCase) build(t *testing.T) string {
	cpu, symbol, code := cmp.Or(c.cpu, arch.AMD64), cmp.Or(c.symbol, "f"), cmp.Or(c.code, "nop; body: .loc 1 2 3; nop; ret")
	if !strings.Contains(code, ".loc 1 1 ") {
		code = ".loc 1 1 1; " + code
	}
	source := fmt.Sprintf(`.file 1 "t.c"; .cfi_sections .debug_frame; .text
		.type %[1]s, %%function; %[1]s: .cfi_startproc; %s; end: .cfi_endproc; .size %[1]s, .-%[1]s
		.type g, %%function; g: .cfi_startproc; .loc 1 100 1; %[3]s; last: .cfi_endproc; .size g, .-g
		.data; %s
	`, symbol, code, cmp.Or(c.other, "nop"), c.data)
	if !c.local {
		source += ".globl " + symbol + "\n"
	}
	if c.by.producer != "" {
		source += debugInfo(cpu, c.units(symbol))
	}
	tools := map[*arch.CPU][2]string{
		arch.AMD64: {"as", "ld"},
		arch.I386:  {"as --32", "ld -m elf_i386"},
		arch.ARM64: {"aarch64-linux-gnu-as", "aarch64-linux-gnu-ld"},
		arch.ARM:   {"arm-linux-gnueabihf-as", "arm-linux-gnueabihf-ld"},
	}[cpu]
	if c.isShared {
		tools[1] += " -shared"
	}
	dir := fixture.Dir(t, map[string]string{"t.s": source})
	fixture.Sh(t, dir, tools[0]+" -o t.o t.s && exec "+tools[1]+" -e 0 -o t t.o")
	return filepath.Join(dir, "t")
}

func (c testCase) units(symbol string) *die {
	f := child(godwarf.TagSubprogram, named("f"), between(symbol, "end"), flag(godwarf.AttrPrototyped),
		computed(godwarf.AttrFrameBase, "call_frame_cfa"), c.by.function, c.fn)
	if c.withoutDIE {
		f = nil
	} else if c.namespace != "" {
		f = child(godwarf.TagNamespace, named(c.namespace), f)
	}
	unit := all(named("t.c"), text(godwarf.AttrProducer, c.by.producer), number(godwarf.AttrLanguage, c.by.language))
	var root die
	child(godwarf.TagCompileUnit, unit, between(symbol, "last"), fixed(godwarf.AttrStmtList, formSecOffset, ".long 0"), commonTypes, c.unit, f)(&root)
	if c.otherUnit != nil {
		child(godwarf.TagCompileUnit, unit, c.otherUnit)(&root)
	}
	return &root
}

func (c testCase) frame(t *testing.T, path string, img *image.Image) *Frame {
	address := func(label string) addr.Link {
		at, _, err := fixture.Symbol(path, label)
		fixture.Must(t, err)
		return at
	}
	at := address(cmp.Or(c.at, c.symbol, "f"))
	fn := img.FuncAt(at)
	p := Position{Fn: fn, At: at, View: c.view, Scope: fn.DIE}
	if c.line != 0 {
		p.Row = dwarf.Row{File: fn.Rows()[0].File, Line: c.line}
	}
	if c.mixed[0] != "" {
		p.Mixed = addr.Range{Low: address(c.mixed[0]), High: address(c.mixed[1])}
	}
	if c.restart != "" {
		p.Restarts = []addr.Link{address(c.restart)}
	}
	if c.assignedAt != 0 {
		p.Assignments = func(string) []int { return []int{c.assignedAt} }
	}
	f := New(p)
	if c.area.measured {
		f.signature = newGoSignature(f.entry(), c.area)
	}
	return f
}

// evaluate returns the location of an expression, or the names that $params or $vars stands for.
func evaluate(f *Frame, expr string) string {
	if list, ok := map[string]func() []Name{"$params": f.Params, "$vars": f.Vars}[expr]; ok {
		var names []string
		for _, n := range list() {
			names = append(names, n.Field)
		}
		return strings.Join(names, " ")
	}
	item, err := syntax.Parse("v=" + expr)
	if err != nil {
		return "error: " + err.Error()
	}
	x, err := capture.Evaluator{CPU: f.CPU(), Scope: f}.Item(item)
	if err != nil {
		return "error: " + err.Error()
	}
	return describe(f, x)
}

func describe(f *Frame, x Operand) string {
	if _, inMemory := x.Loc.Address(); !inMemory && x.Type.Size > 0 {
		x.Loc = x.Loc.Part(0, 8*x.Type.Size)
	}
	if why := x.Loc.Gone(); why != nil {
		return "absent: " + why.Error()
	}
	return x.Loc.Describe(f.CPU(), f.At)
}

// result is the question of where a C function has its result.
func result(f *Frame) string {
	t := f.img.Types().Of(f.Fn.DIE)
	return describe(f, Operand{Type: t, Loc: f.Result(t, func(e plan.Expr) plan.Expr { return e })})
}

var hexAddress = regexp.MustCompile(`0x[0-9a-f]+`)

// symbolize replaces each address in an answer by the name of its data symbol, or else by that of its section.
func symbolize(t *testing.T, path, answer string) string {
	return hexAddress.ReplaceAllStringFunc(answer, func(number string) string {
		file, err := elf.Open(path)
		fixture.Must(t, err)
		defer file.Close()
		at, _ := strconv.ParseUint(number, 0, 64)
		symbols, _ := file.Symbols()
		for _, s := range symbols {
			if s.Value == at && elf.ST_TYPE(s.Info) == elf.STT_OBJECT && s.Size > 0 {
				return s.Name
			}
		}
		for _, s := range file.Sections {
			if s.Addr != 0 && s.Addr <= at && at < s.Addr+s.Size {
				return s.Name
			}
		}
		return number
	})
}

// object returns the data of a global symbol of some size.
func object(name string, size int) string {
	return fmt.Sprintf(".globl %s; .type %[1]s, %%object; .size %[1]s, %d; %[1]s: .zero %[2]d\n", name, size)
}
