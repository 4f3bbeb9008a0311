package image

import (
	godwarf "debug/dwarf"
	"regexp"
	"slices"
	"strings"

	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/producer"
)

// IsGo reports whether the Go compiler made the function.
func (fn *Func) IsGo() bool {
	if unit := fn.Unit(); unit != nil {
		return unit.Language == dwarf.LangGo
	}
	return fn.Image.isGoCode(fn.Entry)
}

// Compiler returns the compiler that made the function.
func (fn *Func) Compiler() producer.Compiler {
	if unit := fn.Unit(); unit != nil {
		return producer.Of(unit.Producer)
	}
	return producer.Compiler{}
}

// ByGCC reports whether any release of gcc made the function.
func (fn *Func) ByGCC() bool {
	unit := fn.Unit()
	return unit != nil && (isGCC(unit) || unit.Missing != nil && fn.hasViews())
}

func (fn *Func) hasViews() bool {
	return slices.ContainsFunc(fn.Rows(), func(row dwarf.Row) bool { return row.View > 1 })
}

// hasMarkers looks for a row without is_stmt that follows another row at the same address, which is how gcc puts a
// statement marker before an instruction. Without optimization gcc also clears is_stmt, but only to change the
// discriminator.
func (fn *Func) hasMarkers() bool {
	rows := fn.Rows()
	for i := 1; i < len(rows) && fn.ByGCC(); i++ {
		if !rows[i].IsStmt && rows[i-1].Address == rows[i].Address && (rows[i].Discriminator == 0 || optimizing.MatchString(fn.Unit().Producer)) {
			return true
		}
	}
	return false
}

// optimizing matches the flags that gcc records, if the last level among them is not 0.
var optimizing = regexp.MustCompile(` -O([1-9sgz]|fast)?( ([^- ]|-[^O])\S*)*$`)

func (fn *Func) isOptimized() bool {
	if fn.ByGCC() {
		return fn.HasMarkers() || optimizing.MatchString(fn.Unit().Producer)
	}
	if fn.IsGo() || fn.DIE.Attr(godwarf.AttrCallAllCalls).Flag() || fn.DIE.Attr(dwarf.AttrGNUAllCallSites).Flag() {
		return true
	}
	// rustc and DWARF 3 have no such flag. Without optimization every parameter has one location, in memory.
	inMemory := func(l dwarf.Location) bool {
		const opBreg0, opFbreg, opStackValue = 0x70, 0x91, 0x9f
		return l.Kind == dwarf.Single && len(l.Expr) > 1 && l.Expr[0] >= opBreg0 && l.Expr[0] <= opFbreg && l.Expr[len(l.Expr)-1] != opStackValue
	}
	params := 0
	for child := range fn.DIE.Children() {
		if child.Tag() == godwarf.TagFormalParameter {
			if where := child.Locations(godwarf.AttrLocation); len(where) > 0 && inMemory(where[0]) {
				params++
			} else if len(where) > 0 {
				return true
			}
		}
	}
	return params == 0 && fn.DIE.Valid() && fn.DIE.Unit().Language == dwarf.LangRust
}

// IsRearranged reports whether the compiler may have moved, merged or dropped the code of the function's statements. It
// differs from IsOptimized only for Go built with -N -l, which keeps values in registers but leaves statements alone.
// With -N alone, Go still inlines.
func (fn *Func) IsRearranged() bool {
	if unit := fn.Unit(); fn.IsGo() && unit != nil {
		flags := strings.Fields(unit.Producer)
		return !slices.Contains(flags, "-N") || !slices.Contains(flags, "-l")
	}
	return fn.IsOptimized()
}

// ByLinkTimeGCC reports whether gcc made the function with -flto.
func (fn *Func) ByLinkTimeGCC() bool {
	unit := fn.Unit()
	return unit != nil && strings.HasPrefix(unit.Producer, "GNU GIMPLE")
}

func isGCC(unit *dwarf.Unit) bool {
	return unit.Language != dwarf.LangAssembly && producer.Of(unit.Producer).Family == producer.GCC
}
