package image

import (
	"strings"

	"probescript/internal/addr"
	"probescript/resolver/internal/dwarf"
	"probescript/resolver/internal/object"
)

// UsesGoStackABI reports whether a Go function takes its arguments on the stack, as assembly does.
func (fn *Func) UsesGoStackABI() bool {
	return fn.Image.CPU.Go.G == 0 || strings.HasSuffix(fn.Symbol, ".abi0")
}

func (img *Image) withGoFunctions(symbols []object.Symbol) []object.Symbol { return symbols }
func (img *Image) isGoCode(addr.Link) bool                                 { return false }
func (img *Image) goRows(*Func) []dwarf.Row                                { return nil }
func (img *Image) goFiles() []string                                       { return nil }
func (img *Image) goFuncsWith(string) []*Func                              { return nil }
