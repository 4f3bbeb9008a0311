package main

import (
	"debug/elf"
	"embed"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

//go:embed testdata
var sources embed.FS

// program is a traced program. It is built when a trial first needs it.
type program struct {
	path  string
	build func() error
}

// program makes a program of this name in the working folder.
func (b *bench) program(name string, build func(path string) error) *program {
	path := b.path(name)
	return &program{path, sync.OnceValue(func() error { return build(path) })}
}

func (p *program) command(calls int) []string { return []string{p.path, strconv.Itoa(calls)} }

// The first bytes of a function, for x86-64, in hexadecimal.
const (
	push       = `(41)?5[0-7]`
	endbr64    = `f30f1efa`
	stackCheck = `493b6610` // cmp 0x10(%r14),%rsp
)

// startsWith fails unless the function's code starts with bytes that match the pattern.
func startsWith(path, function, pattern string) error {
	file, err := elf.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	symbols, err := file.Symbols()
	if err != nil {
		return err
	}
	i := slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == function })
	if i < 0 {
		return fmt.Errorf("%s has no %s", path, function)
	}
	text, code := file.Sections[symbols[i].Section], make([]byte, 4)
	if _, err := text.ReadAt(code, int64(symbols[i].Value-text.Addr)); err != nil {
		return err
	}
	if !regexp.MustCompile("^" + pattern).MatchString(fmt.Sprintf("%x", code)) {
		return fmt.Errorf("%s in %s starts with the bytes %x, and its row needs %s; try another compiler", function, path, code, pattern)
	}
	return nil
}

// loopInC is testdata/tst.c, whose f must start as given.
func (b *bench) loopInC(name, start string, flags ...string) *program {
	return b.program(name, func(path string) error {
		if err := b.gcc(path, append(flags, "testdata/tst.c")...); err != nil {
			return err
		}
		return startsWith(path, "f", start)
	})
}

func (b *bench) loopInGo() *program {
	return b.program("loop-go", func(path string) error {
		// The user's own home has the build cache.
		if _, err := b.output("env", "HOME="+os.Getenv("HOME"), "go", "build", "-o", path, "testdata/tst.go"); err != nil {
			return err
		}
		return startsWith(path, "main.f", stackCheck)
	})
}

func (b *bench) gcc(path string, args ...string) error {
	_, err := b.output(append([]string{"gcc", "-g", "-fcf-protection=none", "-o", path}, args...)...)
	return err
}

// generate compiles generated C.
func (b *bench) generate(path, source string, flags ...string) error {
	if err := os.WriteFile(path+".c", []byte(source), 0o644); err != nil {
		return err
	}
	return b.gcc(path, append(flags, path+".c")...)
}

// callsOf is how often manyFunctions calls fn_i.
func callsOf(i int) int { return i%7 + 1 }

// manyFunctions has the functions fn_0 to fn_(n-1).
func (b *bench) manyFunctions(n int) *program {
	return b.program(fmt.Sprint("functions-", n), func(path string) error {
		var functions, table strings.Builder
		for i := range n {
			fmt.Fprintf(&functions, "int fn_%d(int x) { return x + %[1]d; }\n", i)
			fmt.Fprintf(&table, "{fn_%d, %d},\n", i, callsOf(i))
		}
		return b.generate(path, fmt.Sprintf(`%s
struct { int (*call)(int), times; } table[] = {%s};
int main(void) {
	for (int i = 0; i < %d; i++)
		for (int x = 0; x < table[i].times; x++)
			table[i].call(x);
}
`, &functions, &table, n))
	})
}

// manyUnits is testdata/tst.c, linked after n compilation units of 200 functions and structures each. All that a unit
// defines is static, so one object file serves for them all.
func (b *bench) manyUnits(n int) *program {
	return b.program(fmt.Sprint("units-", n), func(path string) error {
		var unit strings.Builder
		for i := range 200 {
			fmt.Fprintf(&unit, "struct s%d { int a, b; char name[%d]; struct s%[1]d *next; };\n"+
				"__attribute__((used)) static int u%[1]d(struct s%[1]d *p, int k) { int n = p->a + k; return n * p->b; }\n", i, i+1)
		}
		if err := b.generate(path+".o", unit.String(), "-c"); err != nil {
			return err
		}
		return b.gcc(path, append(slices.Repeat([]string{path + ".o"}, n), "testdata/tst.c")...)
	})
}
