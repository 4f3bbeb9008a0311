package capture_test

import (
	"strings"
	"testing"

	"probescript/internal/arch"
	ct "probescript/resolver/internal/capture/capturetest"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/types"
)

func TestStringsWithoutAnAddress(t *testing.T) {
	removed := loc.Location{Pieces: []loc.Piece{{Bits: 64, Pointee: func() loc.Location { return loc.Constant([]byte("hello\x00")) }}}}
	ct.Run(t, []ct.Case{
		{Name: "in a register", Type: types.ArrayOf(ct.Char, 4), Loc: loc.Register(arch.AMD64, di), Regs: map[arch.Reg]uint64{di: 'h' | 'i'<<8}, Want: `"hi"`},
		{Name: "implicit pointer", Type: ct.Ptr(ct.Char), Loc: removed, Want: `"hello"`},
	})
}

func TestListLimits(t *testing.T) {
	const n = ct.MaxItems + 1
	text, pointers := ct.Ptr(ct.Char), strings.Repeat(ct.Words(ct.Heap), n)
	ct.Run(t, []ct.Case{
		{Name: "flat elements", Type: types.ArrayOf(ct.Long, n), Want: "{" + strings.Repeat("0, ", ct.MaxItems) + "...}"},
		{Name: "elements with pointers", Type: types.ArrayOf(text, n), Object: pointers, Heap: "a", Want: "{" + strings.Repeat(`"a", `, ct.MaxItems) + "...}"},
		{Name: "inner list", Type: types.ArrayOf(types.ArrayOf(text, n), 1), Object: pointers, Heap: "a", Want: "{{" + strings.Repeat(`"a", `, 8) + "...}}"},
	})
}
