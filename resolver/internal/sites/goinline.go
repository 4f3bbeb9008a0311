package sites

import (
	"fmt"

	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/target/image"
)

// byInlineTree adds the inlined calls of a stripped Go program. Before Go 1.20 only an out-of-line copy, which m already
// has, tells the line that declares the callee.
func (f *Finder) byInlineTree(q names.Query, m *matches) {
	fits := map[string]names.Fit{}
	calls := f.Image.GoCalls(func(name string) bool {
		if !q.MayFitSymbol(name) {
			return false
		}
		fits[name] = q.Fit(names.Source(name), name)
		return fits[name] >= m.best
	})
	if len(calls) == 0 {
		return
	}
	outOfLine := map[string]*image.Func{}
	for _, c := range m.copies {
		outOfLine[c.Fn.Symbol] = c.Fn
	}
	for _, call := range calls {
		if fn := outOfLine[call.Func]; fn != nil && call.FirstLine == 0 {
			call.FirstLine = fn.RowAt(fn.Entry).Line
		}
		m.add(fits[call.Func], Copy{Fn: call.Fn, GoCall: call, Name: names.Source(call.Func)})
	}
}

// lineHolder returns the function whose rows give the copy's lines.
func (c Copy) lineHolder() *image.Func {
	if c.GoCall != nil {
		return c.GoCall.Alone()
	}
	return c.Fn.WithoutGoCalls()
}

// goCallEntries returns the entries of an inlined call in a stripped Go program.
func (f *Finder) goCallEntries(c Copy) ([]Anchor, error) {
	g, err := c.Fn.Graph()
	if err != nil {
		return nil, err
	}
	call := c.GoCall
	s := instSet{fn: c.Fn, g: g, own: map[int]bool{}}
	for _, r := range call.Code() {
		for i, _ := g.Index(r.Low); i < len(g.Insts) && g.Insts[i].At < r.High; i++ {
			s.own[i] = true
		}
	}
	var anchors []Anchor
	if mark, ok := g.Index(call.Mark); ok && isInlineMark(g, mark) {
		anchors = []Anchor{{Position: scope.Position{Fn: c.Fn, At: call.Mark, View: scope.LastView}}}
	} else {
		anchors = f.instAnchors(s, c.Name)
	}
	declared := c.declared()
	for i := range anchors {
		a := &anchors[i]
		a.GoCall, a.Rank, a.Func, a.File, a.Line = call, rankOf(0, call.Depth()), c.Name, declared.File, declared.Number
		a.Why = fmt.Sprintf("the entry of a call inlined into %s at %v", call.Caller.Func, lineOf(c.Fn.RowAt(call.Mark)))
		a.AddCaveat(Caveat{Bound: inlinedCall})
	}
	if len(anchors) == 0 {
		f.addUnseen(c.Name, declared, Caveatf(noTrace, "%s is inlined into %s, and nothing says where it begins there", c.Name, call.Caller.Func))
	}
	return anchors, nil
}

// isInlineMark reports whether instruction i, which Go's inline tree gives as the mark of a call, runs once in each call.
//
// Heuristic: inline marks. Go's compiler puts a nop where an inlined call begins, so that a traceback has an instruction
// with the caller's line. It moves the callee's code about, but not that nop. If another instruction has the same line,
// it drops the nop and names that one, wherever it lies. That may be the nop which follows a panic at the end of the
// function, and never runs.
func isInlineMark(g *disasm.Graph, i int) bool {
	return g.Insts[i].Nop && i+1 < len(g.Insts) && !g.IsMorestackPath(i+1)
}
