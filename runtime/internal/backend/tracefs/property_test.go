package tracefs

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"probescript/internal/arch"
	"probescript/internal/plan"
)

// The fixture maps an arena of six pages, of which the third and the last cannot be read. Then it calls each
// function with each triple of arguments.
const (
	arena, arenaSize   = 0x10000000, 6 * page
	functions, triples = 96, 40

	arenaSource = `
#ifdef __i386__
#define CALL __attribute__((regparm(3)))
#else
#define CALL
#endif
#define F(n) PROBED CALL void f##n(long a, long b, long c) {}
%s
static __typeof__(f0) *const all[] = {%s};
int main(int argc, char **argv) {
	FILE *in = fopen(argv[1], "r");
	char *arena = mmap((void *)0x10000000, 6 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	if (!fread(arena, 6 * 4096, 1, in)) return 1;
	mprotect(arena + 2 * 4096, 4096, PROT_NONE);
	munmap(arena + 5 * 4096, 4096);
	step();
	for (long long v[3]; fread(v, sizeof v, 1, in);)
		for (unsigned i = 0; i < sizeof all / sizeof *all; i++) all[i](v[0], v[1], v[2]);
}`
)

// truth is the fixture as it really is.
type truth struct {
	memory []byte
	regs   map[arch.Reg]uint64
	// strayed says that a read left the arena, for where the test does not know what lies.
	strayed bool
}

func (m *truth) Reg(r arch.Reg) (uint64, plan.Fault) { return m.regs[r], plan.OK }
func (m *truth) Stack([]byte) int                    { return 0 }
func (m *truth) Now() uint64                         { return 0 }

func (m *truth) Read(at uint64, p []byte) (int, plan.Fault) {
	for n := range p {
		i := at + uint64(n) - arena
		if i >= arenaSize || i/page == 2 || i/page == 5 {
			m.strayed = m.strayed || i >= arenaSize && at > 0x100000 && at < 1<<47
			return n, plan.Unreadable
		}
		p[n] = m.memory[i]
	}
	return len(p), plan.OK
}

// value spells what the interpreter captures.
func (m *truth) value(c plan.Capture) string {
	one := &plan.Plan{Emit: true, Captures: []plan.Capture{c}}
	record, _ := one.Run(m, nil, nil)
	return spell(one, record)[0]
}

type generator struct {
	*rand.Rand
	cpu  *arch.CPU
	regs []arch.Reg
}

// pointer is mostly into the arena, and often near the edge of a page.
func (g generator) pointer() uint64 {
	switch g.IntN(12) {
	case 0:
		return 0
	case 1:
		return uint64(-g.Int64N(100)) >> (64 - 8*g.cpu.WordSize)
	case 2, 3, 4:
		return arena + page*(1+g.Uint64N(5)) - 24 + g.Uint64N(32)
	}
	return arena + g.Uint64N(arenaSize)&^7
}

func (g generator) memory() []byte {
	var b []byte
	for len(b) < arenaSize {
		switch g.IntN(12) {
		case 0, 1:
			b = append(b, make([]byte, 8*g.IntN(3))...)
		case 2:
			for range 8 * g.IntN(4) {
				b = append(b, byte('a'+g.IntN(26)))
			}
		case 3:
			b = binary.LittleEndian.AppendUint64(b, g.pointer()|g.pointer()<<32)
		default:
			b = binary.LittleEndian.AppendUint64(b, g.pointer())
		}
	}
	return b[:arenaSize]
}

func (g generator) address(depth int) plan.Expr {
	var e plan.Expr = plan.Reg(g.regs[g.IntN(3)])
	switch choice := g.IntN(16); {
	case choice == 0:
		return plan.Const(g.pointer())
	case depth == 0:
	case choice == 1:
		e = plan.Select{If: g.word(0), Then: g.address(depth - 1), Else: g.address(depth - 1)}
	case choice == 2:
		e = plan.Binary{Op: plan.Xor, X: e, Y: plan.Const(64)}
	case choice < 10:
		e = plan.NonNull{X: plan.Load{Addr: g.address(depth - 1), Size: uint8(g.cpu.WordSize)}}
	}
	if e = plus(e, []int64{0, 0, 8, 16, -8, 3, 24, page}[g.IntN(8)]); g.cpu.WordSize == 4 {
		return plan.Extract{X: e, Bits: 32}
	}
	return e
}

func (g generator) word(depth int) plan.Expr {
	switch choice := g.IntN(8); {
	case depth > 0 && choice == 0:
		return plan.Binary{Op: plan.Op(g.IntN(int(plan.NumOps))), X: g.word(depth - 1), Y: g.word(depth - 1)}
	case depth > 0 && choice == 1:
		return plan.Try{X: g.word(depth - 1), Else: plan.Const(77)}
	}
	return plan.Load{Addr: g.address(depth), Size: 1 << g.IntN(4)}
}

func (g generator) capture() plan.Capture {
	switch g.IntN(10) {
	case 0, 1:
		return cString(g.address(2), 1+g.IntN(20))
	case 2:
		return plan.Capture{Kind: plan.Bytes, From: g.address(1), Len: plan.Const(g.IntN(17)), Max: 16}
	case 3:
		return plan.Capture{Kind: plan.Bytes, From: g.address(1), Len: plan.Extract{X: g.word(0), Bits: 5}, Max: 16}
	}
	return plan.Capture{From: g.word(g.IntN(4))}
}

func TestEveryValueIsTheInterpretersOrUnsupported(t *testing.T) {
	var bodies, names string
	for i := range functions {
		bodies, names = bodies+fmt.Sprintf("F(%d) ", i), names+fmt.Sprintf("f%d, ", i)
	}
	for compiler, g := range map[string]generator{
		"gcc":                        {rand.New(rand.NewPCG(1, 64)), arch.AMD64, arch.AMD64.Args[:3]},
		"i686-linux-gnu-gcc -static": {rand.New(rand.NewPCG(1, 32)), arch.I386, []arch.Reg{0, 2, 1}},
	} {
		t.Run(g.cpu.Name, func(t *testing.T) {
			agree(t, g, compile(t, compiler, fmt.Sprintf(arenaSource, bodies, names)))
		})
	}
}

func agree(t *testing.T, g generator, program string) {
	input := g.memory()
	for range 3 * triples {
		input = binary.LittleEndian.AppendUint64(input, g.pointer())
	}
	file := filepath.Join(t.TempDir(), "input")
	must(t, os.WriteFile(file, input, 0o600))
	var points []plan.Point
	for i := range functions {
		p := with(symbol(t, program, fmt.Sprint("f", i)))
		for range 1 + g.IntN(8) {
			p.Plan.Captures = append(p.Plan.Captures, g.capture())
		}
		points = append(points, p)
	}
	c := start(t, program, file)
	tr := open(t, false, c)
	tr.attach(points...)
	c.finish()

	hits, compared, unsupported := tr.Hits(), 0, 0
	if len(hits) != functions*triples {
		t.Fatalf("%d hits, want %d", len(hits), functions*triples)
	}
	for n, hit := range hits {
		m, p := &truth{memory: input, regs: map[arch.Reg]uint64{}}, points[n%functions].Plan
		for i, r := range g.regs {
			m.regs[r] = binary.LittleEndian.Uint64(input[arenaSize+24*(n/functions)+8*i:])
		}
		for i, got := range spell(p, hit.Data) {
			m.strayed = false
			if want := m.value(p.Captures[i]); got == faults[plan.Unsupported] {
				unsupported++
			} else if got == want {
				compared++
			} else if !m.strayed {
				t.Fatalf("hit %d, registers %x: got %s, want %s, for %#v", n, m.regs, got, want, p.Captures[i])
			}
		}
	}
	if t.Logf("%d agree, %d are unsupported", compared, unsupported); unsupported > compared/3 {
		t.Error("too many are unsupported")
	}
}
