package disasm

import (
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/test/fixture"
)

const x86Start = 0x1000

// x86Text holds x86-64 code that is given in hex.
func x86Text(t *testing.T, code string) (*Text, int) {
	t.Helper()
	data, err := hex.DecodeString(strings.ReplaceAll(code, " ", ""))
	fixture.Must(t, err)
	return &Text{CPU: arch.AMD64, Bytes: func(at addr.Link, n int) []byte {
		if at < x86Start || int(at-x86Start) > len(data) {
			return nil
		}
		rest := data[at-x86Start:]
		return rest[:min(n, len(rest))]
	}}, len(data)
}

// The bytes are from GNU as 2.45.
func TestLengthsOfNewEncodings(t *testing.T) {
	for name, code := range map[string]string{
		"pushp %rbp":                "d5 08 55",
		"push2p %rbx,%rbp":          "62 f4 d4 18 ff f3",
		"pop2 %r16,%rbx":            "62 fc 64 18 8f c0",
		"mov %r16,%r31":             "d5 59 89 c7",
		"movabs $x,%r17":            "d5 18 b9 88 77 66 55 44 33 22 11",
		"mov $5,%r18d":              "d5 10 ba 05 00 00 00",
		"imul 8(%r16,%r17,4),%r19":  "d5 f8 af 5c 88 08",
		"add $x,%r16w":              "66 d5 10 81 c0 34 12",
		"call *%r16":                "d5 10 ff d0",
		"jmpabs":                    "d5 00 a1 88 77 66 55 44 33 22 11",
		"add %esi,%edi,%eax":        "62 f4 7c 18 01 f7",
		"add $x,8(%rdi),%rax":       "62 f4 fc 18 81 47 08 45 23 01 00",
		"add $x,%di,%ax":            "62 f4 7d 18 81 c7 34 12",
		"shl $3,%edi,%eax":          "62 f4 7c 18 c1 e7 03",
		"shld $3,%esi,%edi,%eax":    "62 f4 7c 18 24 f7 03",
		"{nf} imul $x,%edi,%eax":    "62 f4 7c 0c 69 c7 45 23 01 00",
		"{nf} neg %eax":             "62 f4 7c 0c f7 d8",
		"ctestne $x,%eax":           "62 f4 04 05 f7 c0 45 23 01 00",
		"ctestne $1,%al":            "62 f4 04 05 f6 c0 01",
		"rorx $3,%r16,%rax":         "62 fb ff 08 f0 c0 03",
		"vmovsd (%rax,%r16),%xmm0":  "62 f1 fb 08 10 04 00",
		"urdmsr $x,%rax":            "c4 e7 7b f8 c0 34 12 00 00",
		"vaddph %zmm1,%zmm2,%zmm3":  "62 f5 6c 48 58 d9",
		"extrq $1,$2,%xmm0":         "66 0f 78 c0 02 01",
		"vprotd $3,%xmm1,%xmm0":     "8f e8 78 c2 c1 03",
		"bextr $x,%edi,%eax of TBM": "8f ea 78 10 c7 45 23 01 00",
	} {
		text, size := x86Text(t, code+strings.Repeat("90", longestInst))
		in, ok := text.Decode(x86Start)
		if !ok || len(in.Bytes) != size-longestInst || text.Unprobeable(in) == "" {
			t.Errorf("%s: decoded % x, %v; a probe is refused with %q", name, in.Bytes, ok, text.Unprobeable(in))
		}
	}
}

func TestBytesThatAreNoInstruction(t *testing.T) {
	for _, code := range []string{"06", "d4 0a", "d5 00 74 00", "d5 80 84", "d5 00 0f 05", "d5 00 66 90", "c4 e0 78 01", "c4 e4 78 01", "62 f0 7c 08 01"} {
		text, _ := x86Text(t, code+strings.Repeat("c0", longestInst))
		if in, ok := text.Decode(x86Start); ok {
			t.Errorf("%s: decoded % x", code, in.Bytes)
		}
	}
}

// Package opcodes tries what is accepted on the kernels at hand. These are faults of other kernels too.
func TestX86Unprobeable(t *testing.T) {
	for name, code := range map[string]string{
		"vcmpltsd": "c5 fb c2 c1 01", "vfnmadd132sd": "c4 e2 e9 9d c1", "vrcp28ps": "62 f2 7d 48 ca c1", "vpxor": "c5 f9 ef c0",
		"vzeroupper": "c5 f8 77", "kmovw": "c5 f8 90 c9", "vpmaskmovd to memory": "c4 e2 71 8e 17", "vgatherdps": "c4 e2 69 92 04 8f",
		"vpdpbusd": "c4 e2 71 50 c2", "gf2p8mulb": "66 0f 38 cf 05 00 00 00 00", "vfmaddsd": "c4 e3 f9 6b c2 10",
		"andn of APX": "62 f2 44 08 f2 c0", "xchg %rax,%r8": "49 90", "xbegin": "c7 f8 00 00 00 00", "cpuid": "0f a2", "mfence": "0f ae f0",
		"popf": "9d", "mov to %ss": "8e d0", "lret": "cb", "the 10-byte nop": "66 2e 0f 1f 84 00 00 00 00 00",
		"REX before a prefix": "48 66 8b 05 00 00 00 00", "popcnt with 66 last": "f3 66 0f b8 05 00 00 00 00",
	} {
		text, _ := x86Text(t, code)
		if in, ok := text.Decode(x86Start); !ok || text.Unprobeable(in) == "" {
			t.Errorf("%s is accepted, or is not decoded", name)
		}
	}
}

// Whatever its map, the kernel reads a vector instruction's opcode as one of these if it has their byte.
func TestNoVectorOpcodeLooksLikeAJumpOrATrap(t *testing.T) {
	for key := range probeable() {
		text, _ := x86Text(t, hex.EncodeToString([]byte{key.opcode})+strings.Repeat("d0", longestInst))
		in, _ := text.Decode(x86Start)
		isLoop := key.opcode&^3 == 0xe0 // which is stepped like any other
		if key.encoding != legacy[0] && (in.Flow != Next && !isLoop || slices.Contains([]byte{0x0f, 0x90, 0x9a, 0x9d, 0xca, 0xcb, 0xea}, key.opcode)) {
			t.Errorf("%+v is accepted", key)
		}
	}
}

func TestWhatAPassedInstructionChanges(t *testing.T) {
	for _, c := range []struct{ name, code, lost, kept string }{
		{"vpxor %ymm1,%ymm1,%ymm1", "c5 f5 ef c9", "xmm1", "xmm0 cx"},
		{"vcomisd %xmm1,%xmm0", "c5 f9 2f c1", "", "xmm0 xmm1"},
		{"vzeroall", "c5 fc 77", "xmm0 xmm7", "ax"},
		{"vgatherdps %xmm2,(%rdi,%xmm1,4),%xmm0", "c4 e2 69 92 04 8f", "xmm0 xmm2", "xmm1 di"},
		{"vcvttsh2si %xmm0,%edx", "62 f5 7e 08 2c d0", "dx", "di sp"},
		{"pushp %rbp", "d5 08 55", "", "bp sp di"},
		{"push2p %rbx,%rbp", "62 f4 d4 18 ff f3", "", "bp sp bx"},
		{"add %esi,%edi,%eax", "62 f4 7c 18 01 f7", "ax", "si di"},
		{"setzune %al", "62 f4 7f 18 45 c0", "ax", "di"},
	} {
		text, _ := x86Text(t, c.code)
		run := text.Start(x86Start)
		if !run.StepOver() {
			t.Errorf("%s is not passed", c.name)
		}
		for _, name := range strings.Fields(c.lost + " " + c.kept) {
			row, _ := arch.AMD64.Named(name)
			if _, kept := run.Forward(plan.Reg(row.Reg)); kept != slices.Contains(strings.Fields(c.kept), name) {
				t.Errorf("%s: kept is %v for %s", c.name, kept, name)
			}
		}
	}
	for name, code := range map[string]string{"mov %r16,%rax": "d5 48 89 c0", "{nf} mul %rsi": "62 f4 fc 0c f7 e6", "pop2": "62 fc 64 18 8f c0"} {
		if text, _ := x86Text(t, code); text.Start(x86Start).StepOver() {
			t.Errorf("%s is passed", name)
		}
	}
}

func TestRedZone(t *testing.T) {
	const nop5, below, call = "0f1f440000", "897c24fc", "e800100000"
	for _, c := range []struct {
		name, before, at, after string
		risks                   bool
	}{
		{"a store below the stack pointer", below, nop5, "c3", true},
		{"a leaf with a frame pointer", "55 4889e5 897dfc", nop5, "5d c3", true},
		{"the same after __fentry__", call + "55 4889e5 897dfc", nop5, "5d c3", true},
		{"a jump to the next instruction", below, "e900000000", "c3", true},
		{"lea 0(%rsp),%rsp", below, "488d642400", "c3", true},
		{"another lea", below, "488d742400", "c3", false},
		{"a nop of 4 bytes", below, "0f1f4000", "c3", false},
		{"the entry", "", nop5, below + "c3", false},
		{"a leaf with no frame", "31c0", nop5, "c3", false},
		{"a caller", "55 4889e5 4883ec10 897dfc", nop5, call + "c9 c3", false},
	} {
		text, size := x86Text(t, c.before+c.at+c.after)
		_, offset := x86Text(t, c.before)
		g, err := text.Graph(x86Start, []addr.Range{{Low: x86Start, High: x86Start + addr.Link(size)}})
		fixture.Must(t, err)
		if i, _ := g.Index(x86Start + addr.Link(offset)); g.RisksRedZone(i) != c.risks {
			t.Errorf("%s: got %v", c.name, !c.risks)
		}
	}
}
