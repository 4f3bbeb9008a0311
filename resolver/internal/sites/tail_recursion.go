package sites

import (
	godwarf "debug/dwarf"
	"math"
	"slices"
	"strings"

	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/target/image"
)

// Heuristic: tail recursion elimination. gcc and LLVM turn a recursive call in tail position into a jump to the
// function's first statement, even if a sum or a product is left to compute. Those calls never reach the entry, so we
// add a caveat. The loop looks like any other, so if the source can be read we look for a recursive call in it that the
// code lacks. Otherwise we look for a loop around the first statement.

// recursesByJump reports whether some recursive calls of an out-of-line copy may not pass its entry.
func (f *Finder) recursesByJump(c Copy) bool {
	fn := c.Fn
	g, err := fn.Graph()
	if err != nil || fn.IsGo() {
		return false
	}
	isLoop := func() bool {
		if !fn.HasMarkers() {
			return startsInLoop(fn, g)
		}
		sf, _ := f.newStmtFinder(fn) // the graph was decoded above
		return len(sf.restarts(fn.DIE.Origin())) > 0
	}
	hasLoop := slices.ContainsFunc(g.Insts, func(in disasm.Inst) bool {
		return in.Flow != disasm.Call && in.Target <= in.At && fn.Contains(in.Target)
	})
	switch lost, known := f.lostRecursion(fn, g); {
	case !known:
		return hasLoop && isLoop()
	case fn.Unit().Language.IsC():
		return lost // the compiler may have replaced the loop by a closed form
	default:
		return lost && hasLoop // in other languages the name may be that of an overload, which left no trace
	}
}

// lostRecursion reports whether the source of fn, or of a function inlined into it, calls fn by name where the code
// does not. known is false if the source cannot tell.
func (f *Finder) lostRecursion(fn *image.Func, g *disasm.Graph) (lost, known bool) {
	name := calledName(fn.DIE)
	if name == "" || f.textOf(fn.DIE.DeclFile()) == nil {
		return false, false
	}
	seen := map[dwarf.DIE]bool{}
	var kept map[Line]map[int]bool
	for _, scope := range append([]dwarf.DIE{fn.DIE}, fn.Inlined()...) {
		if seen[scope.Origin()] || scope != fn.DIE && scope.DeclFile() != fn.DIE.DeclFile() {
			continue
		}
		seen[scope.Origin()] = true
		file, first := scope.DeclFile(), scope.DeclLine()
		text := f.textOf(file)
		from, _ := slices.BinarySearch(text.calls[name], first)
		if from == len(text.calls[name]) {
			continue
		}
		written, last := map[int]int{}, text.bodyEnd(first)
		for _, line := range text.calls[name][from:] {
			if line > last {
				break
			}
			if kept == nil {
				kept = callsNamed(fn, g, name)
			}
			if written[line]++; written[line] > len(kept[Line{file, line}]) {
				return true, true
			}
		}
	}
	return false, true
}

// callsNamed returns the columns, by line, at which fn calls or inlines a function with the given name.
func callsNamed(fn *image.Func, g *disasm.Graph, name string) map[Line]map[int]bool {
	found := map[Line]map[int]bool{}
	add := func(line Line, column int) {
		if found[line] == nil {
			found[line] = map[int]bool{}
		}
		found[line][column] = true
	}
	for _, call := range fn.Inlined() {
		if calledName(call) == name {
			column, _ := call.Own(godwarf.AttrCallColumn).Uint()
			add(Line{call.CallFile(), call.CallLine()}, int(column))
		}
	}
	for i, in := range g.Insts {
		leaves := in.Flow == disasm.Call || in.Flow == disasm.Jump && len(g.Successors(i)) == 0
		if leaves && mayGoTo(fn.Image, in, name) {
			row := fn.RowAt(in.At)
			add(lineOf(row), row.Column)
		}
	}
	return found
}

// mayGoTo reports whether a call is indirect, or goes to a function with the given name.
func mayGoTo(img *image.Image, call disasm.Inst, name string) bool {
	symbol := ""
	if imported, ok := img.Import(call); ok {
		symbol = imported.Symbol
	} else if s, ok := img.SymbolAt(call.Target); ok {
		symbol = s.Name
	}
	callee := names.Plain(names.Source(symbol))
	return symbol == "" || callee == name || strings.HasSuffix(callee, "::"+name)
}

// startsInLoop reports whether a loop holds code of a function's first statement. Loop rotation may leave another copy
// before the loop.
func startsInLoop(fn *image.Func, g *disasm.Graph) bool {
	declared, body := Line{fn.DIE.DeclFile(), fn.DIE.DeclLine()}, fn.Body()
	lines, first := make([]int, len(g.Insts)), math.MaxInt
	for i, in := range g.Insts {
		line := lineOf(fn.RowAt(in.At))
		for call := fn.ScopeAt(in.At); call != fn.DIE && call.Valid(); call = image.Caller(call) {
			line = Line{call.CallFile(), call.CallLine()}
		}
		if line.File == declared.File && line.Number >= declared.Number && in.At >= body {
			lines[i], first = line.Number, min(first, line.Number)
		}
	}
	return slices.ContainsFunc(g.Loops(), func(loop disasm.Loop) bool {
		return slices.ContainsFunc(loop.Body, func(i int) bool { return lines[i] == first })
	})
}
