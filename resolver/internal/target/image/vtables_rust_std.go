package image

import (
	"slices"
	"strings"

	"probescript/internal/addr"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/types"
)

// Heuristic: the standard library's vtables. It is shipped without the DWARF of its types, but makes the trait objects that matter
// most: an error from a string, and the payload of a panic. Their tables are found by the symbols of their methods, and their types
// are taken from the program's own units.

// standardVtable is what shows that a table is that of a type.
type standardVtable struct {
	trait string
	// name is that of the type, and holds that of the type which has its layout.
	name, holds string
	// witness, unless it is empty, is the name of another method that it must have.
	witness string
}

const (
	rustString  = "alloc::string::String"
	stringError = "::from::StringError"
	// errorMethods bounds the methods of dyn Error, with those of Debug and Display.
	errorMethods = 10
)

// standardVtableOf recognizes the function that is the first method in one of those tables.
func (img *Image) standardVtableOf(symbol string, at addr.Link) (standardVtable, bool) {
	if !strings.Contains(symbol, "StringError") && !strings.Contains(symbol, "3Any7type_id") && !strings.Contains(symbol, "Any$GT$7type_id") {
		return standardVtable{}, false
	}
	name := names.Source(symbol)
	if owner, isDebug := strings.CutSuffix(name, "::fmt"); isDebug && strings.Contains(symbol, "Debug") && strings.HasSuffix(owner, stringError) {
		return standardVtable{"core::error::Error", "alloc::boxed" + stringError, rustString, owner + "::description"}, true
	}
	if fn := img.FuncAt(at); fn != nil && fn.DIE.Valid() { // the older mangling leaves out the type
		name = fn.DIE.Name()
	}
	for _, t := range []string{rustString, "&str"} {
		if name == "type_id<"+t+">" || name == t+"::type_id" {
			return standardVtable{trait: "core::any::Any", name: t, holds: t}, true
		}
	}
	return standardVtable{}, false
}

// standardVtables searches the file's constants for those tables.
func (img *Image) standardVtables() (tables []types.Vtable) {
	firstMethods := map[addr.Link]standardVtable{}
	for _, s := range img.Symbols() {
		if known, ok := img.standardVtableOf(s.Name, s.Addr); ok {
			firstMethods[s.Addr] = known
		}
	}
	word := addr.Link(img.CPU.WordSize)
	for _, name := range []string{".data.rel.ro", ".rodata"} {
		section := img.SectionHeader(name)
		if section == nil || len(firstMethods) == 0 {
			continue
		}
		data, _ := section.Data() // a damaged section has no tables
		for at := (word - section.Addr%word) % word; at+(vtableHeader+1)*word <= addr.Link(len(data)); at += word {
			if data[at+2*word] != byte(word) { // the alignment
				continue
			}
			if known, ok := firstMethods[img.pointer(section.Addr+at+vtableHeader*word)]; ok {
				if v, ok := img.standardVtableAt(section.Addr+at, known); ok {
					tables = append(tables, v)
				}
			}
		}
	}
	return tables
}

func (img *Image) standardVtableAt(at addr.Link, known standardVtable) (types.Vtable, bool) {
	words := img.vtableWords(at, vtableHeader+errorMethods)
	isWitness := func(method addr.Link) bool {
		s, ok := img.SymbolAt(method)
		return ok && s.Addr == method && names.Source(s.Name) == known.witness
	}
	t, err := img.TypeNamed(known.holds, nil)
	if err != nil || t == nil || t.Size != int64(words[1]) || known.witness != "" && !slices.ContainsFunc(words[vtableHeader:], isWitness) {
		return types.Vtable{}, false
	}
	if known.name != known.holds {
		t = types.StructOf(known.name, t.Size, types.Member{Name: "__0", Type: t})
		t.Lang, t.Tag = types.Rust, known.name
	}
	return types.Vtable{
		Pointers: addr.Range{Low: at, High: at + 1}, Names: []string{known.name}, Traits: []string{known.trait},
		Size: t.Size, Type: func() *types.Type { return t },
	}, true
}
