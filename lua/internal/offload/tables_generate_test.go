package offload_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// tablesPrelude has two tables of numbers and one of booleans, which are only indexed, one whose order is shown,
// and one of tables.
const tablesPrelude = `local a, flags, listed, nest = {}, {}, {}, {}
b = {}
local count, sum = agg.count("count"), agg.sum("sum")
local function bump(t, k) t[k] = (t[k] or 0) + 1 end
local function inner(k) if not nest[k] then nest[k] = {} end return nest[k] end
local keys = {"", "a", "ab", "abc", "b", "t", "abcdef", "abcdefgh", "ab\0", ("a"):rep(127), ("a"):rep(128), 2^31 - 1, -2^31, 2^32 - 1, 2^53,
  0x7fffffffffffffff, -0x8000000000000000, 0x8000000000000000, 0xffffffffffffffff}
for i = -8, 8 do keys[#keys + 1] = i end
function show()
  for _, k in ipairs(keys) do print(k, a[k], b[k], flags[k]) end
  for k, v in pairs(listed) do print(k, v) end
  print(#listed)
  for k, t in pairs(nest) do
    print(k, #t, t == nest[0])
    for k, v in pairs(t) do print(k, v) end
  end
end
`

// tableGenerator writes random handlers that share tables.
type tableGenerator struct {
	generator
	// rough lets in what soon sends a hit to Lua, fails lets in what raises an error, and times lets in e.time.
	rough, fails, times bool
}

func (g *tableGenerator) key() string {
	if g.rough && g.IntN(8) == 0 {
		return g.pick("(e.s or 'a')", "(-e.i)", "(e.l - 1)")
	} else if g.fails && g.IntN(8) == 0 {
		return g.pick("e.small", "e.name")
	}
	return g.pick("e.i", "e.u", "e.l", "e.w", "e.i % 3", "e.u % 5", "e.w % 3", "1", "(-1)", "0xffffffffffffffff", `"ab"`, `"t"`, "e.comm",
		"(e.name or '')", "(e.b or 'b')")
}

func (g *tableGenerator) item() string {
	return fmt.Sprintf("%s[%s]", g.pick("a", "a", "b"), g.key())
}

func (g *tableGenerator) value() string {
	switch n := g.IntN(8); {
	case g.rough && n == 0:
		return g.pick("e.i * 0", "-(e.u % 2)", "e.l + e.w", "e.w", "e.l")
	case g.times && n == 1:
		return "e.time"
	case g.fails && n == 2:
		return g.item() + " + 1"
	case n < 5:
		return fmt.Sprintf("(%s or %s) %s %s", g.item(), g.pick("0", "e.i"), g.pick("+", "-"), g.pick("1", "e.u"))
	}
	return g.pick("e.i", "e.u", "7", "(e.small or 9)")
}

func (g *tableGenerator) statement(depth int) string {
	switch n := g.IntN(16); {
	case depth > 0 && n < 3:
		condition := g.pick(g.item(), "flags["+g.key()+"]", "flags["+g.key()+"] == false", "("+g.item()+" or 0) > e.i", "e.u % 2 == 0")
		return fmt.Sprintf("if %s then %s else %s end", condition, g.statement(depth-1), g.statement(depth-1))
	case n < 4:
		return g.item() + " = " + g.pick("nil", g.item())
	case n < 5:
		return fmt.Sprintf("flags[%s] = %s", g.key(), g.pick("true", "nil", "e.flag", "e.i > 2"))
	case n < 6:
		return g.pick("bump(listed, "+g.key()+")", "listed["+g.key()+"] = "+g.pick("e.w", "e.l", "e.small"))
	case n < 7:
		return fmt.Sprintf("count:add(%s)", g.pick(g.item(), "flags["+g.key()+"]", "listed["+g.key()+"]"))
	case n < 8:
		return fmt.Sprintf("sum:add(%s, e.u %% 3)", g.item())
	case n < 9:
		return fmt.Sprintf("listed[%s] = %s", g.key(), g.pick("nil", "e.flag and e.i or nil", g.item()))
	case n < 11:
		return fmt.Sprintf("inner(%s)[%s] = %s", g.pick("e.u % 3", "e.comm", "0"), g.key(), g.pick("e.i", "e.flag and e.u or nil", g.item()))
	case n < 12:
		return g.pick("nest[e.u % 7 + 2] = nest[0]", "if e.i % 16 == 0 then nest[0] = nil end", "count:add(nest[0] and nest[0]["+g.key()+"])")
	}
	return g.item() + " = " + g.value()
}

// randomTablesScript returns the script of a seed, whose function show prints the tables. Unless it is for the interpreter, it gives the
// same results in each run.
func randomTablesScript(seed uint64, interpreted bool) string {
	g := tableGenerator{generator: generator{Rand: rand.New(rand.NewPCG(seed, 2))}, rough: seed%3 == 0, fails: interpreted && seed%5 == 0, times: interpreted}
	script := tablesPrelude
	for range 3 {
		body := []string{g.statement(1), g.statement(0)}
		if g.IntN(20) == 0 {
			body = append(body, "if e.i == 1000 then print(e.u) end")
		}
		script += fmt.Sprintf("probe(\"t:f\", %s, function(e) %s end)\n", captures, strings.Join(body, "; "))
	}
	return script
}
