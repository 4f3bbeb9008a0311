package offload_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// captures are the values of testdata/edges.c.
const captures = `{"i", "u", "l", "w", "s", "p->n", "p->small", "p->flag", "p->colour", "p->name", "p->other", "b=p->bytes[:p->size]"}`

// generator writes random handlers.
type generator struct {
	*rand.Rand
	locals int
	// sure keeps nil out of arithmetic and of <. A handler that can fail goes back to Lua at the first hit that might fail, and one that
	// cannot stays in the kernel through all the calls.
	sure bool
}

func (g *generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g *generator) number(depth int) string {
	switch n := g.IntN(12); {
	case depth > 0 && n < 5:
		return fmt.Sprintf("(%s %s %s)", g.number(depth-1), g.pick("+", "-", "*", "%", "%"), g.number(depth-1))
	case depth > 0 && n == 5:
		return fmt.Sprintf(g.pick("(-%s)", "math.floor(%s / 7)", "math.floor(%s / 4096)", "bit.band(%s, 0xff0)", "bit.bxor(%s, e.i)",
			"bit.rshift(%s, 5)", "bit.lshift(%s, 40)", "twice(%s)", "(e.n or %s)"), g.number(depth-1))
	case depth > 0 && n == 6:
		return fmt.Sprintf("(%s and %s or %s)", g.condition(depth-1), g.number(depth-1), g.number(depth-1))
	case n%4 == 0:
		return g.pick("0", "1", "3", "(-1)", "(-7)", "64", "1000", "limit", "2^31", "2^53", "9007199254740993",
			"0x7fffffffffffffff", "(-0x8000000000000000)", "0xffffffffffffffff")
	case g.locals > 0 && n == 7:
		return fmt.Sprint("v", g.IntN(g.locals))
	}
	if g.sure {
		return g.pick("e.i", "e.u", "e.l", "e.w", "(e.small or 9)")
	}
	return g.pick("e.i", "e.i", "e.u", "e.l", "e.l", "e.w", "e.w", "e.n", "e.small", "#(e.s or 'xy')")
}

func (g *generator) text() string {
	if g.sure && g.IntN(2) == 0 {
		return fmt.Sprintf("(%s or 'ab')", g.pick("e.s", "e.other", "e.name", "e.b"))
	} else if g.sure {
		return g.pick(`""`, `"ab"`, `"b"`, `"abcdefgh"`, `"ab\0"`, `"\255"`, "fits", "over")
	}
	return g.pick("e.s", "e.s", "e.other", "e.name", "e.b", "e.func", `""`, `"ab"`, `"b"`, `"abcdefgh"`, `"ab\0"`, `"\255"`, "fits", "over")
}

func (g *generator) condition(depth int) string {
	compare := g.pick("==", "~=", "<", "<=", ">", ">=")
	switch n := g.IntN(12); {
	case depth > 0 && n < 3:
		return fmt.Sprintf("(%s %s %s)", g.condition(depth-1), g.pick("and", "or", "and not"), g.condition(depth-1))
	case n < 7:
		return fmt.Sprintf("(%s %s %s)", g.number(depth), compare, g.number(depth))
	case n == 7:
		return fmt.Sprintf("(%s %s %s)", g.number(depth), compare, g.pick("0.5", "-2.5", "2^64", "-2^64", "1/0", "-0xffffffffffffffff"))
	case n < 10:
		return fmt.Sprintf("(%s %s %s)", g.text(), compare, g.text())
	}
	return g.pick("e.flag", "e.s", "e.n", "(e.n == nil)", "(e.s ~= nil)", "(e.s == 12)", "(e.flag == false)", "e.nothing",
		`(e.colour == "GREEN")`, "(e.colour == 3)", "(e.colour == 5)", `(e.comm == "t")`, `(e.comm < "ta")`, "(e.pid == e.tid)")
}

func (g *generator) keys() []string {
	keys := make([]string, g.IntN(3))
	for i := range keys {
		keys[i] = g.pick(g.number(1), g.text(), g.condition(0), "e.colour", "e.flag", "e.n", "e.comm", "nil", "1.5",
			"hex("+g.number(0)+")", "texts(e)."+g.pick("i", "w", "s", "n", "flag", "colour", "name", "b", "pid"))
	}
	return keys
}

func (g *generator) block(depth int) string {
	var b strings.Builder
	locals := g.locals
	for range 1 + g.IntN(2) {
		switch n := g.IntN(10); {
		case depth > 0 && n < 3:
			fmt.Fprintf(&b, "if %s then %s else %s end ", g.condition(1), g.block(depth-1), g.block(depth-1))
		case n == 3:
			fmt.Fprintf(&b, "if %s then return end ", g.condition(1))
		case n == 4:
			fmt.Fprintf(&b, "local v%d = %s ", g.locals, g.number(2))
			g.locals++
			fallthrough
		case n == 5:
			fmt.Fprintf(&b, "%s:add(%s) ", g.pick("count", "few"), strings.Join(g.keys(), ", "))
		default:
			fmt.Fprintf(&b, "%s:add(%s) ", g.pick("sum", "stats", "hist", "linear"), strings.Join(append([]string{g.number(2)}, g.keys()...), ", "))
		}
	}
	g.locals = locals
	return b.String()
}

// probe returns one line, which places a probe with aggregations of its own. Some handlers end in what must stay in Lua.
func (g *generator) probe(n int) string {
	g.sure = n%2 == 0
	body := g.block(2)
	if g.IntN(5) == 0 {
		body = fmt.Sprintf("if %s then print(%d, e.i, e.s) end", g.condition(2), n)
	}
	return fmt.Sprintf(`do local count, few, sum, stats, hist, linear = aggregations(%d) probe("t:f", %s, function(e) %s end) end`, n, captures, body)
}

const handlersPerScript = 10

// randomScript returns the script of a seed.
func randomScript(seed uint64) string {
	g := generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	script := prelude
	for n := range handlersPerScript {
		script += g.probe(n) + "\n"
	}
	return script
}

const prelude = `local limit, fits, over = 40, ("a"):rep(127), ("a"):rep(128)
local function twice(x) return x + x end
local function aggregations(n)
  return agg.count("count" .. n), agg.count("few" .. n, {max_keys = 3}), agg.sum("sum" .. n), agg.stats("stats" .. n),
    agg.hist("hist" .. n), agg.hist("linear" .. n, {min = -20, max = 70, step = 9})
end
`
