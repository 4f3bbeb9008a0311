package image

import (
	godwarf "debug/dwarf"
	"path"
	"slices"
	"strings"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/types"
)

// vtableClass returns the class whose vtable a symbol is, or "". A construction vtable belongs to the base that is being
// constructed (Itanium C++ ABI, section 2.6).
func vtableClass(s elffile.Symbol) string {
	if !strings.HasPrefix(s.Name, "_ZTV") && !strings.HasPrefix(s.Name, "_ZTC") {
		return ""
	}
	_, class, _ := strings.Cut(names.Source(s.Name), "vtable for ")
	class, _, _ = strings.Cut(class, "-in-")
	return class
}

// vtablePointers returns the values that a pointer to a vtable can have. It points past an offset and a type_info, and so
// to the very end of a table without functions.
func (img *Image) vtablePointers(s elffile.Symbol) addr.Range {
	return addr.Range{Low: s.Addr + 2*addr.Link(img.CPU.WordSize), High: s.Addr + addr.Link(s.Size) + 1}
}

// ClassesAt returns the C++ classes whose objects have this vtable pointer. There are several if identical tables were
// merged, as they can be under -fno-rtti. It needs only the symbols.
func (img *Image) ClassesAt(pointer addr.Link) (classes []string) {
	all := img.Symbols()
	last := img.after(pointer-1) - 1
	for i := last; i >= 0 && all[i].Addr == all[last].Addr; i-- {
		if class := vtableClass(all[i]); class != "" && img.vtablePointers(all[i]).Contains(pointer) && !slices.Contains(classes, class) {
			classes = append(classes, class)
		}
	}
	return classes
}

// classes is the C++ classes that have both a vtable and a definition in the file.
type classes struct {
	vtables []classVtable
	// defined finds their definitions by the qualified names that DWARF gives them.
	defined map[string]dwarf.DIE
	// derived caches Subclasses.
	derived map[string][]types.Vtable
}

type classVtable struct {
	types.Vtable
	class dwarf.DIE
}

func (img *Image) readClasses() classes {
	known := classes{defined: map[string]dwarf.DIE{}, derived: map[string][]types.Vtable{}}
	var symbols []elffile.Symbol
	wanted := map[string]bool{}
	for _, s := range img.Symbols() {
		if class := names.Plain(vtableClass(s)); class != "" {
			symbols, wanted[class[strings.LastIndexByte(class, ':')+1:]] = append(symbols, s), true
		}
	}
	if symbols == nil || img.DWARF() == nil {
		return known
	}
	isWanted := func(name string) bool {
		template, _, _ := strings.Cut(name, "<")
		return wanted[template]
	}
	definitions := map[string][]dwarf.DIE{}
	for _, d := range img.DWARF().Types(isWanted, godwarf.TagStructType, godwarf.TagClassType) {
		name := demangledName(d)
		definitions[name], known.defined[d.QualifiedName()] = append(definitions[name], d), d
	}
	for _, s := range symbols {
		v := types.Vtable{Pointers: img.vtablePointers(s)}
		if v.Names = img.ClassesAt(v.Pointers.Low); len(v.Names) != 1 {
			continue
		}
		d := definitionFor(s, definitions[v.Names[0]])
		if !d.Valid() {
			d = img.classOfMethods(v.Pointers, v.Names[0])
		}
		if d.Valid() {
			v.Size, v.Type = byteSize(d), func() *types.Type { return img.Types().Read(d) }
			known.vtables = append(known.vtables, classVtable{v, d})
		}
	}
	return known
}

func byteSize(d dwarf.DIE) int64 {
	size, _ := d.Attr(godwarf.AttrByteSize).Int()
	return size
}

// demangledName spells a class as the demangler does. Compilers spell the arguments of a template in their own ways, as in
// "long unsigned int", so such a name is taken from the symbol of a method.
func demangledName(class dwarf.DIE) string {
	name := class.QualifiedName()
	if !strings.Contains(name, "<") {
		return name
	}
	for method := range class.Children() {
		if method.Tag() == godwarf.TagSubprogram {
			if scope, ok := strings.CutSuffix(names.Source(method.LinkageName()), "::"+method.Name()); ok {
				return scope
			}
		}
	}
	return name
}

// definitionFor chooses the class of a vtable among the definitions of its name. Those in anonymous namespaces are different
// classes, and the symbol's source file tells them apart. It returns no DIE if the choice is open.
func definitionFor(vtable elffile.Symbol, definitions []dwarf.DIE) dwarf.DIE {
	if strings.Contains(vtable.Name, "_GLOBAL__N") && path.Ext(vtable.File) != "" && path.Ext(vtable.File) != ".o" {
		definitions = slices.DeleteFunc(slices.Clone(definitions), func(d dwarf.DIE) bool { return path.Base(d.Unit().Name) != path.Base(vtable.File) })
	}
	differs := func(d dwarf.DIE) bool {
		first := definitions[0]
		return byteSize(d) != byteSize(first) || d.DeclLine() != first.DeclLine() ||
			strings.Contains(vtable.Name, "_GLOBAL__N") && d.DeclFile() != first.DeclFile()
	}
	if len(definitions) == 0 || slices.ContainsFunc(definitions[1:], differs) {
		return dwarf.DIE{}
	}
	return definitions[0]
}

// classOfMethods finds a class that has no name to look up, as one inside a function, through the functions in its vtable. It
// returns no DIE if the class inherits them all.
func (img *Image) classOfMethods(table addr.Range, name string) dwarf.DIE {
	const mostSlots = 32
	word, plain := addr.Link(img.CPU.WordSize), names.Plain(name)
	for slot := table.Low; slot+word < min(table.High, table.Low+mostSlots*word); slot += word {
		code := img.Untagged(img.pointer(slot))
		methods := img.DWARF().FunctionsAt(code)
		if len(methods) == 0 {
			continue
		}
		symbol, _ := img.SymbolAt(code)
		class := methods[0].Origin().Parent()
		method, own := strings.CutPrefix(names.Source(symbol.Name), name+"::")
		elsewhere := func(d dwarf.DIE) bool { return d.Origin().Parent().QualifiedName() != class.QualifiedName() } // folded code
		if own && method == methods[0].Name() && byteSize(class) > 0 && !slices.ContainsFunc(methods, elsewhere) &&
			strings.HasSuffix("::"+plain, "::"+names.Plain(class.Name())) {
			return class
		}
	}
	return dwarf.DIE{}
}

// Subclasses returns the vtables of a C++ class and of the classes that derive from it, by address. The first call indexes
// the file's classes, but no call reads their members.
func (img *Image) Subclasses(base string) []types.Vtable {
	known := img.classes()
	found, cached := known.derived[base]
	if cached {
		return found
	}
	for _, v := range known.vtables {
		if derives, shifted := known.derives(v.class, base, new(1<<10)); derives {
			v.Shifted = shifted
			found = append(found, v.Vtable)
		}
	}
	known.derived[base] = found
	return found
}

// derives reports whether a class is base or derives from it, and whether base may then lie elsewhere than at its start. It
// looks at no more than budget DIEs, since a damaged file can make a class derive from itself.
func (c classes) derives(class dwarf.DIE, base string, budget *int) (derives, shifted bool) {
	if *budget--; *budget < 0 || !class.Valid() {
		return false, false
	}
	if class.Tag() == godwarf.TagTypedef {
		return c.derives(class.Type(), base, budget)
	}
	name := class.QualifiedName()
	if name == base {
		return true, false
	}
	if class.IsDeclaration() {
		class = c.defined[name]
	}
	for child := range class.Children() {
		if child.Tag() != godwarf.TagInheritance {
			continue
		}
		if through, further := c.derives(child.Type(), base, budget); through {
			offset, constant := child.Own(godwarf.AttrDataMemberLoc).Uint()
			derives, shifted = true, shifted || further || offset != 0 || !constant
		}
	}
	return derives, shifted
}
