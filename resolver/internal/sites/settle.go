package sites

import (
	"slices"

	"probescript/internal/addr"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/target/image"
)

// LLVM moves the arithmetic of a line freely: out of loops, above branches, and among that of its neighbours. Calls
// and stores keep their order, so they say best when a line runs.

// isMoved reports whether s may have been moved so.
func (s scattered) isMoved() bool { return s.fn.IsOptimized() && !s.fn.IsGo() }

func (s scattered) isOwnEffect(i int) bool { return s.has(i) && s.isEffect(i) }

// effects returns the calls and stores of s.
func (s scattered) effects() []int {
	var list []int
	for i := range s.own {
		if s.isEffect(i) {
			list = append(list, i)
		}
	}
	slices.Sort(list)
	return list
}

// deferToEffects keeps a pass from beginning at what only prepares a call or a store, unless a branch of the line's
// own may go round that.
func (s scattered) deferToEffects(ends []disasm.Edge) {
	for i := range s.own {
		if s.g.Insts[i].Flow == disasm.Branch && !s.isEffect(i) {
			return
		}
	}
	seen := map[int]bool{disasm.Outside: true}
	// A store may be left until after its loop. Then the arithmetic in the loop is what counts.
	for _, loop := range s.g.Loops() {
		if slices.ContainsFunc(loop.Body, s.has) && !slices.ContainsFunc(loop.Body, s.isOwnEffect) {
			for _, i := range loop.Body {
				seen[i] = true
			}
		}
	}
	for work := s.effects(); len(work) > 0; work = work[1:] {
		for _, from := range s.g.Predecessors(work[0]) {
			if seen[from] || slices.Contains(ends, edge(from, work[0])) || s.isOwnEffect(from) {
				continue
			}
			if seen[from], work = true, append(work, from); s.has(from) {
				s.own[from] = false
			}
		}
	}
}

// continues reports whether instruction i always runs right after the one before it, and only then.
func (s scattered) continues(i int) bool {
	return i > 0 && i < len(s.g.Insts) && s.g.Insts[i-1].Flow == disasm.Next && slices.Equal(s.g.Predecessors(i), []int{i - 1})
}

// settle takes an instruction that runs once in a pass through a line. In the straight code around it, it returns
// the line's first instruction after the stores of earlier lines, and the stretch in which those lines end and this
// one begins.
func (s scattered) settle(i int, line int) (addr.Link, addr.Range) {
	first := i
	for j := i; s.continues(j) && !s.isOwnEffect(j-1); j-- {
		if s.has(j - 1) {
			first = j - 1
		}
	}
	at, last, stored := first, first, false
	for j := first; j == first || s.continues(j); j++ {
		number := s.lineOf(j)
		isEarlier := !s.has(j) && number != 0 && number < line
		if s.has(j) && stored {
			at, stored = j, false
		}
		if s.isOwnEffect(j) {
			last = j
			break
		}
		if s.isEffect(j) && !isEarlier && j > i {
			break
		}
		if stored = stored || s.isEffect(j); isEarlier && s.continues(j+1) {
			last = j + 1
		}
	}
	return s.g.Insts[at].At, addr.Range{Low: s.g.Insts[first].At, High: s.g.Insts[last].At}
}

// lineOf returns the line of the scope of s that instruction i is for, or 0.
func (s scattered) lineOf(i int) int {
	at := s.g.Insts[i].At
	line := s.fn.RowAt(at).Line
	for call := s.fn.ScopeAt(at); call != s.scope; call = image.Caller(call) {
		if call == s.fn.DIE {
			return 0
		}
		line = call.CallLine()
	}
	return line
}
