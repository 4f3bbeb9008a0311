package kernel

import (
	"encoding/binary"
	"slices"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/resolver/internal/disasm"
)

// The kernel rewrites its code as it boots and runs, and tables in the file say where. Their entries begin with the
// distance to the instruction, in 32 bits.

// patch is how one instruction differs from what the file holds.
type patch struct {
	// also is where control may go besides the next instruction, or 0.
	also addr.Link
	// falls says that control may go on to the next instruction, whatever this one is.
	falls bool
	// refusal says why no kprobe can go there.
	refusal string
}

type patches struct {
	at                  map[addr.Link]patch
	fentry, returnThunk addr.Link
}

// Patch implements disasm.Patcher.
func (k *File) Patch(in disasm.Inst) disasm.Inst {
	all := k.patches()
	switch p := all.at[in.At]; {
	case in.Flow == disasm.Call && in.Target != 0 && in.Target == all.fentry:
		in.Flow, in.Target, in.Nop = disasm.Next, 0, true
	case in.Flow == disasm.Jump && in.Target != 0 && in.Target == all.returnThunk:
		in.Flow, in.Target = disasm.Return, 0
	case p.also != 0 && p.also != in.End() && in.Flow != disasm.Return && in.Flow != disasm.Branch:
		in.Flow, in.Target, in.Nop, in.Patched = disasm.Branch, p.also, false, true
	case p.falls && in.Flow == disasm.Jump && in.Target != 0:
		in.Flow, in.Patched = disasm.Branch, true
	case p.falls && in.Flow == disasm.Stop:
		in.Flow, in.Patched = disasm.Next, true
	case p != patch{}:
		in.Nop, in.Patched = false, true
	}
	return in
}

func (k *File) readPatches() *patches {
	all := &patches{at: map[addr.Link]patch{}, fentry: k.mark("__fentry__"), returnThunk: k.mark("__x86_return_thunk")}
	k.readAlternatives(all.at)
	for _, entry := range k.table(".static_call_sites", "static_call_sites", 8) {
		all.at[k.follow(entry)] = patch{refusal: "it is a static call, which the kernel rewrites"}
	}
	for _, entry := range k.table("__ex_table", "__ex_table", 12, 8) {
		all.at[k.follow(entry)] = patch{also: k.follow(entry + 4), refusal: "it may fault, and the kernel recovers by its address"}
	}
	for _, entry := range k.table("__jump_table", "__jump_table", 16) {
		all.at[k.follow(entry)] = patch{also: k.follow(entry + 4), refusal: "it is a static branch, which the kernel rewrites"}
	}
	// struct bug_entry ends with its flags, unless padding follows them.
	bugs := k.table("__bug_table", "__bug_table", 12, 16, 8, 6)
	for _, entry := range bugs {
		const warning = 1
		flags := k.Bytes(entry+10, 1)
		if len(bugs) > 1 {
			flags = k.Bytes(entry+map[addr.Link]addr.Link{12: 10, 16: 14, 8: 4, 6: 4}[bugs[1]-bugs[0]], 1)
		}
		all.at[k.follow(entry)] = patch{falls: len(flags) == 1 && flags[0]&warning != 0, refusal: "it is the trap of a BUG or a WARN"}
	}
	return all
}

// readAlternatives reads struct alt_instr: the distances to the original and its replacement, the CPU feature, and
// the lengths of the two.
func (k *File) readAlternatives(at map[addr.Link]patch) {
	entries := k.table(".altinstructions", "", 12, 14, 13)
	lengths := addr.Link(10)
	if len(entries) > 1 && entries[1]-entries[0] == 14 || len(entries) == 1 && k.SectionHeader(".altinstructions").Size == 14 {
		lengths = 12
	}
	for _, entry := range entries {
		original, sizes := k.follow(entry), k.Bytes(entry+lengths, 2)
		if len(sizes) < 2 {
			continue
		}
		p := at[original]
		p.falls = true
		if in, ok := k.plain.Decode(k.follow(entry + 4)); ok && sizes[1] > 0 && in.Flow == disasm.Jump && k.SectionAt(in.Target) != nil {
			p.also = in.Target
		}
		at[original] = p
		step := addr.Link(1)
		if k.CPU == arch.ARM64 {
			step = 4
		}
		for inside := original + step; inside < original+addr.Link(sizes[0]); inside += step {
			p := at[inside]
			p.refusal = "it lies among instructions that the kernel replaces to suit the CPU"
			at[inside] = p
		}
	}
}

// span returns the addresses of a table: a section of a module, or what vmlinux has between __start_NAME and __stop_NAME.
func (k *File) span(section, name string) addr.Range {
	if s := k.SectionHeader(section); s != nil {
		return addr.Range{Low: s.Addr, High: s.Addr + addr.Link(len(k.Bytes(s.Addr, int(s.Size))))}
	}
	low := k.mark("__start_" + name)
	return addr.Range{Low: low, High: low + addr.Link(len(k.Bytes(low, int(k.mark("__stop_"+name)-low))))}
}

// table returns the addresses of a table's entries. Their size depends on the release and the configuration, so it
// is taken to be the first of sizes with which every entry leads to code.
func (k *File) table(section, name string, sizes ...addr.Link) []addr.Link {
	r := k.span(section, name)
	for _, size := range sizes {
		var entries []addr.Link
		for entry := r.Low; entry < r.High; entry += size {
			entries = append(entries, entry)
		}
		if len(sizes) == 1 || (r.High-r.Low)%size == 0 && !slices.ContainsFunc(entries, func(entry addr.Link) bool { return !k.isCode(k.follow(entry)) }) {
			return entries
		}
	}
	return nil
}

// follow returns the address that a 32-bit distance leads to.
func (k *File) follow(field addr.Link) addr.Link {
	if b := k.Bytes(field, 4); len(b) == 4 {
		return field + addr.Link(int32(binary.LittleEndian.Uint32(b)))
	}
	return 0
}
