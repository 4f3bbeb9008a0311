package scope

import (
	"slices"
	"strings"

	"probescript/resolver/internal/capture"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/loc"
)

// rustStorageNames are those that thread_local! gives the static that holds its value.
var rustStorageNames = []string{"__RUST_STD_INTERNAL_VAL", "VAL", "__KEY"}

// rustThreadLocal returns the value of a key that thread_local! declares, by its name or the end of its path.
//
// Heuristic: keys of thread_local!. The key is a constant, which the debug information omits. Its storage is a static
// inside closures or functions in the key's namespace. The macro declares one for types that need a drop and one for those
// that do not, and only the one that is used keeps its symbol.
func (f *Frame) rustThreadLocal(name string) (Operand, bool) {
	data := f.img.DWARF()
	if data == nil || !f.Scope.Valid() || f.Scope.Origin().Unit().Language != dwarf.LangRust {
		return Operand{}, false
	}
	var found []dwarf.DIE
	for _, v := range data.Variables(func(n string) bool { return slices.Contains(rustStorageNames, n) }) {
		if key, ok := rustKeyOf(v.QualifiedName()); !ok || !strings.HasSuffix("::"+key, "::"+name) {
			continue
		}
		_, used := f.threadLocalSymbol(func(s elffile.Symbol) bool { return isNamed(s, v, v.LinkageName()) })
		if used && !slices.ContainsFunc(found, func(other dwarf.DIE) bool { return other.LinkageName() == v.LinkageName() }) {
			found = append(found, v)
		}
	}
	if len(found) == 0 {
		return Operand{}, false
	}
	s, _ := f.threadLocalSymbol(func(s elffile.Symbol) bool { return isNamed(s, found[0], found[0].LinkageName()) })
	storage := Operand{Type: f.img.Types().Of(found[0]), Loc: inMemory(f.ThreadLocal(uint64(s.Addr)))}
	switch {
	case len(found) > 1:
		storage.Loc = loc.Nowhere(loc.Unsupported("several thread-locals have this name; write more of its path"))
	case int64(s.Size) != storage.Type.Size:
		storage.Loc = loc.Nowhere(loc.OptimizedOut("the compiler did not keep it whole"))
	}
	return capture.RustThreadLocal(storage), true
}

// rustKeyOf returns the path of the key to which a static with this path belongs.
func rustKeyOf(static string) (string, bool) {
	parts := strings.Split(static, "::")
	end := len(parts) - 1
	for end > 0 && (parts[end-1] == "__getit" || strings.HasPrefix(parts[end-1], "{")) {
		end--
	}
	return strings.Join(parts[:end], "::"), end < len(parts)-1
}
