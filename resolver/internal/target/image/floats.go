package image

import (
	godwarf "debug/dwarf"
	"slices"
	"strings"

	"probescript/internal/addr"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/producer"
	"probescript/resolver/internal/types"
)

// unitFloats is what the instructions of a unit show of the flags that it was compiled with.
type unitFloats struct{ vectors, extended, quadruple bool }

func (img *Image) floatsOf(unit *dwarf.Unit) unitFloats {
	shown, ok := img.floats[unit]
	if ok {
		return shown
	}
	for _, d := range unit.Functions(nil) {
		fn := img.FuncOf(d)
		if fn == nil || fn.DIE != d {
			continue
		}
		if g, err := fn.Graph(); err == nil {
			shown.vectors, shown.extended = shown.vectors || g.UsesVectors(), shown.extended || g.UsesExtended()
			shown.quadruple = shown.quadruple || slices.ContainsFunc(g.Insts, img.callsQuadruple)
		}
	}
	img.floats[unit] = shown
	return shown
}

// callsQuadruple reports whether an instruction calls one of libgcc's routines for binary128, such as __addtf3.
func (img *Image) callsQuadruple(in disasm.Inst) bool {
	if in.Flow != disasm.Call && in.Flow != disasm.Jump {
		return false
	}
	name := ""
	if imported, ok := img.Import(in); ok {
		name = imported.Symbol
	} else if symbol, ok := img.SymbolAt(in.Target); ok && symbol.Addr == in.Target {
		name = symbol.Name
	}
	return slices.Contains([]string{"__addtf3", "__subtf3", "__multf3", "__divtf3", "__trunctfdf2", "__extenddftf2"}, name)
}

// longDouble returns the format of a long double of 16 bytes on x86, which -mlong-double-128 changes. Where no flags
// are recorded, loads and stores by the x87 show the format. So do calls of binary128 arithmetic, in a unit that has no
// other type of that format.
func (img *Image) longDouble(unit *dwarf.Unit) types.LongDouble {
	const flag = "-mlong-double-128"
	switch by := producer.Of(unit.Producer); {
	case by.Lacks(flag):
		return types.X87
	case by.Has(flag) && !by.Has("-mlong-double-80"):
		return types.Binary128
	}
	switch shown := img.floatsOf(unit); {
	case hasBaseType(unit, "__float80", "_Float64x"):
	case shown.extended:
		return types.X87
	case shown.quadruple && !hasBaseType(unit, "__float128", "_Float128"):
		return types.Binary128
	case !shown.quadruple && img.onlyExtended():
		return types.X87
	}
	return types.UnknownLongDouble
}

// hasOnlyExtended reports whether some unit uses the x87's format, and none computes in binary128. Units that share a
// type must agree on its format, so this decides for a unit that only copies such values or has no code. It is false
// for a large program, which would take too long to decode.
func (img *Image) hasOnlyExtended() bool {
	const mostCode = 4 << 20
	found, size := false, addr.Link(0)
	for _, unit := range img.DWARF().Units() {
		if unit.Language == dwarf.LangGo || unit.Language == dwarf.LangRust || !hasBaseType(unit, "long double") {
			continue
		}
		for _, r := range unit.Root().Ranges() {
			size += r.High - r.Low
		}
		if size > mostCode {
			return false
		}
		shown := img.floatsOf(unit)
		if shown.quadruple && !shown.extended {
			return false
		}
		found = found || shown.extended
	}
	return found
}

func hasBaseType(unit *dwarf.Unit, names ...string) bool {
	for d := range unit.Root().Children() {
		if d.Tag() == godwarf.TagBaseType && slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(d.Name(), name) }) {
			return true
		}
	}
	return false
}

// HasVectorFloats reports whether the function's unit was compiled with floats in vector registers, as one with
// -mgeneral-regs-only is not.
func (fn *Func) HasVectorFloats() bool {
	unit := fn.Unit()
	return unit != nil && (fn.Compiler().Lacks("-mno-sse", "-mgeneral-regs-only") || fn.Image.floatsOf(unit).vectors)
}
