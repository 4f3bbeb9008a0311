package resolver

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/resolver/internal/abi"
	"probescript/resolver/internal/capture"
	"probescript/resolver/internal/format/kallsyms"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/planner"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/query/spec"
	"probescript/resolver/internal/query/suggest"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/sites"
)

// kallsymsFunctions is the running kernel, or a module, where no DWARF was found. Its functions come from kallsyms, and
// their prototypes from BTF.
type kallsymsFunctions struct {
	*runningKernel
	module string
	// noDWARF says where DWARF was looked for, and how to get it.
	noDWARF error
}

// entry is a symbol at which calls of a function begin.
type entry struct {
	kallsyms.Symbol
	// function is its name in the source.
	function string
	// sameNamed counts the other symbols that may be other functions of that name.
	sameNamed int
}

// notEntries are the prefixes of symbols that are not functions: padding, trampolines, and the labels of the assembler
// and the linker.
var notEntries = []string{"__pfx_", "__cfi_", "__SCT__", "$", ".L", "_einittext"}

// entries returns the entries of the functions that a name matches.
func (f kallsymsFunctions) entries(name spec.Name) ([]entry, error) {
	table, err := f.symbols()
	if err != nil {
		return nil, err
	}
	var found []entry
	complete, text, glob, freed, sawFreed := map[string]int{}, name.Text(), name.IsGlob(), false, false
	for _, s := range table.Symbols {
		if s.Name == "_sinittext" || s.Name == "_einittext" {
			freed = s.Name == "_sinittext"
		}
		if s.Module != f.module || !s.IsText() || !glob && !strings.HasPrefix(s.Name, text) {
			continue
		}
		function, suffix := names.SplitClone(s.Name)
		switch {
		case function != text && s.Name != text && (!glob || !name.Match(function)), strings.Contains(suffix, ".cold"):
		case slices.ContainsFunc(notEntries, func(prefix string) bool { return strings.HasPrefix(s.Name, prefix) }):
		case freed:
			sawFreed = true
		default:
			if found = append(found, entry{Symbol: s, function: function}); !names.IsFragment(s.Name) {
				complete[function]++
			}
		}
	}
	// A function calls its own .part, which would make one call two events.
	found = slices.DeleteFunc(found, func(e entry) bool { return names.IsFragment(e.Name) && complete[e.function] > 0 })
	for i, e := range found {
		found[i].sameNamed = max(0, complete[e.function]-1)
	}
	switch {
	case len(found) > 0:
		return found, nil
	case sawFreed:
		return nil, fmt.Errorf("%s is __init code, which the kernel has freed", text)
	}
	var all []string
	for _, s := range table.Symbols {
		if function, _ := names.SplitClone(s.Name); s.IsText() && function == text && s.Module != f.module {
			return nil, fmt.Errorf("%s has no function %q; did you mean %q?", targetOf(f.module), text, targetOf(s.Module)+":"+text)
		} else if s.IsText() && s.Module == f.module && !strings.HasPrefix(s.Name, "__pfx_") {
			all = append(all, function)
		}
	}
	return nil, fmt.Errorf("%s has no function %q among its symbols (one that is only inlined needs the kernel's debug package)%s",
		targetOf(f.module), text, suggest.Nearest(text, all))
}

func (f kallsymsFunctions) list(s spec.Spec) (list []Listed, err error) {
	if s.Kind != spec.Entry && s.Kind != spec.Return || s.File != "" {
		return nil, fmt.Errorf("list takes only a function or a glob here, since %w", f.noDWARF)
	}
	entries, err := f.entries(s.Name)
	for _, e := range entries {
		list = append(list, Listed{Target: targetOf(f.module), Name: e.function, Address: addr.Link(e.Addr)})
	}
	return byName(list), err
}

func (f kallsymsFunctions) find(s spec.Spec, g *collector) (anchors []*planner.LiveKernelAnchor, err error) {
	c, err := f.cpu()
	if err != nil {
		return nil, err
	}
	if s.Kind != spec.Entry && s.Kind != spec.Return && s.Kind != spec.Offset || s.File != "" {
		return nil, fmt.Errorf("lines, files and addresses need DWARF, and %w", f.noDWARF)
	}
	entries, err := f.entries(s.Name)
	if err != nil {
		return nil, err
	}
	for i, e := range entries {
		if i > 0 && e.Addr != 0 && e.Addr == entries[i-1].Addr { // an alias
			continue
		}
		p := &planner.LiveKernelAnchor{CPU: c, Func: e.function, IsEntry: s.Offset == 0, Types: f.typesOf(f.module)}
		p.Address, p.Why = addr.Link(e.Addr).Plus(s.Offset), fmt.Sprintf("%s+%d, by kallsyms", e.Name, uint64(s.Offset))
		if p.At, err = f.kernelCode(e.Symbol, s.Offset); err != nil {
			g.refuse(targetOf(f.module), e.function, sites.Line{}, fmt.Errorf("%s: %w", e.Name, err))
			continue
		}
		if s.Kind != spec.Offset {
			d := sites.Caveat{Bound: noKernelDWARF}
			if names.IsFragment(e.Name) {
				d.Detail = e.Name + " is only a part of its function, and calls that end before that part give no event"
			}
			g.miss(targetOf(f.module), sites.Unseen{Func: e.function, Caveat: d})
		}
		f.describe(p, e)
		anchors = append(anchors, p)
	}
	return anchors, nil
}

// kernelCode expresses an offset in a symbol in a form that the kernel cannot mistake for another symbol of the same
// name.
func (f kallsymsFunctions) kernelCode(s kallsyms.Symbol, offset addr.InSymbol) (plan.KernelCode, error) {
	if holder, _ := f.table.At(s.Addr + addr.Runtime(offset)); offset > 0 && !f.table.Hidden && holder.Addr != s.Addr {
		return plan.KernelCode{}, fmt.Errorf("the offset %v is past its end", offset)
	}
	if !f.table.IsUnique(s) {
		anchor, distance, err := f.table.Anchor(s.Module, s.Addr)
		if err != nil {
			return plan.KernelCode{}, fmt.Errorf("several symbols have its name, and %w", err)
		}
		s, offset = anchor, offset+distance
	}
	return plan.KernelCode{Module: s.Module, Symbol: s.Name, InSymbol: offset}, nil
}

// describe gives an anchor the parameters and the result that BTF has for its function.
func (f kallsymsFunctions) describe(p *planner.LiveKernelAnchor, e entry) {
	if names.HasOwnConvention(e.Name) {
		p.Moved = loc.OptimizedOut("the compiler may have moved or dropped the arguments and the result of the clone %s, and only DWARF says where they are", e.Name)
	}
	if !p.IsEntry {
		p.Lacks = "past the first instruction of " + e.function + " only DWARF knows where its values are"
		return
	}
	known, err := f.btf(f.module)
	if err != nil {
		p.Lacks = err.Error() + " and no DWARF"
		return
	}
	protos := known.Prototypes(e.function)
	if len(protos) == 0 {
		p.Lacks = fmt.Sprintf("%s has no DWARF, and its BTF has no prototype of %s", targetOf(f.module), e.Name)
		return
	}
	proto, why := protos[0], p.Moved
	p.Result, p.Variadic = proto.Result, proto.Variadic
	// BTF may keep one prototype for several static functions of a name, and does not say whose it is.
	if why == nil && (e.sameNamed > 0 || len(protos) > 1) {
		why = loc.Unsupported(`several functions are named %s, and BTF does not say which has which prototype; capture "$arg1" and the like`, e.function)
		p.Result, p.Variadic, p.Ambiguous = nil, false, true
	}
	passed := abi.KernelArguments(p.CPU, proto.Result, proto.Params)
	for i, t := range proto.Params {
		x := capture.Operand{Type: t, Loc: passed[i]}
		if why != nil {
			x.Loc = loc.Nowhere(why)
		}
		name := cmp.Or(proto.Names[i], fmt.Sprint("arg", i+1))
		p.Parameters = append(p.Parameters, scope.Name{Field: name, Value: func() (capture.Operand, error) { return x, nil }})
	}
}
