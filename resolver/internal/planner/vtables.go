package planner

import (
	"debug/elf"
	"sync"

	"probescript/internal/plan"
	"probescript/resolver/internal/capture"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/scope"
	"probescript/resolver/internal/target/image"
)

// fileVtables is the vtables of the file that a probe is in.
type fileVtables struct {
	sync.Locker
	*image.Image
	// bias computes the distance of the file from its link addresses.
	bias func() plan.Expr
}

// vtables returns the vtables as a frame sees them. toProbe converts an expression for the frame into one for the probe.
func (b *builder) vtables(f *scope.Frame, toProbe func(plan.Expr) plan.Expr) capture.Vtables {
	if b.img.Kernel != nil {
		return nil
	}
	return fileVtables{b.Files, b.img, func() plan.Expr { return toProbe(f.Address(0)) }}
}

func (v fileVtables) Link(runtime plan.Expr) plan.Expr {
	v.Keep(dwarf.Types) // the type at that address is looked up at the hit
	if v.Type == elf.ET_EXEC {
		return runtime
	}
	return plan.Combine(plan.Sub, runtime, v.bias())
}
