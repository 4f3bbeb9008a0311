package sites

import (
	"slices"
	"strings"

	"probescript/internal/addr"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
)

// effect tells apart the calls and the stores of the source.
type effect struct {
	line, column int
	callee       addr.Link
	isCall       bool
	// isMerged says that the column is that of an argument.
	isMerged bool
}

func (e effect) repeats(other effect) bool {
	return e == other || (e.isMerged || other.isMerged) && e.line == other.line && e.callee == other.callee && e.isCall == other.isCall
}

func (s scattered) effectOf(i int) effect {
	in, row := s.g.Insts[s.mergedCall(i)], s.fn.RowAt(s.g.Insts[i].At)
	return effect{row.Line, row.Column, in.Target, in.Flow != disasm.Next, s.mergedCall(i) != i}
}

// unrolled looks for the mark of an unrolled loop: the first call or store of s, met twice in what would be one
// pass. If it finds that, it returns an instruction for each copy of it. It also says whether it took a row of
// stores for one wide store.
func (f *Finder) unrolled(s scattered, ends []disasm.Edge) (anchors []int, isWide bool) {
	var marks []disasm.Boundary
	var first effect
	for _, i := range s.instructions() {
		if !s.isOwnEffect(i) {
			continue
		}
		e := s.effectOf(i)
		if len(marks) == 0 {
			first = e
		}
		switch {
		case !e.repeats(first):
		case e.isCall || len(marks) == 0 || s.isAnotherStore(marks[len(marks)-1].Inst, i):
			marks = append(marks, disasm.Boundary{Inst: i})
		case s.isLine && s.g.CPU.WordSize == 8:
			isWide = true
		}
	}
	if len(marks) < 2 || first.column == 0 || f.isMacro(s.fn.RowAt(s.g.Insts[marks[0].Inst].At)) {
		return nil, isWide
	}
	starts := s.g.Passes(marks, ends)
	if len(starts) == len(marks) && !slices.ContainsFunc(starts, func(st disasm.Start) bool { return len(st.Skip) > 0 }) {
		return nil, isWide
	}
	anchors = make([]int, len(marks))
	for n, mark := range marks {
		anchors[n] = mark.Inst
	}
	return anchors, isWide
}

// isAnotherStore tells a second run of a store from the second half of a wide one.
func (s scattered) isAnotherStore(before, i int) bool {
	if s.g.SameTarget(s.g.Insts[before], s.g.Insts[i]) {
		return true
	}
	for between := before + 1; between < i; between++ {
		if s.g.Insts[between].Flow != disasm.Next || s.isEffect(between) && s.effectOf(between) != s.effectOf(i) {
			return true
		}
	}
	return false
}

// isMacro reports whether a row points at a name in capitals. All the code of a macro has the column of its name.
func (f *Finder) isMacro(row dwarf.Row) bool {
	text, err := f.Sources.Lines(row.File)
	if err != nil || row.Line < 1 || row.Line > len(text) || row.Column > len(text[row.Line-1]) {
		return false
	}
	rest := text[row.Line-1][row.Column-1:]
	after := strings.TrimLeft(rest, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")
	return len(after) < len(rest) && strings.HasPrefix(strings.TrimSpace(after), "(")
}
