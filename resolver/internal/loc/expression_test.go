package loc

import (
	godwarf "debug/dwarf"
	"encoding/binary"
	"strings"
	"testing"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/elffile"
	"probescript/test/fixture"
)

// optimized has variables in pieces, at their entry values, computed, converted, and behind implicit pointers.
const optimized = `struct pair { int a; long b; };
void (*volatile use)(long);
static inline void both(const struct pair *p) { use(p->a); use(p->b); }
long f(int n, double x, unsigned char c)
{
	struct pair p = {n * 3, n / 7};
	int sign = n < 0 ? -n : c, whole = x;
	both(&p);
	return 0;
}
int main(void) {}
`

// anywhere is a Frame that knows everything.
type anywhere struct{ cpu *arch.CPU }

func (a anywhere) CPU() *arch.CPU                       { return a.cpu }
func (anywhere) Address(at addr.Link) plan.Expr         { return plan.Const(at) }
func (a anywhere) CFA() (plan.Expr, error)              { return plan.Reg(a.cpu.SP), nil }
func (a anywhere) Base() (plan.Expr, error)             { return a.CFA() }
func (anywhere) AtEntry(e plan.Expr) (plan.Expr, error) { return e, nil }
func (a anywhere) Locate(dwarf.DIE) Location            { return Register(a.cpu, 0) }

func FuzzEvaluate(f *testing.F) {
	file, err := elffile.Open(fixture.C(f, "gcc -g -O2", optimized))
	if err != nil {
		f.Fatal(err)
	}
	defer file.Close()
	data, err := dwarf.New(file, dwarf.Companions{})
	if err != nil {
		f.Fatal(err)
	}
	defer data.Close()
	var seed func(dwarf.DIE)
	seed = func(d dwarf.DIE) {
		for _, l := range d.Locations(godwarf.AttrLocation) {
			f.Add(append([]byte{}, l.Expr...))
		}
		for child := range d.Children() {
			seed(child)
		}
	}
	unit := data.Units()[0]
	seed(unit.Root())
	f.Add([]byte{opSkip, 0xfd, 0xff})                          // a jump to itself
	f.Add([]byte{opBreg0, 0, opDup, 0x1e, opSkip, 0xfb, 0xff}) // a product that doubles its size for ever
	f.Fuzz(func(t *testing.T, expr []byte) {
		for _, c := range []*arch.CPU{arch.AMD64, arch.ARM} {
			whole := Evaluate(expr, unit, anywhere{c})
			for _, l := range []Location{whole, whole.Part(8, 64)} {
				if l.Describe(c, 0) == "" {
					t.Errorf("%x has neither a location nor a reason", expr)
				}
				if word, err := l.Word(32, true); (word == nil) == (err == nil) {
					t.Errorf("%x gives %v and %v", expr, word, err)
				}
			}
		}
	})
}

// counting is a Frame that counts the questions about its base and its CFA.
type counting struct {
	anywhere
	asked *int
}

func (c counting) CFA() (plan.Expr, error) {
	*c.asked++
	return c.anywhere.CFA()
}

func (c counting) Base() (plan.Expr, error) { return c.CFA() }

// The base and the CFA are expressions too, which may loop and ask for each other. So the costs must not multiply.
func TestLoopsInsideLoopsEndSoon(t *testing.T) {
	const opLit1, opMinus = opLit0 + 1, 0x1c
	repeated := func(body ...byte) []byte {
		body = append(body, opDrop, opLit1, opMinus, opDup, opBra)
		return binary.LittleEndian.AppendUint16(append([]byte{opConst1u, 200}, body...), uint16(-len(body)-2))
	}
	frame := counting{anywhere{arch.AMD64}, new(0)}
	for _, expr := range [][]byte{repeated(opFbreg, 0), repeated(opCallFrameCFA)} {
		*frame.asked = 0
		if l := Evaluate(expr, nil, frame); l.Gone() != nil || *frame.asked != 1 {
			t.Errorf("%x asks its frame %d times, and gives %v", expr, *frame.asked, l.Gone())
		}
	}
	nested := []byte{opLit1}
	for range 8 {
		nested = repeated(append([]byte{opEntryValue, byte(len(nested))}, nested...)...)
	}
	if why := Evaluate(nested, nil, frame).Gone(); why == nil || !strings.Contains(why.Error(), "steps") {
		t.Errorf("loops around entry values give %v", why)
	}
}
