package image

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"slices"
	"strings"

	"probescript/internal/addr"
	"probescript/internal/cpu"
	"probescript/resolver/internal/code"
	"probescript/resolver/internal/object"
)

// Transfer is a call or a jump in a function.
type Transfer struct {
	Fn *Func
	// Inst indexes the function's graph.
	Inst int
	code.Flow
}

// scan passes to visit each call and jump that the file's code would hold, were an instruction to begin there.
func (img *Image) scan(visit func(code.Inst)) {
	for _, segment := range img.Loads {
		if segment.Flags&elf.PF_X == 0 {
			continue
		}
		text := img.BytesFrom(segment.Addr)
		for i, b := range text {
			worth := i%4 == 0
			if img.CPU.ReturnAddressSize > 0 {
				worth = b == 0xe8 || b == 0xe9 || b == 0xeb || b == 0xff || b == 0x0f && i+1 < len(text) && text[i+1]&0xf0 == 0x80
			}
			if worth {
				if in, ok := img.Text.Decode(segment.Addr + addr.Link(i)); ok && (in.Flow == code.Call || in.Flow == code.Jump || in.Flow == code.Branch) {
					visit(in)
				}
			}
		}
	}
}

// transferAt returns the transfer whose opcode lies at an address, if a function does have one there.
func (img *Image) transferAt(in code.Inst) (Transfer, bool) {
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

// Import returns the relocation through which a call or a jump leaves, directly or by way of the PLT.
func (img *Image) Import(in code.Inst) (object.Relocation, bool) {
	if in.Target == 0 {
		return img.relocationAt(img.Text.Mentions(in))
	}
	if !img.inPLT(in.Target) {
		return object.Relocation{}, false
	}
	const stubSize = 16
	stub := addr.Range{Low: in.Target, High: in.Target + stubSize}
	if img.CPU != cpu.ARM64 { // some have 8 bytes; the jump comes first, or after an endbr
		first, _ := img.Text.Decode(in.Target)
		if stub.High = first.End(); code.IsLandingPad(first) {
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
	return object.Relocation{}, false
}

// Callers returns the calls and the jumps from other functions that go to an entry of this file, or through the
// dynamic linker to any of some symbols. The entry may be 0.
func (img *Image) Callers(entry addr.Link, symbols []string) []Transfer {
	if img.transfers == nil {
		img.transfers = map[destination][]code.Inst{}
		img.scan(func(in code.Inst) {
			to := destination{at: in.Target}
			if in.Target == 0 || img.Executable(in.Target) {
				if r, ok := img.Import(in); ok && r.Kind == object.Relative {
					to.at = addr.Link(r.Addend)
				} else if ok && (r.Kind == object.JumpSlot || r.Kind == object.GlobDat) {
					to = destination{symbol: r.Symbol}
				}
				img.transfers[to] = append(img.transfers[to], in)
			}
		})
	}
	var candidates []code.Inst
	if entry != 0 {
		candidates = slices.Clone(img.transfers[destination{at: entry}])
	}
	for _, symbol := range symbols {
		candidates = append(candidates, img.transfers[destination{symbol: symbol}]...)
	}
	return img.real(candidates, entry)
}

// destination is where a transfer goes. It is zero for one through a pointer.
type destination struct {
	at     addr.Link
	symbol string
}

func (img *Image) real(candidates []code.Inst, entry addr.Link) []Transfer {
	var found []Transfer
	for _, in := range candidates {
		if t, ok := img.transferAt(in); ok && (in.Flow == code.Call || t.Fn.Entry != entry) && !slices.Contains(found, t) {
			found = append(found, t)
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
	found := slices.DeleteFunc(img.real(candidates, 0), func(t Transfer) bool {
		g, _ := t.Fn.Graph() // the transfer came from it
		return t.Flow != code.Call && g.HasTable(t.Inst)
	})
	if len(found) > limit {
		return nil, false
	}
	return found, true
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
	exported := img.ExportsOf(fn)
	if img.CPU != cpu.AMD64 || slices.ContainsFunc(img.Relocations(), func(r object.Relocation) bool {
		return r.Kind == object.Relative && addr.Link(r.Addend) == fn.Entry || r.Kind != object.JumpSlot && slices.Contains(exported, r.Symbol)
	}) {
		return true
	}
	for _, segment := range img.Loads {
		data := img.BytesFrom(segment.Addr)
		if segment.Flags&(elf.PF_X|elf.PF_W) != 0 || segment.Offset != 0 { // not the symbol tables
			if img.Type == elf.ET_EXEC && bytes.Contains(data, binary.LittleEndian.AppendUint32(nil, uint32(fn.Entry))) {
				return true
			}
		}
		for i := 2; segment.Flags&elf.PF_X != 0 && i+4 <= len(data); i++ {
			const lea = 0x8d
			if data[i-2] == lea && segment.Addr+addr.Link(i+4)+addr.Link(int32(binary.LittleEndian.Uint32(data[i:]))) == fn.Entry {
				return true
			}
		}
	}
	return false
}
