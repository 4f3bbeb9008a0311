package scope

import (
	godwarf "debug/dwarf"
	"slices"

	"probescript/internal/arch"
	"probescript/resolver/internal/abi"
	"probescript/resolver/internal/format/producer"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/query/names"
)

// FollowsABI reports whether the function is for x86-64 or arm64, and no optimizer has changed its calling convention.
//
// Heuristic: changed conventions. gcc gives a function a new name, such as f.isra.0, when it changes its arguments.
// LLVM may change any function that is local to its file and keep the name, though it sometimes marks the function
// DW_CC_nocall. So a local function is trusted only if gcc made it.
func (f *Frame) FollowsABI() bool {
	return (f.img.CPU == arch.AMD64 || f.img.CPU == arch.ARM64) && f.passesAsSystemV() && f.convention() != ccNoCall && !names.HasOwnConvention(f.Fn.Symbol) &&
		(f.Fn.Compiler().Is(producer.GCC) || !f.img.IsLocal(f.Fn))
}

// The values of DW_AT_calling_convention: DWARF 5, section 7.15, and LLVM's.
const (
	ccNormal       = 0x01
	ccNoCall       = 0x03
	ccVectorcall   = 0xc0
	ccWin64        = 0xc1
	ccSystemV      = 0xc2
	ccPreserveMost = 0xc9
	ccPreserveAll  = 0xca
)

// convention returns the calling convention that the debug information states for the function.
func (f *Frame) convention() uint64 {
	if convention, stated := f.Fn.DIE.Attr(godwarf.AttrCalling).Uint(); stated {
		return convention
	}
	return ccNormal
}

func (f *Frame) errOwnConvention() error {
	return loc.Unsupported("%s has a calling convention of its own", f.Fn.Name(f.Fn.DIE))
}

func (f *Frame) compiler() abi.Compiler { return abi.CompilerOf(f.Fn.Compiler()) }

// isWin64 reports whether the function is known to have the attribute ms_abi.
//
// Heuristic: unrecorded ms_abi. clang states the convention in the debug information, but gcc does not. A function of
// gcc's reveals it only by saving %xmm15, which the System V convention does not preserve.
func (f *Frame) isWin64() bool {
	if !f.Fn.ByGCC() {
		return f.convention() == ccWin64
	}
	g, err := f.Fn.Graph()
	return err == nil && g.Saves(arch.AMD64.Go.FirstFloat+15)
}

// passesAsSystemV reports whether the stated convention differs from the psABI's at most in what the callee saves.
func (f *Frame) passesAsSystemV() bool {
	return slices.Contains([]uint64{ccNormal, ccNoCall, ccSystemV, ccPreserveMost, ccPreserveAll}, f.convention())
}
