package image

import (
	"debug/elf"
	"encoding/binary"
	"slices"
	"strings"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/resolver/internal/disasm"
	"probescript/resolver/internal/format/elffile"
)

// Transfer is a call or a jump in a function.
type Transfer struct {
	Fn *Func
	// Inst indexes the function's graph.
	Inst int
	disasm.Flow
}

// scan calls visit for each call and jump that can be decoded at any offset of the code. On x86, many of them are
// really parts of other instructions.
func (img *Image) scan(visit func(disasm.Inst)) {
	for _, segment := range img.Loads {
		if segment.Flags&elf.PF_X == 0 {
			continue
		}
		text := img.BytesFrom(segment.Addr)
		for i, b := range text {
			isCandidate := i%4 == 0
			if img.CPU.ReturnAddressSize > 0 {
				isCandidate = b == 0xe8 || b == 0xe9 || b == 0xeb || b == 0xff || b == 0x0f && i+1 < len(text) && text[i+1]&0xf0 == 0x80
			}
			if isCandidate {
				if in, ok := img.Text.Decode(segment.Addr + addr.Link(i)); ok && (in.Flow == disasm.Call || in.Flow == disasm.Jump || in.Flow == disasm.Branch) {
					visit(in)
				}
			}
		}
	}
}

// transferAt returns the transfer whose opcode lies at an address, if a function does have one there.
func (img *Image) transferAt(in disasm.Inst) (Transfer, bool) {
	fn := img.FuncAt(in.At)
	if fn == nil || img.inPLT(in.At) {
		return Transfer{}, false
	}
	g, err := fn.Graph()
	if err != nil {
		return Transfer{}, false
	}
	i, _ := g.Index(in.At + 1) // it may have prefixes
	return Transfer{fn, i - 1, in.Flow}, i > 0 && g.Insts[i-1].End() == in.End() && g.Insts[i-1].Flow == in.Flow
}

func (img *Image) inPLT(at addr.Link) bool {
	section := img.SectionAt(at)
	return section != nil && (strings.HasPrefix(section.Name, ".plt") || section.Name == ".iplt")
}

// isConstant reports whether nothing but the dynamic linker writes to an address.
func (img *Image) isConstant(at addr.Link) bool {
	section := img.SectionAt(at)
	return section != nil && (strings.HasPrefix(section.Name, ".got") || strings.HasPrefix(section.Name, ".data.rel.ro"))
}

// Import returns the relocation through which a call or a jump leaves the file, directly or through the PLT. The
// relocation of a pointer variable does not count, since it gives only the initial value.
func (img *Image) Import(in disasm.Inst) (elffile.Relocation, bool) {
	if in.Target == 0 {
		slot := img.Text.Mentions(in)
		r, ok := img.relocationAt(slot)
		if ok && (r.Kind == elffile.Relative || r.Kind == elffile.Absolute) && !img.isConstant(slot) {
			return elffile.Relocation{}, false
		}
		return r, ok
	}
	if !img.inPLT(in.Target) {
		return elffile.Relocation{}, false
	}
	const stubSize = 16
	stub := addr.Range{Low: in.Target, High: in.Target + stubSize}
	if img.CPU != arch.ARM64 { // some have 8 bytes; the jump comes first, or after an endbr
		first, _ := img.Text.Decode(in.Target)
		if stub.High = first.End(); disasm.IsEndbr(first) {
			stub.High++
		}
	}
	if g, err := img.Text.Graph(in.Target, []addr.Range{stub}); err == nil {
		for _, slot := range g.Mentioned() {
			if r, ok := img.relocationAt(slot); ok {
				return r, true
			}
		}
	}
	return elffile.Relocation{}, false
}

// Callers returns the calls and the jumps from other functions that go to an entry of this file, or through the
// dynamic linker to any of some symbols. The entry may be 0.
func (img *Image) Callers(entry addr.Link, symbols []string) []Transfer {
	if img.transfers == nil {
		img.transfers = map[destination][]disasm.Inst{}
		img.scan(func(in disasm.Inst) {
			to := destination{at: in.Target}
			if in.Target == 0 || img.Executable(in.Target) {
				if r, ok := img.Import(in); ok && r.Kind == elffile.Relative {
					to.at = addr.Link(r.Addend)
				} else if ok && (r.Kind == elffile.JumpSlot || r.Kind == elffile.GlobDat) {
					to = destination{symbol: r.Symbol}
				}
				img.transfers[to] = append(img.transfers[to], in)
			}
		})
	}
	var candidates []disasm.Inst
	if entry != 0 {
		candidates = slices.Clone(img.transfers[destination{at: entry}])
	}
	for _, symbol := range symbols {
		candidates = append(candidates, img.transfers[destination{symbol: symbol}]...)
	}
	return img.confirmed(candidates, entry)
}

// destination is where a transfer goes. It is zero for one through a pointer.
type destination struct {
	at     addr.Link
	symbol string
}

func (img *Image) confirmed(candidates []disasm.Inst, entry addr.Link) []Transfer {
	var found []Transfer
	seen := map[Transfer]bool{}
	for _, in := range candidates {
		if t, ok := img.transferAt(in); ok && (in.Flow == disasm.Call || t.Fn.Entry != entry) && !seen[t] {
			seen[t], found = true, append(found, t)
		}
	}
	return found
}

// Indirect returns the calls and the tail calls through pointers. It is false if there may be more than limit.
func (img *Image) Indirect(limit int) ([]Transfer, bool) {
	const falsePerReal = 16
	img.Callers(0, nil)
	candidates := img.transfers[destination{}]
	if len(candidates) > falsePerReal*limit {
		return nil, false
	}
	if img.indirect == nil {
		img.indirect = new(slices.DeleteFunc(img.confirmed(candidates, 0), func(t Transfer) bool {
			g, _ := t.Fn.Graph() // the transfer came from it
			return t.Flow != disasm.Call && g.HasTable(t.Inst)
		}))
	}
	if len(*img.indirect) > limit {
		return nil, false
	}
	return *img.indirect, true
}

// ExportsOf returns the names by which other files can call a function.
func (img *Image) ExportsOf(fn *Func) []string {
	var exported []string
	for i := img.after(fn.Entry) - 1; i >= 0 && img.Symbols()[i].Addr == fn.Entry; i-- {
		if s := img.Symbols()[i]; s.Dynamic {
			exported = append(exported, s.Name)
		}
	}
	return exported
}

// IsAddressTaken reports whether the file may hold or compute a pointer to a function, other than to call it.
func (img *Image) IsAddressTaken(fn *Func) bool {
	if img.CPU != arch.AMD64 {
		return true
	}
	if img.taken == nil {
		img.taken = img.findTaken()
	}
	return img.taken[destination{at: fn.Entry}] ||
		slices.ContainsFunc(img.ExportsOf(fn), func(symbol string) bool { return img.taken[destination{symbol: symbol}] })
}

// findTaken returns the code and the symbols to which x86-64 relocations, words or lea instructions may point.
func (img *Image) findTaken() map[destination]bool {
	taken, text := map[destination]bool{}, addr.Range{Low: ^addr.Link(0)}
	for _, p := range recordingError(img, img.Pointers) {
		taken[destination{at: p.Target}] = true
	}
	for _, r := range img.Relocations() {
		if r.Kind != elffile.JumpSlot {
			taken[destination{symbol: r.Symbol}] = true
		}
	}
	for _, segment := range img.Loads {
		if segment.Flags&elf.PF_X != 0 {
			text = addr.Range{Low: min(text.Low, segment.Addr), High: max(text.High, segment.Addr+addr.Link(len(img.BytesFrom(segment.Addr))))}
		}
	}
	for _, segment := range img.Loads {
		data, isCode := img.BytesFrom(segment.Addr), segment.Flags&elf.PF_X != 0
		isAbsolute := img.Type == elf.ET_EXEC && (isCode || segment.Flags&elf.PF_W != 0 || segment.Offset != 0) // not the symbol tables
		for i := 0; (isCode || isAbsolute) && i+4 <= len(data); i++ {
			const lea = 0x8d
			word := binary.LittleEndian.Uint32(data[i:])
			if isAbsolute && text.Contains(addr.Link(word)) {
				taken[destination{at: addr.Link(word)}] = true
			}
			if at := segment.Addr + addr.Link(i+4) + addr.Link(int32(word)); isCode && i >= 2 && data[i-2] == lea && text.Contains(at) {
				taken[destination{at: at}] = true
			}
		}
	}
	return taken
}
