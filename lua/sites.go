package lua

import (
	"errors"
	"math"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/value"
	"probescript/lua/internal/vm"
	"probescript/resolver"
	"probescript/runtime"
)

// site is a site with the spec that it came from.
type site struct {
	resolver.Site
	spec string
	// from is what made it, and of counts all the sites that that gave.
	from *query
	of   int
}

// query is a spec with its expressions and options.
type query struct {
	resolver.Query
	pending bool
	// unseen is the Unseen of its result.
	unseen []resolver.Site
}

const exprList = `list of expressions such as {"x", "req->len"}`

// resolve(spec [, exprs [, options]])
func (s *session) resolve(a args) int {
	query := query{Query: resolver.Query{Spec: a.spec(1)}}
	if a.given(2) {
		query.Exprs = a.strings(2, exprList)
	}
	if a.given(3) {
		a.options(3, &query)
	}
	sites := s.find(a, &query)
	if len(sites) == 0 {
		a.fail("the TARGET is not there yet, so there are no sites to list; give pending = true to probe()")
	}
	return a.give(s.siteList(sites))
}

func (s *session) siteList(sites []*site) *lua.LTable {
	list := s.tracedTable(&origin{Value: value.Value{Kind: value.KindList}})
	for _, site := range sites {
		list.Append(s.tracedTable(&origin{Value: site.value(), site: site}))
	}
	return list
}

func (a args) spec(i int) string { return string(typed[lua.LString](a, i, `spec such as "tst:f"`)) }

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
		limit := limits[key]
		if limit == nil {
			a.refuse(i, "no option %q; the options are max_string, max_items, pending and uretprobe", key.String())
			return
		}
		n, ok := vm.ToBits(value)
		if !ok || n < 1 || n > math.MaxInt32 {
			a.refuse(i, "%s must be a whole number from 1 up", key)
		}
		*limit = int(n)
	}
}

func newResolver(config Config, progress func(sentence string)) *resolver.Resolver {
	return resolver.New(resolver.Config{
		DebugDirs: config.DebugDirs, SourceDirs: config.SourceDirs, Vmlinux: config.Vmlinux,
		Progress: progress, Kernel: runtime.RunningKernel(),
	})
}

// find resolves a query among the traced programs and the command that run() would start.
func (s *session) find(a args, query *query) []*site {
	query.Programs = programs(s.trace, s.command)
	done := s.reading(query.Spec)
	now := query.Query
	now.Interrupted = func() bool { return !s.stopped && s.stop.asked() }
	result, err := s.resolver.Resolve(now)
	done()
	if errors.Is(err, resolver.ErrInterrupted) {
		vm.Abort(a.LState, errOver)
	}
	if query.pending && errors.Is(err, resolver.ErrNoTarget) {
		return nil
	}
	if err != nil {
		a.fail("%w", err)
	}
	for _, warning := range result.Warnings {
		s.out.Warn(a.place(), warning)
	}
	query.unseen = result.Unseen
	sites := make([]*site, len(result.Sites))
	for i, found := range result.Sites {
		sites[i] = &site{Site: found, spec: query.Spec, from: query, of: len(sites)}
	}
	return sites
}

// programs returns the files of a trace's processes, and that of a command which may not have started.
func programs(trace *runtime.Trace, command []string) resolver.Programs {
	all := trace.Programs()
	if len(command) > 0 {
		// If the file has gone, the resolver says that nothing is found, and run() says why.
		file, err := runtime.Command{Argv: command}.Executable()
		known := func(other resolver.File) bool { return other.Name == file.Name }
		if err == nil && !slices.ContainsFunc(all.Executables, known) {
			all.Executables = append([]resolver.File{file}, all.Executables...)
		}
	}
	return all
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

// sites returns the sites in a list that resolve gave, which may have been filtered, holes and all.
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
