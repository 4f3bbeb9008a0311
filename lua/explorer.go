package lua

import (
	"errors"
	"os"
	"slices"

	lua "github.com/yuin/gopher-lua"

	"probescript/lua/internal/output"
	"probescript/lua/internal/vm"
	"probescript/resolver"
	"probescript/runtime"
)

// explorer has the builtins that read files and touch no process: resolve, list, lines, vars and ptype.
type explorer struct {
	resolver *resolver.Resolver
	commands *commands
	values   *converter
	out      *output.Streams
	quiet    bool
	// interrupted reports whether a resolution that is in progress should give up.
	interrupted func() bool
}

// resolve(spec [, exprs [, options]])
func (x *explorer) resolve(a args) int {
	query := query{Query: resolver.Query{Spec: a.spec(1)}}
	if a.given(2) {
		query.Exprs = a.strings(2, exprList)
	}
	if a.given(3) {
		a.options(3, &query)
	}
	sites := x.findSites(a, &query)
	if len(sites) == 0 {
		a.fail("the TARGET is not there yet, so there are no sites to list; give pending = true to probe()")
	}
	return a.give(x.values.siteList(sites))
}

// findSites resolves a query among the traced programs and the command that run() would start.
func (x *explorer) findSites(a args, query *query) []*site {
	query.Programs = x.commands.programs()
	done := x.beginReading(query.Spec)
	now := query.Query
	now.Interrupted = x.interrupted
	result, err := x.resolver.Resolve(now)
	done()
	if errors.Is(err, resolver.ErrInterrupted) {
		vm.Abort(a.LState, errInterrupted)
	}
	if query.pending && errors.Is(err, resolver.ErrNoTarget) {
		return nil
	}
	if err != nil {
		a.fail("%w", err)
	}
	for _, warning := range result.Warnings {
		x.out.Warn(a.place(), warning)
	}
	query.unseen = result.Unseen
	sites := make([]*site, len(result.Sites))
	for i, found := range result.Sites {
		sites[i] = &site{Site: found, spec: query.Spec, query: query, siblings: len(sites)}
	}
	return sites
}

// builtin returns list(spec), lines(spec), vars(spec) or ptype(spec).
func (x *explorer) builtin(name string) func(args) int {
	command := exploreCommands[name]
	return func(a args) int {
		if name == "list" && a.GetTop() == 0 {
			a.Push(lua.LString(":")) // all of the traced program
		}
		query := resolver.Query{Spec: a.spec(1), Programs: x.commands.programs()}
		done := x.beginReading(query.Spec)
		found, err := command.run(x.resolver, query)
		done()
		if err != nil {
			a.fail("%w", err)
		}
		for _, warning := range found.warnings {
			x.out.Warn(a.place(), warning)
		}
		return a.give(x.values.table(&origin{Value: found.Value, layout: command.layout}))
	}
}

// beginReading must be called before debug information is read, which may take a while, and done after it.
func (x *explorer) beginReading(spec string) (done func()) {
	x.out.Flush()
	return showProgress(os.Stderr, x.quiet, spec)
}

func newResolver(config Config, progress func(sentence string)) *resolver.Resolver {
	return resolver.New(resolver.Config{
		DebugDirs: config.DebugDirs, SourceDirs: config.SourceDirs, Vmlinux: config.Vmlinux,
		Progress: progress, Kernel: runtime.RunningKernel(),
	})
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
