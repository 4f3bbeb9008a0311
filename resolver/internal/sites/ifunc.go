package sites

import (
	"slices"

	"probescript/internal/addr"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/target/image"
)

// maxResolverDepth bounds how many calls deep a resolver's helpers are searched. An implementation that only a deeper
// helper names is not probed.
const maxResolverDepth = 2

// maxResolverTable bounds the bytes that are read of one table of implementations. Later entries are not probed.
const maxResolverTable = 4096

// ifuncTargets returns the entries of the functions that an IFUNC resolver may choose.
//
// Heuristic: IFUNC targets. The symbol of an STT_GNU_IFUNC function is its resolver, and nothing lists the
// implementations. We take every function whose address the resolver or its callees use, directly or through a table.
// Each anchor is guarded by the GOT slot that holds the choice, so a direct call of an implementation that was not
// chosen is not an event. That works whether or not the process has run the resolver yet.
func (f *Finder) ifuncTargets(resolver Copy) []Anchor {
	slot := f.Image.ChoiceSlot(resolver.Fn.Entry)
	var anchors []Anchor
	for _, fn := range f.addressesTaken(resolver.Fn, maxResolverDepth) {
		if fn.Entry == resolver.Fn.Entry || slices.ContainsFunc(anchors, func(a Anchor) bool { return a.At == fn.Entry }) {
			continue
		}
		a := Entry(fn, resolver.Name)
		a.ChosenIn, a.Why = slot, "the entry of "+fn.Name(fn.DIE)+", which the IFUNC "+resolver.Name+" may choose"
		if slot == 0 {
			a.ChosenBy = resolver.Fn
		}
		anchors = append(anchors, a)
	}
	if len(anchors) == 0 {
		f.addUnseen(resolver.Name, Line{},
			Caveatf(noTrace, "%s is an IFUNC, and the functions that it chooses from were not found; probe them by their own names", resolver.Name))
	}
	for i := range anchors {
		if slot == 0 && len(anchors) > 1 {
			anchors[i].AddCaveat(Caveatf(sharedCode, "%s is an IFUNC whose choice %s does not keep, so in a process that forked or chose before the probe, "+
				"a direct call of any of its %d implementations is an event too", resolver.Name, f.Image.Name, len(anchors)))
		}
		if other, ok := f.otherIFunc(anchors[i].Fn, resolver.Fn); ok {
			anchors[i].AddCaveat(Caveatf(sharedCode, "the IFUNC %s may choose the same code as %s", other, resolver.Name))
		}
	}
	return anchors
}

// otherIFunc names an IFUNC with a different resolver that may choose the same implementation, as memmove and memcpy
// do.
func (f *Finder) otherIFunc(implementation, resolver *image.Func) (string, bool) {
	if f.ifuncsByTarget == nil {
		f.ifuncsByTarget = map[addr.Link][]elffile.Symbol{}
		for _, s := range f.Image.Symbols() {
			if s.Kind != elffile.IFunc {
				continue
			}
			for _, fn := range f.addressesTaken(f.Image.FuncAtSymbol(s), maxResolverDepth) {
				f.ifuncsByTarget[fn.Entry] = append(f.ifuncsByTarget[fn.Entry], s)
			}
		}
	}
	for _, s := range f.ifuncsByTarget[implementation.Entry] {
		if s.Addr != resolver.Entry {
			return s.Name, true
		}
	}
	return "", false
}

// addressesTaken returns the functions whose addresses fn or its callees take, directly or from a table.
func (f *Finder) addressesTaken(fn *image.Func, depth int) []*image.Func {
	g, err := fn.Graph()
	if err != nil {
		return nil
	}
	img := f.Image
	var taken []*image.Func
	add := func(at addr.Link) bool {
		at = img.Untagged(at)
		if !img.Executable(at) {
			return false
		}
		target := img.FuncAt(at)
		if target == nil || target.Entry != at {
			return false
		}
		taken = append(taken, target)
		return true
	}
	for _, at := range g.Mentioned() {
		if add(at) {
			continue
		}
		// A table may hold more than pointers, such as the features that each function needs.
		table, inside := img.DataAt(at)
		if !inside {
			add(img.Text.Pointer(at))
			continue
		}
		for entry := table.Low; entry < min(table.High, table.Low+maxResolverTable); entry += addr.Link(img.CPU.WordSize) {
			add(img.Text.Pointer(entry))
		}
	}
	for _, in := range g.Insts {
		if (in.Flow == disasm.Call || in.Flow == disasm.Jump) && in.Target != 0 && !fn.Contains(in.Target) && depth > 0 {
			if callee := img.FuncAt(in.Target); callee != nil {
				taken = append(taken, f.addressesTaken(callee, depth-1)...)
			}
		}
	}
	return taken
}
