// Package capturetest runs table tests of expressions on a made-up type and made-up memory, with no compiler and no probe.
//
// A [Case] goes the whole way: it evaluates the expression, builds the captures, runs them in the reference interpreter,
// and prints the decoded value as print(e) does.
package capturetest

import (
	"cmp"
	"encoding/binary"
	"strings"
	"sync"
	"testing"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/internal/render"
	"probescript/resolver/internal/capture"
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/lang/golang"
	"probescript/resolver/internal/loc"
	"probescript/resolver/internal/query/syntax"
	"probescript/resolver/internal/types"
)

// The made-up process has two pages of memory, which hold zeros except for what a case puts there.
const (
	Object   = 0x10000
	Heap     = 0x20000
	PageSize = 4096
)

// MaxItems is the max_items of every case.
const MaxItems = 16

// Case is one row of a table.
type Case struct {
	Name string
	// Type is that of the variable x. Its location is Loc, or else the address Object.
	Type *types.Type
	Loc  loc.Location
	// Object and Heap are the bytes at those addresses.
	Object, Heap string
	// HeapAt, if it is set, gives the heap at each read, counted from 0, as another thread would change it.
	HeapAt func(read int) string
	// Regs are the registers, and Vars the variables other than x.
	Regs map[arch.Reg]uint64
	Vars map[string]lang.Operand
	// Descriptors are the types that an interface may hold, by the address of their descriptors.
	Descriptors map[addr.Link]*types.Type
	// Vtables are those of C++ and Rust.
	Vtables capture.Vtables
	// Expr is the expression, or "" for x itself.
	Expr string
	// Want is the value as print(e) shows it, or "error: " and a part of the message.
	Want string
}

// Run runs each case as a subtest.
func Run(t *testing.T, cases []Case) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			got, err := c.Value()
			if err != nil {
				got = "error: " + err.Error()
			}
			if part, wantsError := strings.CutPrefix(c.Want, "error: "); got != c.Want && (!wantsError || err == nil || !strings.Contains(got, part)) {
				t.Errorf("%s is %s; want %s", cmp.Or(c.Expr, "x"), got, c.Want)
			}
		})
	}
}

// Value returns the value of the expression, as print(e) shows it.
func (c Case) Value() (string, error) {
	item, err := syntax.Parse("v=" + cmp.Or(c.Expr, "x"))
	if err != nil {
		return "", err
	}
	p := &process{Case: c}
	x, err := capture.Evaluator{CPU: arch.AMD64, Scope: p, Dynamic: p}.Item(item)
	if err != nil {
		return "", err
	}
	b := capture.Builder{CPU: arch.AMD64, Limits: capture.Limits{MaxString: 64, MaxItems: MaxItems}, Vtables: c.Vtables, Dynamic: p}
	shape := b.Shape(x)
	data, _ := (&plan.Plan{Emit: true, Captures: b.Captures}).Run(p, nil, nil)
	return string(render.Text(nil, shape.Decode(plan.Record{Captures: len(b.Captures), Data: data}))), nil
}

// Words returns the bytes of some 64-bit words.
func Words(words ...uint64) string {
	var bytes []byte
	for _, w := range words {
		bytes = binary.LittleEndian.AppendUint64(bytes, w)
	}
	return string(bytes)
}

// process is the capture.Scope, the capture.DynamicTypes and the plan.Machine of a case.
type process struct {
	Case
	reads int
	sync.Mutex
}

func (p *process) Variable(name string) (lang.Operand, error) {
	switch x, ok := p.Vars[name]; {
	case ok:
		return x, nil
	case name != "x":
		return x, &capture.Unknown{Message: "no variable " + name}
	case p.Loc.Pieces != nil:
		return lang.Operand{Type: p.Case.Type, Loc: p.Loc}, nil
	}
	return lang.InMemory(p.Case.Type, plan.Const(Object)), nil
}

func (p *process) Special(name string) (lang.Operand, error) { return p.Variable("$" + name) }

func (p *process) Register(r arch.Reg) lang.Operand {
	return lang.Operand{Type: types.Raw(8), Loc: loc.Register(arch.AMD64, r)}
}

// Type finds a type among those of the variables.
func (p *process) Type(name string) (*types.Type, error) {
	x, err := p.Variable(name)
	return x.Type, err
}

func (p *process) Link(runtime plan.Expr) plan.Expr { return runtime }

func (p *process) TypeAt(at addr.Link) (string, *types.Type, bool) {
	t, ok := p.Descriptors[at]
	if !ok {
		return "", nil, false
	}
	return t.String(), t, t.Kind == types.Pointer
}

func (p *process) Module() golang.Module {
	named := map[string][]addr.Link{}
	for at, t := range p.Descriptors {
		named[t.String()] = append(named[t.String()], at)
	}
	return golang.Module{Known: true, TypeAt: p.TypeAt, Descriptors: func() map[string][]addr.Link { return named }}
}

func (p *process) Reg(r arch.Reg) (uint64, plan.Fault) { return p.Regs[r], plan.OK }

func (p *process) Read(at uint64, to []byte) (int, plan.Fault) {
	if p.HeapAt != nil {
		p.Heap = p.HeapAt(p.reads)
	}
	p.reads++
	for i := range to {
		address := at + uint64(i)
		page, mapped := map[uint64]string{Object: p.Object, Heap: p.Heap}[address/PageSize*PageSize]
		if !mapped {
			return i, plan.Unreadable
		}
		to[i] = 0
		if offset := address % PageSize; offset < uint64(len(page)) {
			to[i] = page[offset]
		}
	}
	return len(to), plan.OK
}

func (p *process) Stack([]byte) int { return 0 }

func (p *process) Now() uint64 { return 0 }
