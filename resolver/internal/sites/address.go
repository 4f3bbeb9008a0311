package sites

import (
	"fmt"
	"slices"

	"probescript/internal/addr"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/query/spec"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/target/image"
)

// offset returns the anchors of a spec such as "f+0x1c". The offset counts from f itself, and from a clone only if
// there is nothing else.
func (f *Finder) offset(s spec.Spec) ([]Anchor, error) {
	copies, err := f.Copies(s)
	if err != nil {
		return nil, err
	}
	name := s.Name.Text()
	copies = slices.DeleteFunc(copies, Copy.isInlined)
	if itself := slices.DeleteFunc(slices.Clone(copies), func(c Copy) bool {
		_, suffix := names.SplitClone(c.Fn.Symbol)
		return suffix != "" && c.Fn.Symbol != name
	}); len(itself) > 0 {
		copies = itself
	}
	switch {
	case len(copies) == 0:
		return nil, fmt.Errorf("%s is only inlined, so it has no offsets; probe one of its lines", name)
	case len(copies) > 1 && s.Offset != 0:
		return nil, fmt.Errorf("%d functions are named %s, and an offset suits only one; write %[2]s@FILE, or an address", len(copies), name)
	}
	var anchors []Anchor
	for _, c := range copies {
		start := c.Fn.Entry
		if symbol, ok := f.Image.SymbolNamed(name, c.Fn); ok {
			start = symbol.Addr
		}
		at := start.Plus(s.Offset)
		if !c.Fn.Contains(at) {
			return nil, fmt.Errorf("%s+%v lies past the end of %[1]s", name, s.Offset)
		}
		a, err := exactAnchor(c.Fn, at)
		if err != nil {
			return nil, err
		}
		anchors = append(anchors, a)
	}
	return anchors, nil
}

func (f *Finder) address(at addr.Link) ([]Anchor, error) {
	if f.Image.IsLinked() {
		return nil, fmt.Errorf(`%s is a module, which has no addresses until it is loaded; give a function and an offset, as in "f+0x1c"`, f.Image.Name)
	}
	if at = f.Image.Untagged(at); !f.Image.Executable(at) {
		return nil, fmt.Errorf("%v is not in the code of %s; give a link-time address, as objdump -d shows it", at, f.Image.Name)
	}
	fn := f.Image.FuncAt(at)
	if fn == nil {
		return nil, fmt.Errorf("no symbol or unwind table of %s covers %v, so nothing shows that an instruction begins there", f.Image.Name, at)
	}
	a, err := exactAnchor(fn, at)
	return []Anchor{a}, err
}

// exactAnchor returns the anchor for the instruction at an address of fn.
func exactAnchor(fn *image.Func, at addr.Link) (Anchor, error) {
	if at != fn.Entry {
		g, err := fn.Graph()
		if err != nil {
			return Anchor{}, err
		}
		if i, ok := g.Index(at); !ok && i > 0 {
			before := g.Insts[i-1]
			return Anchor{}, fmt.Errorf("%v is inside an instruction of %s; the nearest begin at %v (+%v) and %v (+%v)",
				at, fn.Name(fn.DIE), before.At, before.At.From(fn.Entry), before.End(), before.End().From(fn.Entry))
		}
	}
	a := atInstruction(fn, at)
	a.Why = "the instruction that was named"
	if first := Entry(fn, fn.Name(fn.DIE)); at == fn.Entry && len(first.Start.Skip) == 0 {
		a.Position, a.Func, a.File, a.Line = first.Position, first.Func, first.File, first.Line
	}
	return a, nil
}

func atInstruction(fn *image.Func, at addr.Link) Anchor {
	block, row := fn.ScopeAt(at), fn.RowAt(at)
	if row.Line == 0 { // line 0 would mean an entry to package scope
		row.Line = scope.NoLine
	}
	return Anchor{
		Position: scope.Position{Fn: fn, At: at, View: scope.LastView, Scope: block, Row: row},
		Func:     fn.Name(block), File: row.File, Line: fn.RowAt(at).Line, Exact: true, Rank: RankInstruction,
	}
}
