package disasm

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"

	"probescript/internal/addr"
	"probescript/internal/arch"
)

// maxFunction is the limit on the size of one function, in bytes.
const maxFunction = 16 << 20

// Graph is the control-flow graph of one function, with a node for each instruction. An indirect jump has an edge to
// every instruction that it might reach, so an edge may never be taken, but none is missing.
type Graph struct {
	*Text
	// Insts are in the order of their addresses. Everything else here names one by its index.
	Insts []Inst
	Entry int
	// IsTailCall, if it is set, reports whether a jump to the function's own entry is a new call and not a loop.
	IsTailCall func(jump Inst) bool

	succ, pred [][]int
	// roots are the instructions that control reaches from outside: the entry, and the landing pads of exceptions.
	roots []int
	// exceptional marks the instructions that only a landing pad leads to.
	exceptional []bool
	// withoutTable lists the indirect jumps whose own jump table was not found.
	withoutTable []int
	search       *search
	targets      map[addr.Link]bool
	frames       map[int]Frame
	frameSize    int64
	redZone      *bool

	asanCode map[int]bool
}

// Outside stands for the instruction before a root.
const Outside = -1

// Edge is a control-flow edge between two instructions.
type Edge struct{ From, To int }

// Graph decodes the function that has these ranges and is entered at entry.
func (t *Text) Graph(entry addr.Link, ranges []addr.Range) (*Graph, error) {
	g := &Graph{Text: t}
	ranges = slices.SortedFunc(slices.Values(ranges), func(a, b addr.Range) int { return cmp.Compare(a.Low, b.Low) })
	at := addr.Link(0)
	for _, r := range ranges {
		if r.High-r.Low > maxFunction {
			return nil, fmt.Errorf("the function at %v claims %d bytes; the limit is %d", entry, r.High-r.Low, maxFunction)
		}
		const usualSize = 4
		g.Insts = slices.Grow(g.Insts, len(t.Bytes(r.Low, int(r.High-r.Low)))/usualSize)
		for at = max(at, r.Low); at < r.High; {
			in, ok := t.Decode(at)
			if !ok {
				return nil, fmt.Errorf("the bytes at %v, in the function at %v, are not an instruction", at, entry)
			}
			if in.Flow == Branch && t.CPU == arch.ARM64 && t.isRetry(at) {
				in.Flow, in.Target = Next, 0
			}
			g.Insts, at = append(g.Insts, in), in.End()
		}
	}
	if t.CPU == arch.ARM {
		g.predicate()
	}
	var found bool
	if g.Entry, found = g.Index(entry); !found {
		return nil, fmt.Errorf("no instruction begins at %v, the function's entry", entry)
	}
	return g, nil
}

// Index returns the instruction that begins at an address. If none does, it returns the next one and false.
func (g *Graph) Index(at addr.Link) (int, bool) {
	return slices.BinarySearchFunc(g.Insts, at, func(in Inst, at addr.Link) int { return cmp.Compare(in.At, at) })
}

// Successors returns the instructions that may run next after i.
func (g *Graph) Successors(i int) []int {
	g.link()
	return g.succ[i]
}

// Predecessors returns the instructions that may run just before i, and Outside for a root.
func (g *Graph) Predecessors(i int) []int {
	g.link()
	return g.pred[i]
}

// FallsInto reports whether e is a fall-through edge, or the edge from the caller.
func (g *Graph) FallsInto(e Edge) bool {
	return e.From == Outside || e.From == e.To-1 && g.Insts[e.From].falls() && g.Insts[e.From].End() == g.Insts[e.To].At
}

// JumpsTo reports whether a direct jump in the function goes to an address. It costs less than the edges do.
func (g *Graph) JumpsTo(at addr.Link) bool {
	if g.targets == nil {
		g.targets = map[addr.Link]bool{}
		for _, in := range g.Insts {
			if g.jumps(in) {
				g.targets[in.Target] = true
			}
		}
	}
	return g.targets[at]
}

func (g *Graph) jumps(in Inst) bool {
	return (in.Flow == Jump || in.Flow == Branch) && (in.Target != g.Insts[g.Entry].At || g.IsTailCall == nil || !g.IsTailCall(in))
}

// IsExceptional reports whether only an exception leads to instruction i.
func (g *Graph) IsExceptional(i int) bool {
	g.link()
	return g.exceptional[i]
}

// IsJoin reports whether control can both fall into i and jump to it.
func (g *Graph) IsJoin(i int) bool {
	if !g.JumpsTo(g.Insts[i].At) && !g.JumpsTo(0) { // 0 is the target of an indirect jump
		return false
	}
	preds := g.Predecessors(i)
	return len(preds) > 1 && slices.ContainsFunc(preds, func(from int) bool { return g.FallsInto(Edge{from, i}) })
}

// link makes the edges, by following control from the entry and then from whatever that did not reach.
func (g *Graph) link() {
	if g.succ != nil {
		return
	}
	g.succ, g.pred = make([][]int, len(g.Insts)), make([][]int, len(g.Insts))
	// Most instructions have one edge each way, and share the memory for it.
	for i, room := 0, make([]int, 2*len(g.Insts)); i < len(g.Insts); i++ {
		g.succ[i], g.pred[i] = room[2*i:2*i:2*i+1], room[2*i+1:2*i+1:2*i+2]
	}
	tables, unknown := g.jumpTables()
	g.withoutTable = unknown
	reached := make([]bool, len(g.Insts))
	g.reach(Edge{Outside, g.Entry}, tables, reached)
	g.exceptional = make([]bool, len(g.Insts))
	for i := range reached {
		g.exceptional[i] = !reached[i] && len(unknown) == 0
	}
	for i, in := range g.Insts {
		if reached[i] || in.Nop || in.Flow == Stop {
			continue
		}
		for _, from := range unknown {
			g.reach(Edge{from, i}, tables, reached)
		}
		if len(unknown) == 0 {
			g.reach(Edge{Outside, i}, tables, reached)
		}
	}
}

func (g *Graph) reach(first Edge, tables map[int][]int, reached []bool) {
	if first.From == Outside {
		g.roots = append(g.roots, first.To)
	}
	for work := []Edge{first}; len(work) > 0; {
		e := work[len(work)-1]
		work = work[:len(work)-1]
		if e.From != Outside {
			if slices.Contains(g.succ[e.From], e.To) {
				continue
			}
			g.succ[e.From] = append(g.succ[e.From], e.To)
		}
		i := e.To
		g.pred[i] = append(g.pred[i], e.From)
		if reached[i] {
			continue
		}
		reached[i] = true
		if in := g.Insts[i]; g.jumps(in) {
			if to, inside := g.Index(in.Target); inside {
				work = append(work, Edge{i, to})
			}
		}
		for _, to := range tables[i] {
			work = append(work, Edge{i, to})
		}
		if i+1 < len(g.Insts) && g.FallsInto(Edge{i, i + 1}) {
			work = append(work, Edge{i, i + 1})
		}
	}
}

// jumpTables returns the targets of each indirect jump, and the jumps whose own table was not found.
func (g *Graph) jumpTables() (targets map[int][]int, unknown []int) {
	var jumps []int
	for i, in := range g.Insts {
		if in.Flow == Jump && in.Target == 0 {
			jumps = append(jumps, i)
		}
	}
	if len(jumps) == 0 {
		return nil, nil
	}
	if g.CPU == arch.ARM64 {
		return g.origins().jumpTables(jumps)
	}
	mentions, mentioned := make([]addr.Link, len(g.Insts)), map[addr.Link]bool{}
	for i, in := range g.Insts {
		mentions[i] = g.Mentions(in)
		mentioned[mentions[i]] = true
	}
	tables, all := map[addr.Link][]int{}, []int(nil)
	for at := range mentioned {
		tables[at] = g.table(at, mentioned)
		all = append(all, tables[at]...)
	}
	slices.Sort(all)
	all = slices.Compact(all)
	targets = map[int][]int{}
	for _, jump := range jumps {
		for i := jump; targets[jump] == nil && i >= 0 && (i == jump || g.Insts[i].Flow == Next); i-- {
			if targets[jump] = tables[mentions[i]]; targets[jump] == nil {
				targets[jump] = g.hoistedTable(i, mentions, tables)
			}
		}
		if targets[jump] == nil {
			targets[jump], unknown = all, append(unknown, jump)
		}
	}
	return targets, unknown
}

// table reads the instructions of this function that a table at start names, in whichever form fits.
func (g *Graph) table(start addr.Link, mentioned map[addr.Link]bool) []int {
	if start == 0 {
		return nil
	}
	relativeTo := func(base addr.Link) func(addr.Link) addr.Link {
		return func(at addr.Link) addr.Link {
			if b := g.Bytes(at, 4); len(b) == 4 {
				return base + addr.Link(int32(binary.LittleEndian.Uint32(b)))
			}
			return 0
		}
	}
	for _, form := range []struct {
		size  int
		entry func(addr.Link) addr.Link
	}{{g.CPU.WordSize, g.Pointer}, {4, relativeTo(start)}, {4, relativeTo(g.GOT)}} {
		var targets []int
		for at := start; at == start || !mentioned[at]; at += addr.Link(form.size) {
			to, inside := g.Index(form.entry(at))
			if !inside {
				break
			}
			targets = append(targets, to)
		}
		if len(targets) > 1 {
			slices.Sort(targets)
			return slices.Compact(targets)
		}
	}
	return nil
}
