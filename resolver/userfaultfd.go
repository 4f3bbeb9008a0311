package resolver

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"runtime/debug"
	"slices"

	"probescript/internal/arch"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/target/locate"
)

// Libraries returns the paths of the libraries that the dynamic linker loads for a file in a setting of our own root:
// those that it is linked with, directly or indirectly, and those that LD_PRELOAD names.
func (f File) Libraries(s Setting) (paths []string) {
	inspectFile(f.Path, func(file *elffile.File) {
		locate.AnyLibrary(file, []locate.Setting{locate.Setting(s)}, func(library *elffile.File) bool {
			paths = append(paths, library.Path)
			return false
		})
	})
	return paths
}

// MayUseUserfaultfd reports whether the code or data of an ELF file shows signs of userfaultfd(2). It reads all of both.
func (f File) MayUseUserfaultfd() bool {
	found := false
	whole := inspectFile(f.Path, func(file *elffile.File) {
		found = slices.ContainsFunc(file.Loads, func(s elffile.Segment) bool {
			return mentionsUserfaultfd(file.BytesFrom(s.Addr), file.CPU, s.Flags&elf.PF_X != 0)
		})
	})
	return found || !whole
}

// inspectFile calls read if there is an ELF file at path. It reports false if the file was cut short meanwhile.
func inspectFile(path string, read func(*elffile.File)) (whole bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		cause := recover()
		if _, isFault := cause.(interface{ Addr() uintptr }); cause != nil && !isFault {
			panic(cause)
		}
	}()
	if file, err := elffile.Open(path); err == nil {
		defer file.Close()
		read(file)
	}
	return true
}

// uffdRequests are UFFDIO_API and UFFDIO_REGISTER, without which no region has a pager. They are the same for all our CPUs.
var uffdRequests = []uint32{0xc018aa3f, 0xc020aa00}

// uffdNames reveal a program that computes those numbers at run time. They occur in its error messages, or in the path
// of the device, of a Rust crate or of a Go package. The word userfaultfd alone is no evidence, since every table of
// system calls has it.
var uffdNames = []string{"UFFDIO_", "/userfaultfd"}

// mentionsUserfaultfd searches the contents of a segment.
func mentionsUserfaultfd(data []byte, c *arch.CPU, executable bool) bool {
	immediates := executable && (c == arch.AMD64 || c == arch.I386)
	return hasRequest(data, immediates) ||
		executable && slices.ContainsFunc(wideMoves[c], func(m wideMove) bool { return m.buildsRequest(data) }) ||
		slices.ContainsFunc(uffdNames, func(name string) bool { return bytes.Contains(data, []byte(name)) })
}

// hasRequest looks for a request as one word. It goes by the ioctl type, which is a rare byte.
func hasRequest(data []byte, unaligned bool) bool {
	const uffdio = 0xaa
	for at := 0; at+4 <= len(data); at++ {
		skip := bytes.IndexByte(data[at+1:len(data)-2], uffdio)
		if skip < 0 {
			break
		}
		at += skip
		if (unaligned || at%4 == 0) && slices.Contains(uffdRequests, binary.LittleEndian.Uint32(data[at:])) {
			return true
		}
	}
	return false
}

// wideMove describes the two instructions with which a CPU builds a 32-bit constant from its halves.
type wideMove struct {
	align int
	// mask leaves out the register, its width and the condition.
	mask uint32
	// low returns the instructions that may set the low half, and high the one that then sets the high half.
	low  func(half uint32) []uint32
	high func(half uint32) uint32
}

var wideMoves = map[*arch.CPU][]wideMove{
	arch.ARM64: {{ // movz, or movn for a request that is passed as an int; then movk
		4, 0x7fffffe0,
		func(h uint32) []uint32 { return []uint32{0x52800000 | h<<5, 0x12800000 | (h^0xffff)<<5} },
		func(h uint32) uint32 { return 0x72a00000 | h<<5 },
	}},
	arch.ARM: {{ // movw and movt
		4, 0x0fff0fff,
		func(h uint32) []uint32 { return []uint32{0x03000000 | armImm16(h)} },
		func(h uint32) uint32 { return 0x03400000 | armImm16(h) },
	}, {
		2, 0xf0ffffff,
		func(h uint32) []uint32 { return []uint32{0xf240 | thumbImm16(h)} },
		func(h uint32) uint32 { return 0xf2c0 | thumbImm16(h) },
	}},
}

func armImm16(h uint32) uint32 { return h>>12<<16 | h&0xfff }

func thumbImm16(h uint32) uint32 { return h>>12 | h>>11&1<<10 | h>>8&7<<28 | h&0xff<<16 }

// buildsRequest reports whether code sets the low half of a request, and soon afterwards the high half.
func (m wideMove) buildsRequest(code []byte) bool {
	const reach = 256 // bytes, since compilers schedule other instructions between the two
	at := func(i int) uint32 { return binary.LittleEndian.Uint32(code[i:]) & m.mask }
	for _, request := range uffdRequests {
		low, high := m.low(request&0xffff), m.high(request>>16)
		for i := 0; i+4 <= len(code); i += m.align {
			if at(i) != high {
				continue
			}
			for before := max(0, i-reach); before < i; before += m.align {
				if slices.Contains(low, at(before)) {
					return true
				}
			}
		}
	}
	return false
}
