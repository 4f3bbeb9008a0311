package scope

import (
	godwarf "debug/dwarf"
	"errors"
	"strings"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

// globalNamed returns a variable outside functions.
//
// Heuristic: untyped symbols. Code without debug information still has symbols for its data. One of 1, 2 or 4 bytes is
// read as an unsigned integer of that size, and any other as a word.
func (f *Frame) globalNamed(name string) (Operand, error) {
	if x, ok := f.errno(name); ok {
		return x, nil
	}
	if v, err := f.globalDIE(name); err != nil || v.Valid() {
		return Operand{Type: f.img.Types().Of(v), Loc: f.global(v)}, err
	}
	if x, ok := f.rustThreadLocal(name); ok {
		return x, nil
	}
	if symbol, ok := f.img.Data(name, f.At); ok {
		at, _ := f.symbol(name, symbol.Addr)
		f.UsedRaw = true
		return Operand{Type: f.rawType(symbol), Loc: loc.Memory(at)}, nil
	}
	if x, ok := f.untypedThreadLocal(name); ok {
		return x, nil
	}
	if f.Marker != nil && strings.HasPrefix(name, "arg") {
		return f.Special(name)
	}
	return f.notDeclared(name)
}

// rawType returns the type of a symbol that has no debug information.
func (f *Frame) rawType(symbol elffile.Symbol) *types.Type {
	if symbol.Size == 1 || symbol.Size == 2 || symbol.Size == 4 {
		return types.Raw(int(symbol.Size))
	}
	return types.Raw(f.img.CPU.WordSize)
}

// globalDIE finds a variable outside functions. It returns no DIE if there is none, and an error if several fit equally
// well.
//
// Heuristic: nearest global. Compilers describe a global once in each unit that uses it, and several units may have a
// static of one name. Candidates are ranked as the language would look them up: by the innermost namespace or the Go
// package of this function, then a static of this unit, then an external one, and last by having a location.
func (f *Frame) globalDIE(name string) (dwarf.DIE, error) {
	data := f.img.DWARF()
	if data == nil {
		return dwarf.DIE{}, nil
	}
	name = strings.TrimPrefix(name, "::")
	function := f.Scope.QualifiedName()
	pkg := function[:len(function)-len(strings.TrimLeft(function[strings.LastIndexByte(function, '/')+1:], "abcdefghijklmnopqrstuvwxyz0123456789_"))]
	var best []dwarf.DIE
	most := 0
	for _, v := range data.Variables(func(n string) bool { return strings.HasSuffix(n, name) || strings.HasSuffix(name, "::"+n) }) {
		full := strings.ReplaceAll(v.QualifiedName(), "(anonymous namespace)::", "")
		scope, ok := strings.CutSuffix(full, name)
		score := 1
		switch {
		case !ok:
			continue
		case scope == "" || scope == pkg+"." || strings.HasSuffix(scope, "::") && strings.HasPrefix(function, scope):
			score += 8 * (1 + len(scope))
		case !strings.HasSuffix(scope, "::") && !strings.HasSuffix(scope, "/"):
			continue
		}
		if f.Scope.Valid() && v.Origin().Unit() == f.Scope.Origin().Unit() && !v.Attr(godwarf.AttrExternal).Flag() {
			score += 4
		} else if v.Attr(godwarf.AttrExternal).Flag() {
			score += 2
		}
		if v.Locations(godwarf.AttrLocation) != nil || v.Attr(godwarf.AttrConstValue).Present() {
			score++
		}
		if score > most {
			best, most = nil, score
		}
		if score == most {
			best = append(best, v)
		}
	}
	if len(best) == 0 {
		return dwarf.DIE{}, nil
	}
	for _, other := range best[1:] {
		if !other.Attr(godwarf.AttrExternal).Flag() && other.Origin() != best[0].Origin() || other.QualifiedName() != best[0].QualifiedName() {
			return best[0], unknown("%q is not in scope %s, and there are several elsewhere: in %s and in %s", name, f.where(), best[0].DeclFile(), other.DeclFile())
		}
	}
	return best[0], nil
}

// global locates a variable outside functions.
//
// Heuristic: copy relocations. The linker may move a variable that a library exports into the program, and the
// library's debug information then gives the address of the unused original. So a variable with a slot in the global
// offset table is found through that slot, as the library's code finds it.
func (f *Frame) global(v dwarf.DIE) loc.Location {
	symbol := v.LinkageName()
	if symbol == "" {
		symbol = v.Name()
	}
	l := f.Locate(v)
	if threadLocal, ok := f.threadLocalGlobal(v, symbol, l); ok {
		return threadLocal
	}
	if !v.Attr(godwarf.AttrExternal).Flag() || errors.Is(l.Gone(), errLostAssignment) {
		return l
	}
	own := addr.Link(0)
	if at, ok := l.Address(); ok {
		_, distance := plan.SplitOffset(at)
		own = f.At + addr.Link(distance)
	}
	if _, here := f.img.Data(symbol, f.At); !here && f.img.IsLinked() && v.IsDeclaration() {
		return loc.Nowhere(loc.Unsupported("it is defined outside the module"))
	}
	f.unreachable = nil
	if at, ok := f.symbol(symbol, own); ok {
		if l = loc.Memory(at); f.unreachable != nil {
			return loc.Nowhere(f.unreachable)
		}
	}
	if own == 0 && f.missesAssignment(v, dwarf.Location{}, l) { // it is only declared here
		return loc.Nowhere(errLostAssignment)
	}
	return l
}

// symbol returns the address of the data that has this name. If this file defines it, own is its link address, and
// otherwise 0.
func (f *Frame) symbol(name string, own addr.Link) (plan.Expr, bool) {
	if slot, ok := f.img.DataSlot(name, own); ok {
		return plan.NonNull{X: plan.Load{Addr: f.Address(slot), Size: uint8(f.img.CPU.WordSize)}}, true
	}
	if own != 0 {
		return f.Address(own), true
	}
	symbol, ok := f.img.Data(name, f.At)
	return f.Address(symbol.Addr), ok
}
