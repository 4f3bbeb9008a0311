package lua

import (
	"math"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/value"
	"probescript/lua/internal/vm"
	"probescript/resolver"
)

// site is a site with the spec that it came from.
type site struct {
	resolver.Site
	spec string
	// query is the one that gave the site, and siblings counts the sites that it gave, this one included.
	query    *query
	siblings int
}

// query is a spec with its expressions and options.
type query struct {
	resolver.Query
	pending bool
	filter  filterOptions
	// unseen are the functions that it matches and that have no site.
	unseen []resolver.Site
}

const exprList = `list of expressions such as {"x", "req->len"}`

func (a args) spec(i int) string { return string(typed[lua.LString](a, i, `spec such as "tst:f"`)) }

// probeArguments reads the arguments of probe(spec [, exprs] [, handler] [, options]).
func (a args) probeArguments() (q *query, handler *lua.LFunction) {
	q = &query{Query: resolver.Query{Spec: a.spec(1)}}
	next := 2
	if a.given(next) && a.Get(next).Type() != lua.LTFunction && !isOptions(a.Get(next)) {
		q.Exprs = a.strings(next, exprList)
		next++
	} else if !a.given(next) {
		next++
	}
	if a.given(next) && a.Get(next).Type() != lua.LTTable {
		handler = a.function(next)
		next++
	} else if !a.given(next) {
		next++
	}
	if a.given(next) {
		a.options(next, q)
	}
	a.atMost(next)
	return q, handler
}

// isOptions tells a table of options, whose keys are names, from a list of expressions.
func isOptions(value lua.LValue) bool {
	if table, ok := value.(*lua.LTable); ok {
		for first := range vm.Pairs(table) {
			return first.Type() == lua.LTString
		}
	}
	return false
}

// options reads a table of options into a query.
func (a args) options(i int, query *query) {
	limits := map[lua.LValue]*int{lua.LString("max_string"): &query.MaxString, lua.LString("max_items"): &query.MaxItems}
	for key, value := range vm.Pairs(typed[*lua.LTable](a, i, "table of options")) {
		if key == lua.LString("uretprobe") {
			query.Uretprobe = lua.LVAsBool(value)
			continue
		}
		if key == lua.LString("pending") {
			query.pending = lua.LVAsBool(value)
			continue
		}
		if a.filterOption(i, key, value, &query.filter) {
			continue
		}
		limit := limits[key]
		if limit == nil {
			a.refuse(i, "no option %q; the options are max_string, max_items, pending, sample, under and uretprobe", key.String())
			return
		}
		n, ok := vm.ToBits(value)
		if !ok || n < 1 || n > math.MaxInt32 {
			a.refuse(i, "%s must be a whole number from 1 up", key)
		}
		*limit = int(n)
	}
}

// value is what a script sees of the site.
func (s *site) value() value.Value {
	vars := value.Value{Kind: value.KindList}
	for _, v := range s.Vars {
		vars.Items = append(vars.Items, record(
			member("name", text(v.Name)), member("type", text(v.Type)),
			member("place", text(v.Place)), member("readable", boolean(v.Readable)),
		))
	}
	return withBound(s.Bound,
		member("target", text(s.Target)), member("func", textOrNil(s.Func)),
		member("file", textOrNil(s.File)), member("line", lineOrNil(s.Line)),
		member("address", value.Value{Kind: value.KindPointer, Bits: uint64(s.Address)}),
		member("offset", value.Value{Kind: value.KindPointer, Bits: uint64(s.Offset)}),
		member("inlined", boolean(s.Inlined)), member("vars", vars),
	)
}

// sites returns the sites in a list that resolve gave, which the script may have filtered, and left holes in.
func (a args) sites(i int) []*site {
	const what = "list of sites from resolve()"
	var sites []*site
	seen := map[*site]bool{}
	for key, value := range vm.Pairs(typed[*lua.LTable](a, i, what)) {
		from := originOf(value)
		if from == nil || from.site == nil {
			a.refuse(i, "%s expected, but its %s is no site", what, keyText(a.LState, key))
			return nil
		}
		if !seen[from.site] {
			seen[from.site], sites = true, append(sites, from.site)
		}
	}
	if len(sites) == 0 {
		a.refuse(i, "the list of sites is empty")
	}
	return sites
}
