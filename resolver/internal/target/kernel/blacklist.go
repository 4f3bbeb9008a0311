package kernel

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"slices"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/elffile"
)

// region is code in which the kernel takes no kprobe.
type region struct {
	addr.Range
	what string
}

// Refusal implements disasm.Patcher.
func (k *File) Refusal(in disasm.Inst) string {
	switch p := k.patches().at[in.At]; {
	case p.refusal != "":
		return p.refusal
	case in.Flow == disasm.Stop:
		return "it traps"
	case disasm.IsEndbr(in):
		return "it is an endbr, from which the kernel would move the probe"
	}
	return ""
}

// Forbidden says why no kprobe can go anywhere in the function that has these ranges, or returns "". It does not cover
// the code for which IsFreed holds.
func (k *File) Forbidden(at addr.Link, function []addr.Range) string {
	for _, r := range k.forbidden() {
		if r.Contains(at) {
			return fmt.Sprintf("it is %s, where the kernel allows no kprobe", r.what)
		}
	}
	// The table of arm64 may be filled in only at boot.
	traced := k.span("__mcount_loc", "mcount_loc")
	if k.CPU == arch.AMD64 && traced.High > traced.Low && !k.IsFreed(at) && !slices.ContainsFunc(function, k.isTraced) {
		return "it is built without ftrace's hook (notrace), and the kernel allows no kprobe in such a function"
	}
	return ""
}

// isTraced reports whether a range begins with the call of __fentry__, or the nop that stands for it.
func (k *File) isTraced(r addr.Range) bool {
	in, ok := k.plain.Decode(r.Low)
	if ok && disasm.IsEndbr(in) {
		in, ok = k.plain.Decode(in.End())
	}
	return ok && len(in.Bytes) == 5 && k.Patch(in).Nop
}

// IsFreed reports whether an address lies in code that is there only during initialization, or never.
func (k *File) IsFreed(at addr.Link) bool {
	s := k.SectionAt(at)
	return s != nil && (isInit(s.Name) || k.Module == "" && s.Name == ".exit.text")
}

func (k *File) isCode(at addr.Link) bool {
	s := k.SectionAt(at)
	return s != nil && s.Flags&elf.SHF_EXECINSTR != 0
}

// readForbidden follows populate_kprobe_blacklist in the kernel's kprobes.c, and each CPU's addition to it.
func (k *File) readForbidden() (regions []region) {
	kinds := []struct{ name, what string }{
		{"noinstr", "noinstr code"}, {"entry", "code that enters the kernel"}, {"irqentry", "code that takes interrupts"},
		{"kprobes", "code that kprobes run"}, {"hyp", "the hypervisor's code"}, {"idmap", "code that runs without paging"},
	}
	for _, kind := range kinds {
		r := addr.Range{Low: k.mark("__" + kind.name + "_text_start"), High: k.mark("__" + kind.name + "_text_end")}
		if s := k.SectionHeader("." + kind.name + ".text"); s != nil {
			r = addr.Range{Low: s.Addr, High: s.Addr + addr.Link(s.Size)}
		}
		regions = append(regions, region{r, kind.what})
	}
	listed := map[addr.Link]bool{}
	table := k.span("_kprobe_blacklist", "kprobe_blacklist")
	for entries := k.Bytes(table.Low, int(table.High-table.Low)); len(entries) >= 8; entries = entries[8:] {
		listed[addr.Link(binary.LittleEndian.Uint64(entries))] = true
	}
	pointers, _ := k.Pointers() // damage leaves the refusal to the kernel
	for _, p := range pointers {
		if table.Contains(p.Slot) {
			listed[p.Target] = true
		}
	}
	for _, s := range k.symbols() {
		if listed[s.Addr] && s.Kind == elffile.Func {
			regions = append(regions, region{addr.Range{Low: s.Addr, High: s.Addr + addr.Link(s.Size)}, "on the kprobe blacklist"})
		}
	}
	return regions
}
