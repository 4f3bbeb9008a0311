package scope

import (
	godwarf "debug/dwarf"
	"debug/elf"
	"errors"
	"path"
	"slices"
	"strings"

	"probescript/internal/plan"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/lang/libc"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/tls"
)

func (f *Frame) module() tls.Module { return tls.Module{Image: f.img, Address: f.Address} }

// ThreadLocal implements loc.Threaded.
func (f *Frame) ThreadLocal(offset uint64) (plan.Expr, error) { return f.module().Own(offset) }

// inMemory returns the location at an address, or nowhere if there is an error.
func inMemory(at plan.Expr, why error) loc.Location {
	if why != nil {
		return loc.Nowhere(why)
	}
	return loc.Memory(at)
}

// errno returns the C library's errno. It is false if the name is another, or means a variable of the program's own.
func (f *Frame) errno(name string) (Operand, bool) {
	if name != "errno" || f.img.Kernel != nil {
		return Operand{}, false
	}
	if s, ok := f.img.Data(name, f.At); ok && s.Kind == elffile.Object {
		return Operand{}, false
	}
	if v, _ := f.globalDIE(name); v.Valid() && v.QualifiedName() != name { // in a package or a namespace
		return Operand{}, false
	}
	return Operand{Type: libc.Errno, Loc: inMemory(f.module().Errno())}, true
}

// threadLocalGlobal locates a variable outside functions, if it is thread-local. The debug information puts it at described.
//
// Heuristic: thread-locals by symbol. Another module may define or interpose an external one, so a relocation that names it
// comes first. Compilers for arm64 give them no location, which leaves the symbol. And one that the linker has discarded
// is described at the offset 0, which belongs to another.
func (f *Frame) threadLocalGlobal(v dwarf.DIE, symbol string, described loc.Location) (loc.Location, bool) {
	if errors.Is(described.Gone(), errLostAssignment) {
		return described, true
	}
	if v.Attr(godwarf.AttrExternal).Flag() {
		if at, why := f.module().Named(symbol); at != nil || why != nil {
			return inMemory(at, why), true
		}
	}
	at, _ := described.Address()
	if tls.IsAddress(at, f.img.CPU) {
		if first, _ := f.ThreadLocal(0); at == first && f.startsWithAnother(v, symbol) {
			return loc.Nowhere(loc.OptimizedOut("the linker removed it")), true
		}
		return described, true
	}
	if described.Gone() == nil {
		return described, false
	}
	s, ok := f.threadLocalSymbol(func(s elffile.Symbol) bool { return isSymbolOf(s, v, symbol) })
	if !ok {
		return described, false
	}
	return inMemory(f.ThreadLocal(uint64(s.Addr))), true
}

// startsWithAnother reports whether the symbols give the start of the file's block to other variables than v.
func (f *Frame) startsWithAnother(v dwarf.DIE, linkageName string) (another bool) {
	for _, s := range f.img.Symbols() {
		switch {
		case s.Addr != 0:
			return another
		case s.Kind != elffile.TLS || s.Size == 0:
		case isNamed(s, v, linkageName):
			return false
		default:
			another = true
		}
	}
	return another
}

// isNamed reports whether a symbol has the name of a variable. Link-time optimization may add a suffix, and gcc gives no
// linkage name to a C++ variable with internal linkage.
func isNamed(s elffile.Symbol, v dwarf.DIE, linkageName string) bool {
	return s.Name == linkageName || strings.HasPrefix(s.Name, linkageName+".lto_priv.") || strings.HasPrefix(s.Name, linkageName+".llvm.") ||
		v.LinkageName() == "" && names.IsMangled(s.Name) && names.Source(s.Name) == v.QualifiedName()
}

// isSymbolOf reports whether a symbol is that of a variable with a linkage name. The linker makes hidden symbols local, so
// one of those may belong to an external variable, but only to its definition.
func isSymbolOf(s elffile.Symbol, v dwarf.DIE, linkageName string) bool {
	if v.Attr(godwarf.AttrExternal).Flag() {
		return s.Name == linkageName && (s.Binding != elf.STB_LOCAL || s.File == "" || !v.IsDeclaration() && s.File == path.Base(v.Unit().Name))
	}
	return s.Binding == elf.STB_LOCAL && s.File == path.Base(v.Unit().Name) && isNamed(s, v, linkageName)
}

// threadLocalSymbol returns the thread-local symbol that matches, unless several variables do.
func (f *Frame) threadLocalSymbol(matches func(elffile.Symbol) bool) (elffile.Symbol, bool) {
	var found []elffile.Symbol
	for _, s := range f.img.Symbols() {
		if s.Kind == elffile.TLS && matches(s) {
			found = append(found, s)
		}
	}
	if len(found) == 0 || slices.ContainsFunc(found, func(s elffile.Symbol) bool { return s.Addr != found[0].Addr }) {
		return elffile.Symbol{}, false
	}
	return found[0], true
}

// untypedThreadLocal returns a thread-local that only the symbol table knows.
func (f *Frame) untypedThreadLocal(name string) (Operand, bool) {
	s, ok := f.threadLocalSymbol(func(s elffile.Symbol) bool { return s.Name == name })
	if !ok {
		return Operand{}, false
	}
	at, why := f.module().Named(name)
	if at == nil && why == nil {
		at, why = f.ThreadLocal(uint64(s.Addr))
	}
	f.UsedRaw = true
	return Operand{Type: f.rawType(s), Loc: inMemory(at, why)}, true
}
