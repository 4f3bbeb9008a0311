package lua

import (
	"probescript/internal/value"
	"probescript/resolver"
)

// listing is the result of an exploring command.
type listing struct {
	// Value is a list of records, each of which begins with its type, except for ptype.
	value.Value
	warnings []string
	sites    []*site // the sites that it describes
}

// exploreCommands are the commands that describe a file, as subcommands and as builtins. explore_format.go has the layouts.
var exploreCommands = map[string]struct {
	run    func(*resolver.Resolver, resolver.Query) (listing, error)
	layout func(value.Value) string
}{
	"list":   {runList, formatList},
	"lines":  {runLines, formatLines},
	"vars":   {runVars, formatVars},
	"ptype":  {runType, formatType},
	"define": {runDefine, formatDefinitions},
}

// add appends a record of a type.
func (a *listing) add(kind string, members ...value.Member) {
	a.Kind, a.Items = value.KindList, append(a.Items, record(append([]value.Member{member("type", text(kind))}, members...)...))
}

func runList(r *resolver.Resolver, q resolver.Query) (listing, error) {
	list, warnings, err := r.List(q)
	a := listing{Value: value.Value{Kind: value.KindList}, warnings: warnings}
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

func runLines(r *resolver.Resolver, q resolver.Query) (listing, error) {
	lines, warnings, err := r.Lines(q)
	a := listing{warnings: warnings}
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

func runVars(r *resolver.Resolver, q resolver.Query) (listing, error) {
	q.Exprs, q.Offline = []string{"$vars"}, true
	result, err := r.Resolve(q)
	a := listing{warnings: result.Warnings}
	for _, found := range result.Sites {
		site := &site{Site: found, spec: q.Spec}
		a.sites = append(a.sites, site)
		a.add("site", site.value().Members...)
	}
	return a, err
}

func runType(r *resolver.Resolver, q resolver.Query) (listing, error) {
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
	described := record(
		member("name", text(t.Type)), member("size", constant(t.Size)), member("members", members), member("enumerators", record(t.Enumerators...)),
	)
	if t.Contents != "" {
		described.Members = append(described.Members, member("contents", text(t.Contents)))
	}
	return listing{Value: described}, err
}
