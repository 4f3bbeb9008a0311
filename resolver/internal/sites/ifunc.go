package sites

import (
	"slices"

	"probescript/internal/addr"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/target/image"
)

// implementations returns the entries of the functions among which an IFUNC's resolver chooses. Each is guarded by
// the word in which the dynamic linker has put the choice, so that a direct call of one that was not chosen is no
// event. That holds in every process alike, whether it has started yet or not.
func (f *Finder) implementations(resolver Copy) []Anchor {
	slot := f.Image.ChoiceSlot(resolver.Fn.Entry)
	var places []Anchor
	for _, fn := range f.addressesTaken(resolver.Fn, 2) {
		if fn.Entry == resolver.Fn.Entry || slices.ContainsFunc(places, func(p Anchor) bool { return p.At == fn.Entry }) {
			continue
		}
		p := Entry(fn, resolver.Name)
		p.ChosenIn, p.Why = slot, "the entry of "+fn.Name(fn.DIE)+", which the IFUNC "+resolver.Name+" may choose"
		if slot == 0 {
			p.ChosenBy = resolver.Fn
		}
		places = append(places, p)
	}
	if len(places) == 0 {
		f.miss(resolver.Name, Line{},
			Caveatf(noTrace, "%s is an IFUNC, and the functions that it chooses from were not found; probe them by their own names", resolver.Name))
	}
	for i := range places {
		if slot == 0 && len(places) > 1 {
			places[i].AddCaveat(Caveatf(sharedCode, "%s is an IFUNC whose choice %s does not keep, so in a process that forked or chose before the probe, "+
				"a direct call of any of its %d implementations is an event too", resolver.Name, f.Image.Path, len(places)))
		}
		if other, ok := f.otherChooser(places[i].Fn, resolver.Fn); ok {
			places[i].AddCaveat(Caveatf(sharedCode, "the IFUNC %s may choose the same code as %s", other, resolver.Name))
		}
	}
	return places
}

// otherChooser names an IFUNC with another resolver that may choose an implementation too, as memmove's does memcpy's.
func (f *Finder) otherChooser(implementation, resolver *image.Func) (string, bool) {
	if f.choosers == nil {
		f.choosers = map[addr.Link][]elffile.Symbol{}
		for _, s := range f.Image.Symbols() {
			if s.Kind != elffile.IFunc {
				continue
			}
			for _, fn := range f.addressesTaken(f.Image.FuncAtSymbol(s), 2) {
				f.choosers[fn.Entry] = append(f.choosers[fn.Entry], s)
			}
		}
	}
	for _, s := range f.choosers[implementation.Entry] {
		if s.Addr != resolver.Entry {
			return s.Name, true
		}
	}
	return "", false
}

// addressesTaken returns the functions whose addresses fn takes, itself, from a table, or in the functions that it calls.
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
		const longestTable = 4096
		for entry := table.Low; entry < min(table.High, table.Low+longestTable); entry += addr.Link(img.CPU.WordSize) {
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
