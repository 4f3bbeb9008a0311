package crosscheck

import (
	"fmt"
	"slices"
)

// line writes a marked line.
func (g *generator) line(hasEffect bool, format string, args ...any) int {
	return g.lineWithout("", hasEffect, format, args...)
}

// lineWithout writes a marked line that does not record a name, since the line declares it.
func (g *generator) lineWithout(name string, hasEffect bool, format string, args ...any) int {
	values := g.visible(name)
	g.Shuffle(len(values), func(i, j int) { values[i], values[j] = values[j], values[i] })
	values = slices.Concat([]value{clock, pick(g, g.globals)}, values[:min(len(values), maxValues)])
	n := g.emit(len(g.blocks), format, args...)
	g.record(mark{line: n, function: g.current.name, hasEffect: hasEffect, values: values})
	g.current.cost += g.rounds
	return n
}

// nested writes the inside of a block.
func (g *generator) nested(body func()) {
	g.blocks = append(g.blocks, nil)
	body()
	g.blocks = g.blocks[:len(g.blocks)-1]
}

// brace ends the last line with an opening brace.
func (g *generator) brace() {
	g.plain[len(g.plain)-1] += " {"
	g.recording[len(g.recording)-1] += " {"
}

func (g *generator) block(size int) { g.nested(func() { g.statements(size) }) }

func (g *generator) statements(n int) {
	for range n {
		kinds := []func(){g.declaration, g.declaration, g.assignment, g.assignment, g.note, g.note, g.store, g.callStatement, g.callStatement}
		if len(g.blocks) < maxDepth && g.current.cost+4*g.rounds < budget {
			kinds = append(kinds, g.branch, g.branch, g.loop, g.loop, g.cases, g.bareBlock)
		}
		pick(g, kinds)()
	}
}

func (g *generator) fresh(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

// declaration declares a struct or an integer, which in an inner block may hide an outer one.
func (g *generator) declaration() {
	if g.oneIn(6) {
		name := g.fresh("s")
		n := g.line(false, "struct pair %s = {%s, %s};", name, g.expression(""), g.expression(""))
		g.declare(value{root: name, path: ".x", declared: n, typ: "int32_t"})
		g.declare(value{root: name, path: ".y", declared: n, typ: "uint16_t"})
		return
	}
	v := value{root: g.fresh("v"), typ: pick(g, integers)}
	outer := pick(g, g.visible(""))
	here := slices.ContainsFunc(g.blocks[len(g.blocks)-1], func(other value) bool { return other.root == outer.root })
	if !here && outer.path == "" && !outer.isFixed && g.oneIn(2) {
		v.root = outer.root
	}
	if g.oneIn(4) {
		v.declared = g.lineWithout(v.root, true, "%s %s = note(%s, 1);", v.typ, v.root, g.expression(v.root))
	} else {
		v.declared = g.lineWithout(v.root, false, "%s %s = %s;", v.typ, v.root, g.expression(v.root))
	}
	g.declare(v)
}

func (g *generator) target() value {
	for {
		if v := g.operand(""); !v.isFixed {
			return v
		}
	}
}

func (g *generator) assignment() { g.line(false, "%v = %s;", g.target(), g.expression("")) }

func (g *generator) note() { g.line(true, "note(%s, %v);", g.expression(""), g.operand("")) }

func (g *generator) store() { g.line(true, "sink = %s;", g.expression("")) }

func (g *generator) callStatement() {
	affordable := slices.DeleteFunc(slices.Clone(g.done), func(f function) bool { return g.current.cost+g.rounds*f.cost > budget })
	if len(affordable) == 0 {
		g.note()
		return
	}
	f := pick(g, affordable)
	g.line(false, "%v = %s;", g.target(), g.call(f, pick(g, []string{"ring", "ring + 1"}), g.argument))
	g.current.cost += g.rounds * f.cost
}

func (g *generator) condition() string {
	if g.oneIn(3) {
		return fmt.Sprintf("(uint8_t)%v < (uint8_t)%v", g.operand(""), g.operand(""))
	}
	return fmt.Sprintf("%v & %d", g.operand(""), 1<<g.IntN(4))
}

func (g *generator) branch() {
	g.line(false, "if (%s)", g.condition())
	g.brace()
	g.block(1 + g.IntN(3))
	if g.oneIn(2) {
		g.emit(len(g.blocks), "} else {")
		g.block(1 + g.IntN(2))
	}
	g.emit(len(g.blocks), "}")
}

func (g *generator) bareBlock() {
	g.emit(len(g.blocks), "{")
	g.nested(func() {
		g.declaration()
		g.statements(1 + g.IntN(2))
	})
	g.emit(len(g.blocks), "}")
}

func (g *generator) cases() {
	n := 3 + g.IntN(4)
	g.line(false, "switch ((uint32_t)%v %% %d) {", g.operand(""), n+1)
	for i := range n {
		g.emit(len(g.blocks), "case %d: {", i)
		g.block(1)
		if !g.oneIn(5) {
			g.emit(len(g.blocks)+1, "break;")
		}
		g.emit(len(g.blocks), "}")
	}
	g.emit(len(g.blocks), "}")
}

// loop writes one with a constant count, which may be unrolled, or with one that is known only at run time.
func (g *generator) loop() {
	const most = 3
	depth, counter := len(g.blocks), value{root: g.fresh("i"), isFixed: true}
	limit, end := fmt.Sprint(2+g.IntN(most-1)), "}"
	if g.oneIn(2) {
		n := value{root: g.fresh("n"), isFixed: true}
		n.declared = g.line(false, "int %s = %v & %d;", n.root, g.operand(""), most)
		g.declare(n)
		limit = n.root
	}
	isFor := !g.oneIn(3)
	if isFor {
		counter.declared = g.emit(depth, "for (int %[1]v = 0; %[1]v < %s; %[1]v++) {", counter, limit)
	} else {
		counter.declared = g.line(false, "int %v = 0;", counter)
		g.declare(counter)
		if g.oneIn(2) {
			g.emit(depth, "while (%v < %s) {", counter, limit)
		} else {
			g.emit(depth, "do {")
			end = fmt.Sprintf("} while (%v < %s);", counter, limit)
		}
	}
	g.rounds *= most
	g.nested(func() {
		if isFor {
			g.declare(counter)
		}
		g.statements(1 + g.IntN(3))
		if !isFor {
			g.line(false, "%v++;", counter)
		}
	})
	g.rounds /= most
	g.emit(depth, "%s", end)
}
