package planner

import (
	"debug/elf"

	"probescript/internal/plan"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/target/image"
)

// makeProbeable moves a point to an instruction that can be probed, unless it is fixed, or refuses it. For a point in
// the kernel it also finds the symbol and offset by which a kprobe names it.
func makeProbeable(img *image.Image, point *plan.Point, fixed bool) error {
	if img.Kernel == nil {
		if segment, _ := img.LoadAt(point.Address); segment.Flags&elf.PF_W != 0 { // the kernel would ignore the uprobe without an error
			return refuse("no probe can be put at %v: its segment is writable, and the program may change the code there", point.Address)
		}
		if err := avoidUnprobeable(img, point, fixed); err != nil || !img.InRestartableSequence(point.Address) {
			return err
		}
		return refuse("no probe can be put at %v: it would break the restartable sequence there; probe before or after that", point.Address)
	}
	if fn := img.FuncAt(point.Address); fn != nil {
		if why := img.Kernel.Forbidden(point.Address, fn.Ranges); why != "" {
			return refuse("no probe can be put in %s: %s; probe its caller", fn.Name(fn.DIE), why)
		}
	}
	// The kernel takes the instruction after an endbr for the function's entry.
	first, _ := img.Text.Decode(point.Address)
	if err := avoidUnprobeable(img, point, fixed && !disasm.IsEndbr(first)); err != nil {
		return err
	}
	code, err := img.Kernel.Name(point.Address)
	if err != nil {
		return Refusal{err}
	}
	point.Source = code
	return nil
}
