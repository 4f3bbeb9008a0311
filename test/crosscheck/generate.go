package crosscheck

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// The programs have no undefined behaviour: all arithmetic is unsigned, every variable has an initializer, pointers
// lead only into a ring of globals, and a statement has at most one side effect.

var integers = []string{"int8_t", "uint8_t", "int16_t", "uint16_t", "int32_t", "uint32_t", "int64_t", "uint64_t", "int32_t", "uint32_t"}

const (
	functions = 7
	// budget is roughly the most passes that one call of a function may make.
	budget = 90
	// firstDepth is what others pass to a recursive function, which counts it down.
	firstDepth = "2"
	// maxDepth is the limit on blocks inside one another, and maxValues that on the locals of a mark.
	maxDepth, maxValues = 3, 6
)

// function is what its callers know of a function.
type function struct {
	name        string
	params      []string // their types
	isRecursive bool
	// constant, if it is not empty, is what every caller passes last, so that the function may be cloned for it.
	constant string
	cost     int
}

type generator struct {
	program
	*rand.Rand
	done    []function
	current function
	globals []value
	// blocks holds the values that each open block has declared. Rounds is how often the innermost may run in a call.
	blocks [][]value
	rounds int
	names  int
}

func pick[T any](g *generator, list []T) T { return list[g.IntN(len(list))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// generate returns the program of a seed.
func generate(seed uint64) *program {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	for line := range strings.SplitSeq(preamble, "\n") {
		g.emit(0, "%s", line)
	}
	g.emit(0, "struct rec ring[2] = {{-3, 9, -700, -5000000000, 200, ring + 1}, {77, 30, 512, 6, 1, ring}};")
	for i, class := range []string{"", "static ", "", "static "} {
		v := value{root: fmt.Sprint("g", i), typ: pick(g, integers), inMemory: true}
		v.declared = g.emit(0, "%s%s %s = %d;", class, v.typ, v.root, g.IntN(100))
		g.globals = append(g.globals, v)
	}
	for i := range functions {
		g.function(fmt.Sprint("f", i), (i+int(seed%functions))%functions)
	}
	g.emit(0, "int main(void)")
	g.emit(0, "{")
	g.emit(1, "uint32_t seed;")
	for _, f := range g.done {
		for range 1 + g.IntN(2) {
			g.emit(1, "seed = note(3, 4);")
			g.emit(1, "note(%s, 0);", g.call(f, "ring", func() string { return fmt.Sprintf("seed * %du", 1+g.IntN(9)) }))
		}
	}
	g.emit(1, "return finish();")
	g.emit(0, "}")
	return &g.program
}

// function writes a function of one of the kinds that compilers treat differently.
func (g *generator) function(name string, kind int) {
	const small, forced, cloned, split, recursive, wide = 0, 1, 2, 3, 4, 5
	g.current, g.blocks, g.rounds = function{name: name, isRecursive: kind == recursive}, [][]value{nil}, 1
	class, params, size := "static", 1+g.IntN(3), 4+g.IntN(3)
	switch kind {
	case small:
		class, size = "static inline", 2
	case forced:
		class, size = "static inline __attribute__((always_inline))", 3
	case cloned:
		class, params, g.current.constant = "static __attribute__((noinline))", 3, fmt.Sprint(g.IntN(50))
	case wide:
		class, params = "__attribute__((noinline))", 7+g.IntN(3)
	}
	line := len(g.plain) + 1
	var list []string
	if g.current.isRecursive {
		list, g.rounds = append(list, "int depth"), 3
		g.declare(value{root: "depth", declared: line, isFixed: true})
	}
	if g.oneIn(2) {
		list, g.current.params = append(list, "struct rec *p"), []string{"struct rec *"}
		for _, path := range []string{"->a", "->lo", "->mid", "->b", "->next->c"} {
			g.declare(value{root: "p", path: path, declared: line, typ: "int32_t", inMemory: true})
		}
	}
	for i := range params {
		v := value{root: fmt.Sprint("a", i), declared: line, typ: pick(g, integers)}
		list, g.current.params = append(list, v.typ+" "+v.root), append(g.current.params, v.typ)
		g.declare(v)
	}
	g.emit(0, "%s uint32_t %s(%s)", class, name, strings.Join(list, ", "))
	g.emit(0, "{")
	g.record(mark{line: line, function: name, isEntry: true, values: append([]value{clock}, g.blocks[0]...)})
	if g.oneIn(3) {
		v := value{root: "kept", typ: pick(g, integers), inMemory: true}
		v.declared = g.emit(1, "static %s kept = %d;", v.typ, g.IntN(100))
		g.declare(v)
	}
	switch kind {
	case split:
		g.line(false, "if (__builtin_expect(a0 & 2, 1))")
		g.nested(func() { g.line(false, "return %s;", g.expression("")) })
		for range 6 {
			g.note()
		}
	case recursive:
		g.line(false, "if (depth <= 0)")
		g.nested(func() { g.line(false, "return %s;", g.expression("")) })
	}
	g.statements(size)
	last := g.expression("")
	if kind == recursive {
		last = strings.Replace(g.call(g.current, "ring + 1", g.argument), "("+firstDepth+",", "(depth - 1,", 1) + pick(g, []string{"", " + 1", " ^ (uint32_t)a0"})
	}
	g.line(false, "return %s;", last)
	g.emit(0, "}")
	g.done = append(g.done, g.current)
}

var clock = value{root: "clock_", inMemory: true}

func (g *generator) declare(v value) {
	g.blocks[len(g.blocks)-1] = append(g.blocks[len(g.blocks)-1], v)
}

// visible returns the locals that no inner one hides, but for those of one name.
func (g *generator) visible(but string) []value {
	var list []value
	for _, v := range slices.Concat(g.blocks...) {
		list = slices.DeleteFunc(list, func(outer value) bool { return outer.root == v.root && outer.declared != v.declared })
		if v.root != but {
			list = append(list, v)
		}
	}
	return list
}

func (g *generator) operand(but string) value {
	if locals := g.visible(but); len(locals) > 0 && !g.oneIn(8) {
		return pick(g, locals)
	}
	return pick(g, g.globals)
}

// expression returns one that has no side effect, and does not mention a name.
func (g *generator) expression(but string) string {
	wide := pick(g, []string{"(uint32_t)", "(uint32_t)", "(uint64_t)"})
	a, b := g.operand(but), g.operand(but)
	switch g.IntN(8) {
	case 0:
		return a.String()
	case 1:
		return fmt.Sprint(g.IntN(2000) - 1000)
	case 2:
		return fmt.Sprintf("%s%v %s %d", wide, a, pick(g, []string{">>", "<<", "/", "%"}), 1+g.IntN(13))
	case 3, 4:
		return fmt.Sprintf("%s%v %s %d", wide, a, pick(g, []string{"+", "-", "*", "^"}), 1+g.IntN(300))
	}
	return fmt.Sprintf("%s%v %s %s%v", wide, a, pick(g, []string{"+", "-", "*", "^", "|"}), wide, b)
}

func (g *generator) argument() string { return g.expression("") }

func (g *generator) call(f function, pointer string, argument func() string) string {
	var args []string
	if f.isRecursive {
		args = append(args, firstDepth)
	}
	for i, typ := range f.params {
		switch {
		case typ == "struct rec *":
			args = append(args, pointer)
		case f.constant != "" && i == len(f.params)-1:
			args = append(args, f.constant)
		default:
			args = append(args, argument())
		}
	}
	return f.name + "(" + strings.Join(args, ", ") + ")"
}
