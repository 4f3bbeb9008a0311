package tls

import (
	"debug/elf"
	"encoding/binary"
	"path/filepath"
	"testing"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/target/debugfile"
	"probescript/resolver/internal/target/image"
	"probescript/test/fixture"
)

// Where the made-up process has each thing.
const (
	fileAt, libcAt                       = 0x1000_0000, 0x2000_0000
	threadAt, dtvAt, blockAt             = 0x3000_0000, 0x4000_0000, 0x5000_0000
	globalAt, listAt, codeAt, argumentAt = 0x6000_0000, 0x7000_0000, 0x8000_0000, 0x9000_0000
)

// process is a thread whose memory is some words, and the C library's file.
type process struct {
	plan.Machine
	libc  *image.Image
	words map[uint64]uint64
}

func (p process) Reg(r arch.Reg) (uint64, plan.Fault) {
	if r == arch.TPIDR {
		return threadAt, plan.OK
	}
	return 0, plan.Unsupported
}

func (p process) Read(at uint64, to []byte) (int, plan.Fault) {
	data := p.libc.Bytes(addr.Link(at-libcAt), len(to))
	if word, ok := p.words[at]; ok {
		data = binary.LittleEndian.AppendUint64(nil, word)
	}
	if len(data) < len(to) {
		return 0, plan.Unreadable
	}
	return copy(to, data), plan.OK
}

func open(t *testing.T, path string) *image.Image {
	t.Helper()
	img, err := image.Open(path, debugfile.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { img.Close() })
	return img
}

// TestARM64 fills in the slots of cross-compiled files as glibc's dynamic linker would, for the module number 3 of
// generation 7.
func TestARM64(t *testing.T) {
	fixture.Need(t, "aarch64-linux-gnu-gcc")
	dir := fixture.Dir(t, map[string]string{"t.c": "static __thread char v[32] __attribute__((aligned(ALIGN)));\nint main(int n) { return v[n]++; }\n"})
	fixture.Sh(t, dir, `
		cc() { aarch64-linux-gnu-gcc -DALIGN=8 -w t.c "$@"; }
		cc -o exec; cc -DALIGN=64 -o aligned
		cc -fPIC -shared -ftls-model=initial-exec -o initial
		cc -fPIC -shared -mtls-dialect=trad -o dynamic
		cc -fPIC -shared -mtls-dialect=desc -o descriptor`)
	libc := open(t, "/usr/aarch64-linux-gnu/lib/libc.so.6")
	finalize, _ := function(libc, "__cxa_finalize")
	global, _ := libc.Data("__nptl_rtld_global", 0)
	list := uint64((&descriptions{Module: Module{Image: libc}}).offset("rtld_global__dl_tls_dtv_slotinfo_list"))
	const offset, entry, returnArgument = 5, dtvAt + 3*16, 0xd65f03c0_f9400400
	type words = map[uint64]uint64
	for _, c := range []struct {
		name, file string
		slot       [2]uint64
		changed    words
		anchor     uint64
		want       uint64
		fault      plan.Fault
	}{
		{name: "local-exec", file: "exec", want: threadAt + 16},
		{name: "local-exec, aligned", file: "aligned", want: threadAt + 64},
		{name: "initial-exec", file: "initial", slot: [2]uint64{0x90}, want: threadAt + 0x90},
		{name: "not relocated yet", file: "initial", fault: plan.Null},
		{name: "dynamic", file: "dynamic", slot: [2]uint64{3}, want: blockAt},
		{name: "not allocated", file: "dynamic", slot: [2]uint64{3}, changed: words{entry: 1<<64 - 1}, fault: plan.Absent},
		{name: "an older module's block", file: "dynamic", slot: [2]uint64{3}, changed: words{dtvAt: 6}, fault: plan.Absent},
		{name: "another C library", file: "dynamic", slot: [2]uint64{3}, anchor: 16, fault: plan.Unsupported},
		{name: "static descriptor", file: "descriptor", slot: [2]uint64{codeAt, 0x90}, changed: words{codeAt + 4: returnArgument}, want: threadAt + 0x90},
		{name: "dynamic descriptor", file: "descriptor", slot: [2]uint64{codeAt, argumentAt}, want: blockAt},
		{name: "descriptor of a newer module", file: "descriptor", slot: [2]uint64{codeAt, argumentAt}, changed: words{argumentAt + 16: 8}, fault: plan.Absent},
	} {
		t.Run(c.name, func(t *testing.T) {
			img := open(t, filepath.Join(dir, c.file))
			img.CLibraries = func() []*image.Image { return []*image.Image{libc} }
			p := process{libc: libc, words: words{
				threadAt: dtvAt, dtvAt: 7, entry: blockAt,
				libcAt + uint64(global.Addr): globalAt, globalAt + list: listAt,
				listAt: 2, listAt + 8: listAt + 0x100, listAt + 0x100: 64, listAt + 0x100 + 16 + 16: 7, // the second entry of the second array
				codeAt: 0, codeAt + 4: 0, argumentAt: 3, argumentAt + 8: 0, argumentAt + 16: 7,
			}}
			for _, r := range img.Relocations() {
				if r.Kind == elffile.GlobDat && r.Symbol == "__cxa_finalize" {
					p.words[fileAt+uint64(r.Slot)] = libcAt + uint64(finalize) + c.anchor
				}
			}
			for _, s := range img.TLSSlots() {
				p.words[fileAt+uint64(s.Slot)], p.words[fileAt+uint64(s.Slot)+8] = c.slot[0], c.slot[1]
			}
			for at, word := range c.changed {
				p.words[at] = word
			}
			m := Module{img, func(at addr.Link) plan.Expr { return plan.Const(fileAt + at) }}
			e, err := m.Own(offset)
			if err != nil {
				t.Fatal(err)
			}
			if got, fault := plan.Eval(e, p, nil); fault != c.fault || fault == plan.OK && got != c.want+offset {
				t.Errorf("got %#x with the fault %d; want %#x with %d", got, fault, c.want+offset, c.fault)
			}
			segment, _ := img.Segment(elf.PT_TLS)
			if _, err := m.Own(segment.MemSize); err == nil {
				t.Error("no error for an offset past the block")
			}
		})
	}
}
