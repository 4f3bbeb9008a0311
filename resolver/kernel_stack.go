package resolver

import (
	"slices"

	"probescript/internal/addr"
	"probescript/internal/value"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/format/kallsyms"
	"probescript/resolver/internal/query/names"
	"probescript/resolver/internal/target/image"
	"probescript/resolver/internal/unwind"
)

// kernelStacks returns the symbolizer for the stacks at a TARGET's sites, or nil if the TARGET is not in the kernel.
func (r *Resolver) kernelStacks(target string) *unwind.Kernel {
	if !inKernel(target) {
		return nil
	}
	return &unwind.Kernel{Name: r.kernelFrames, Lock: &r.mu, Target: targetOf(moduleName(target))}
}

// kernelFrames implements unwind.Kernel.Name.
func (r *Resolver) kernelFrames(ret addr.Runtime) ([]value.Frame, error) {
	k, err := r.running()
	if err != nil {
		return nil, err
	}
	table, err := k.symbols()
	if err != nil {
		return nil, err
	} else if table.Hidden {
		return nil, kallsyms.ErrHidden
	}
	if s, _ := table.At(ret); unwind.IsTrampoline(s.Name) { // no call comes before it
		return []value.Frame{{Func: s.Name}}, nil
	}
	s, ok := table.At(ret - 1)
	if !ok {
		return []value.Frame{{Address: addr.Link(ret)}}, nil
	}
	function, _ := names.SplitClone(s.Name)
	frames := []value.Frame{{Func: function}}
	if in := r.sourceOf(k, s.Module); in != nil {
		if described := unwind.Frames(in.image, addr.Link(ret-1-in.bias)); described[0].Func != "" {
			frames = described
		}
	}
	for i := range frames {
		frames[i].Address, frames[i].Target = addr.Link(ret), targetOf(s.Module)
	}
	return frames, nil
}

// source is the image of vmlinux or of a module, with the distance from its link addresses to its run-time addresses.
type source struct {
	image *image.Image
	bias  addr.Runtime
}

// sourceOf returns the source of a module, or of vmlinux for "". It is nil unless a file is known to be the one that is
// running.
func (r *Resolver) sourceOf(k *runningKernel, module string) *source {
	known, seen := k.sources[module]
	if seen || module != "" && !k.isLoaded(module) {
		return known
	}
	k.sources[module] = nil
	t, err := r.kernelTarget(targetOf(module), true)
	if err != nil || r.checkRunning(t.Image.Kernel) != nil {
		return nil
	}
	found := &source{image: t.Image} // a module is laid out where it runs
	if module == "" {
		const landmark = "_stext"
		now := k.table.Named("", landmark)
		symbols := t.Image.Symbols()
		i := slices.IndexFunc(symbols, func(s elffile.Symbol) bool { return s.Name == landmark })
		if i < 0 || len(now) != 1 {
			return nil
		}
		found.bias = now[0].Addr - addr.Runtime(symbols[i].Addr)
	}
	k.sources[module] = found
	return found
}
