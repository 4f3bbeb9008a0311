package sdt

import (
	"errors"
	"slices"
	"testing"

	"probescript/internal/arch"
	"probescript/internal/plan"
)

const table, got = 0x50000, 0x70000

func symbols(name string) (plan.Expr, error) {
	if at, ok := map[string]plan.Const{"table": table, "_GLOBAL_OFFSET_TABLE_": got}[name]; ok {
		return at, nil
	}
	return nil, errors.New("no such symbol")
}

// machine has the same registers on every CPU, by the kernel's names. The others hold 0.
type machine struct {
	plan.Machine
	*arch.CPU
}

func (m machine) Reg(r arch.Reg) (uint64, plan.Fault) {
	row, _ := m.Register(r)
	return map[string]uint64{
		"ax": 0x8281, "bx": got, "si": 3, "di": 0x9000, "sp": 0x8000, "bp": 0x8800, "r9": 0x1fe,
		"x0": 0x9000, "x1": 3, "x2": 0xffffffff, "r0": 0x9000, "r1": 3, "fp": 0x8800,
	}[row.Name], plan.OK
}

type kind int

const (
	value kind = iota
	address
	absent
)

var operands = []struct {
	cpu  *arch.CPU
	text string
	kind kind
	want int64
}{
	{arch.AMD64, "8@%rax", value, 0x8281},
	{arch.AMD64, "%rdi", value, 0x9000},
	{arch.AMD64, "-2@%ax", value, 0x8281 - 0x10000},
	{arch.AMD64, "-1@%al", value, -0x7f},
	{arch.AMD64, "1@%ah", value, 0x82},
	{arch.AMD64, "1@%eax", value, 0x81},
	{arch.AMD64, "1@%sil", value, 3},
	{arch.AMD64, "-1@%r9b", value, -2},
	{arch.AMD64, "-4@$-12", value, -12},
	{arch.AMD64, "8@$0x10", value, 16},
	{arch.AMD64, "8@$table+4", value, table + 4},
	{arch.AMD64, "-4@-20(%rbp)", address, 0x8800 - 20},
	{arch.AMD64, "8f@(%rsp)", address, 0x8000},
	{arch.AMD64, "4@8(%rdi,%rsi,4)", address, 0x9000 + 8 + 12},
	{arch.AMD64, "2@(%rdi,%rsi)", address, 0x9003},
	{arch.AMD64, "8@table(,%rsi,8)", address, table + 24},
	{arch.AMD64, "4@table(%rip)", address, table},
	{arch.AMD64, "4@16+table(%rip)", address, table + 16},
	{arch.AMD64, "4@table-4(%rip)", address, table - 4},
	{arch.AMD64, "4@16(%rip)", absent, 0},
	{arch.AMD64, "4@%fs:x@tpoff", absent, 0},
	{arch.AMD64, "4@other(%rip)", absent, 0},
	{arch.AMD64, "4@%x0", absent, 0},
	{arch.AMD64, "4@", absent, 0},
	{arch.I386, "-4@%esi", value, 3},
	{arch.I386, "4@-4(%esp)", address, 0x7ffc},
	{arch.I386, "4@table", address, table},
	{arch.I386, "2@table@GOTOFF+6(%ebx)", address, table + 6},
	{arch.I386, "2@table@GOTOFF(%ebx,%esi,2)", address, table + 6},
	{arch.I386, "4@%r9", absent, 0},
	{arch.ARM64, "8@x0", value, 0x9000},
	{arch.ARM64, "-4@w2", value, -1},
	{arch.ARM64, "8@xzr", value, 0},
	{arch.ARM64, "-4@-12", value, -12},
	{arch.ARM64, "8@[sp]", address, 0x8000},
	{arch.ARM64, "-4@[sp, 60]", address, 0x8000 + 60},
	{arch.ARM64, "-4@[x0, #-8]", address, 0x9000 - 8},
	{arch.ARM64, "8@[x0, x1]", address, 0x9003},
	{arch.ARM64, "8@[x0, x1, lsl 3]", address, 0x9000 + 24},
	{arch.ARM64, "4@[x0, w2, sxtw 2]", address, 0x9000 - 4},
	{arch.ARM64, "1@[x0, w2, uxtw]", address, 0x9000 + 0xffffffff},
	{arch.ARM64, "4@[x0, #:lo12:table+8]", address, table + 8},
	{arch.ARM64, "4@%eax", absent, 0},
	{arch.ARM, "-4@r1", value, 3},
	{arch.ARM, "-4@#-12", value, -12},
	{arch.ARM, "4@[fp, #-8]", address, 0x8800 - 8},
	{arch.ARM, "4@[r0, r1, lsl #2]", address, 0x9000 + 12},
	{arch.ARM, "4@[r0, -r1]", address, 0x9000 - 3},
	{arch.ARM, "4@[r0], #4", absent, 0},
}

func TestOperand(t *testing.T) {
	for _, test := range operands {
		typ, l := Operand(split(test.text)[0], test.cpu, symbols)
		if test.kind == absent {
			if _, l = Operand(test.text, test.cpu, symbols); l.Gone() == nil {
				t.Errorf("%s %s: it is read from %s", test.cpu.Name, test.text, l.Describe(test.cpu, 0))
			}
			continue
		}
		e, inMemory := l.Address()
		if !inMemory {
			e, _ = l.Word(8*int(typ.Size), typ.Signed)
		}
		if e == nil || inMemory != (test.kind == address) {
			t.Errorf("%s %s: it is %s", test.cpu.Name, test.text, l.Describe(test.cpu, 0))
		} else if n, fault := plan.Eval(e, machine{CPU: test.cpu}, nil); fault != plan.OK || int64(n) != test.want {
			t.Errorf("%s %s: got %#x, fault %d; want %#x", test.cpu.Name, test.text, n, fault, test.want)
		}
	}
}

func TestSplitKeepsBracketsWhole(t *testing.T) {
	if got := split(" -4@[sp, 12]  8@x0 4@(%rax, %rbx, 2)"); !slices.Equal(got, []string{"-4@[sp,12]", "8@x0", "4@(%rax,%rbx,2)"}) {
		t.Errorf("got %q", got)
	}
}

func FuzzOperand(f *testing.F) {
	for _, test := range operands {
		f.Add(test.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, c := range []*arch.CPU{arch.AMD64, arch.I386, arch.ARM64, arch.ARM} {
			for _, operand := range split(text) {
				if typ, l := Operand(operand, c, symbols); typ.Size < 1 || l.Describe(c, 0) == "" {
					t.Errorf("%s %q has neither a location nor a reason", c.Name, operand)
				}
			}
		}
	})
}
