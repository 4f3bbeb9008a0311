package lua

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	lua "github.com/yuin/gopher-lua"

	"probescript/internal/plan"
	"probescript/internal/render"
	"probescript/lua/internal/output"
	"probescript/resolver"
	"probescript/runtime"
)

// answer is what a question about a file gives.
type answer struct {
	// Value is a list of records, each of which begins with its type, except for ptype.
	plan.Value
	warnings []string
	sites    []*site // those that it tells of
}

// questions are what scripts and subcommands ask of files. layout.go has the layouts.
var questions = map[string]struct {
	ask    func(*resolver.Resolver, resolver.Query) (answer, error)
	layout func(plan.Value) string
}{
	"list":   {askList, layOutList},
	"lines":  {askLines, layOutLines},
	"vars":   {askVars, layOutVars},
	"ptype":  {askType, layOutType},
	"define": {askDefine, layOutDefinitions},
}

// Explore prints the answer of a subcommand: "list", "lines", "vars" or "define". Only the last takes expressions.
// It starts no command and places no probe. Warnings go to standard error. The error's text is safe for a terminal.
func Explore(config Config, question, spec string, exprs []string) error {
	q, known := questions[question]
	if !known {
		return fmt.Errorf("there is no subcommand %q", question)
	}
	out := output.New(cmp.Or[io.Writer](config.Output, os.Stdout), os.Stderr, config.JSON, func() {})
	say := func(sentence string) { out.Say("%s", sentence) }
	trace, err := runtime.New(runtime.Config{PIDs: config.PIDs, Warn: say})
	if err != nil {
		return err
	}
	query := resolver.Query{Spec: spec, Exprs: append([]string(nil), exprs...), Programs: programs(trace, config.Command)}
	defer trace.Close() // it has no probes to remove
	done := showProgress(os.Stderr, config.Quiet, spec)
	found, err := q.ask(resolver.New(resolver.Config{DebugDirs: config.DebugDirs, SourceDirs: config.SourceDirs, Vmlinux: config.Vmlinux, Progress: say, Kernel: runtime.RunningKernel()}), query)
	done()
	if err != nil {
		return errors.New(render.Error(err))
	}
	for _, site := range found.sites {
		if config.Explain {
			site.explain(out)
		}
	}
	if config.JSON {
		for _, item := range found.Items {
			out.Line(render.JSON(nil, item))
		}
	} else {
		out.Line([]byte(q.layout(found.Value)))
	}
	for _, warning := range found.warnings {
		say("probescript: warning: " + warning)
	}
	out.Flush()
	return out.Err()
}

// list(spec), lines(spec), vars(spec), ptype(spec)
func (s *session) explore(question string) func(args) int {
	q := questions[question]
	return func(a args) int {
		if question == "list" && a.GetTop() == 0 {
			a.Push(lua.LString(":")) // all of the traced program
		}
		query := resolver.Query{Spec: a.spec(1), Programs: programs(s.trace, s.command)}
		s.out.Flush() // reading debug information may take a while
		done := showProgress(os.Stderr, s.config.Quiet, query.Spec)
		found, err := q.ask(s.resolver, query)
		done()
		if err != nil {
			a.fail("%w", err)
		}
		for _, warning := range found.warnings {
			s.warn(a.place(), warning)
		}
		return a.give(s.tracedTable(&origin{Value: found.Value, layout: q.layout}))
	}
}

// add appends a record of a type.
func (a *answer) add(kind string, members ...plan.Member) {
	a.Kind, a.Items = plan.KindList, append(a.Items, record(append([]plan.Member{member("type", text(kind))}, members...)...))
}

func askList(r *resolver.Resolver, q resolver.Query) (answer, error) {
	list, warnings, err := r.List(q)
	a := answer{Value: plan.Value{Kind: plan.KindList}, warnings: warnings}
	for _, one := range list {
		var address plan.Value
		if one.Address != 0 {
			address = plan.Value{Kind: plan.KindPointer, Bits: uint64(one.Address)}
		}
		members := []plan.Member{
			member("name", text(one.Name)), member("target", text(one.Target)),
			member("file", textOrNil(one.File)), member("line", lineOrNil(one.Line)), member("address", address),
		}
		if one.Tracepoint {
			a.add("tracepoint", members[:2]...)
			continue
		}
		if !one.Marker {
			a.add("function", append(members, member("inlined", boolean(one.Inlined)), member("ifunc", boolean(one.IFunc)))...)
			continue
		}
		operands := plan.Value{Kind: plan.KindList}
		for _, operand := range one.Operands {
			operands.Items = append(operands.Items, text(operand))
		}
		a.add("marker", append(members, member("operands", operands))...)
	}
	return a, err
}

func askLines(r *resolver.Resolver, q resolver.Query) (answer, error) {
	lines, warnings, err := r.Lines(q)
	a := answer{warnings: warnings}
	for _, line := range lines {
		var number plan.Value
		if line.Probeable {
			number = signed(int64(line.Number))
		}
		a.add("line", member("func", textOrNil(line.Func)), member("file", text(line.File)), member("line", lineOrNil(line.Line)),
			member("number", number), member("text", text(line.Text)))
	}
	return a, err
}

func askVars(r *resolver.Resolver, q resolver.Query) (answer, error) {
	q.Exprs, q.Offline = []string{"$vars"}, true
	result, err := r.Resolve(q)
	a := answer{warnings: result.Warnings}
	for _, found := range result.Sites {
		site := &site{Site: found, spec: q.Spec}
		a.sites = append(a.sites, site)
		a.add("site", site.value().Members...)
	}
	return a, err
}

func askType(r *resolver.Resolver, q resolver.Query) (answer, error) {
	t, err := r.Type(q)
	constant := func(n int64) plan.Value {
		if n < 0 {
			return plan.Value{}
		}
		return signed(n)
	}
	members := plan.Value{Kind: plan.KindList}
	for _, m := range t.Members {
		one := record(member("name", text(m.Name)), member("type", text(m.Type)), member("offset", constant(m.Bit>>3)), member("size", constant(m.Size)))
		if m.Bits > 0 {
			one.Members = append(one.Members, member("bit", signed(m.Bit&7)), member("bits", signed(m.Bits)))
		}
		members.Items = append(members.Items, one)
	}
	return answer{Value: record(
		member("name", text(t.Type)), member("size", constant(t.Size)), member("members", members), member("enumerators", record(t.Enumerators...)),
	)}, err
}
