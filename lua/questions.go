package lua

import (
	"probescript/internal/value"
	"probescript/resolver"
)

// answer is what a question about a file gives.
type answer struct {
	// Value is a list of records, each of which begins with its type, except for ptype.
	value.Value
	warnings []string
	sites    []*site // those that it tells of
}

// questions are what scripts and subcommands ask of files. layout.go has the layouts.
var questions = map[string]struct {
	ask    func(*resolver.Resolver, resolver.Query) (answer, error)
	layout func(value.Value) string
}{
	"list":   {askList, layOutList},
	"lines":  {askLines, layOutLines},
	"vars":   {askVars, layOutVars},
	"ptype":  {askType, layOutType},
	"define": {askDefine, layOutDefinitions},
}

// add appends a record of a type.
func (a *answer) add(kind string, members ...value.Member) {
	a.Kind, a.Items = value.KindList, append(a.Items, record(append([]value.Member{member("type", text(kind))}, members...)...))
}

func askList(r *resolver.Resolver, q resolver.Query) (answer, error) {
	list, warnings, err := r.List(q)
	a := answer{Value: value.Value{Kind: value.KindList}, warnings: warnings}
	for _, one := range list {
		var address value.Value
		if one.Address != 0 {
			address = value.Value{Kind: value.KindPointer, Bits: uint64(one.Address)}
		}
		members := []value.Member{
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
		operands := value.Value{Kind: value.KindList}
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
		var number value.Value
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
	constant := func(n int64) value.Value {
		if n < 0 {
			return value.Value{}
		}
		return signed(n)
	}
	members := value.Value{Kind: value.KindList}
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
