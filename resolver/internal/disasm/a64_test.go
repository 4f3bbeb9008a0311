package disasm

import (
	"encoding/binary"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/internal/arch/a64"
	"probescript/internal/plan"
	"probescript/test/fixture"
)

var (
	generalRegister = regexp.MustCompile(`\b[wx]([0-9]+)\b`)
	writesNoOperand = regexp.MustCompile(`^(st(r|ur|p|np|lr|[1-4])[bh]?|c?cm[pn]|tst|[ct]bn?z|br|blr|msr|prfu?m|dc|ic)$`)
	// The rest are of extensions that compilers do not use unless asked: SVE and memory tagging.
	extension = regexp.MustCompile(`\b[zp][0-9]+\b|^(ldg|stz?2?g|irg|gmi|cnt[bhwd]|ret)\b`)
)

// objdump names the registers of each instruction in libc, and says what a logical immediate stands for.
func TestARM64OperandsAgreeWithObjdump(t *testing.T) {
	program := fixture.C(t, "aarch64-linux-gnu-gcc -static -O2", "int main(void) { return 0; }")
	checked := 0
	for _, row := range listed.FindAllStringSubmatch(fixture.Sh(t, ".", "aarch64-linux-gnu-objdump -d -j .text "+program), -1) {
		name := row[3]
		args, _, _ := strings.Cut(row[4], "<")
		if name[0] == '.' || extension.MatchString(name+" "+args) {
			continue
		}
		n, _ := strconv.ParseUint(strings.TrimSpace(row[2]), 16, 32)
		w := a64.Word(n)
		reads, writes := w.Operands()
		for i, m := range generalRegister.FindAllStringSubmatchIndex(args, -1) {
			r, _ := strconv.Atoi(args[m[2]:m[3]])
			inAddress := strings.Contains(args[:m[0]], "[")
			list := reads
			switch {
			case strings.HasPrefix(name, "swp"), w.IsAtomic():
				if i == 1 && !inAddress {
					list = writes
				}
			case m[0] == 0 && !writesNoOperand.MatchString(name), strings.HasPrefix(name, "ld") && !inAddress:
				list = writes
			}
			if checked++; !slices.Contains(list, arch.Reg(r)) {
				t.Fatalf("%s: reads %v and writes %v", row[0], reads, writes)
			}
		}
		if _, text, ok := strings.Cut(args, "#0x"); ok && w.IsLogicalImmediate() {
			want, _ := strconv.ParseUint(strings.Fields(text)[0], 16, 64)
			if got := w.Mask(); got != want && (w.Bit(31) || got&0xffffffff != want) {
				t.Fatalf("%s: the mask is %#x", row[0], got)
			}
		}
	}
	if checked < 50000 {
		t.Fatalf("only %d operands were checked", checked)
	}
}

// assembled returns the graph of a function whose code lies at the address 0x1000.
func assembled(t *testing.T, source string) *Graph {
	dir := fixture.Dir(t, map[string]string{"t.s": source + "\n"})
	var data []byte
	for _, row := range listed.FindAllStringSubmatch(fixture.Sh(t, dir, "aarch64-linux-gnu-as -march=armv8.5-a t.s && aarch64-linux-gnu-objdump -dz a.out"), -1) {
		n, _ := strconv.ParseUint(strings.TrimSpace(row[2]), 16, 32)
		data = binary.LittleEndian.AppendUint32(data, uint32(n))
	}
	const start = 0x1000
	text := &Text{CPU: arch.ARM64, Mode: func(addr.Link) Mode { return ModeNative }, Bytes: func(at addr.Link, n int) []byte {
		if at < start || int(at-start) > len(data) {
			return nil
		}
		return data[at-start : min(int(at-start)+n, len(data))]
	}}
	g, err := text.Graph(start, []addr.Range{{Low: start, High: start + addr.Link(len(data))}})
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func TestARM64Unprobeable(t *testing.T) {
	// Those that take no probe are marked.
	lines := []string{
		"bti c", "paciasp", "nop", "-autiasp", "-yield", "-svc 0", "-ldr x0, .", "-ldr d0, .", "ldar w0, [x1]", "mrs x0, tpidr_el0",
		"-msr fpcr, x0", "-1: ldaxr w0, [x1]", "-cmp w0, w2", "-b.ne 2f", "-stlxr w3, w4, [x1]", "-cbnz w3, 1b", "2: cset w0, eq",
		"ldaddal w0, w0, [x1]", "adrp x0, .", "blr x1", "-blraaz x1", "-retaa", "-brk 1", "ret",
		"-mrs x0, daif", "dmb ish", "dc zva, x0", "ld1 {v0.16b}, [x0]", "fadd d0, d0, d1", "-.inst 0x54000010 // bc.eq", "-.inst 0x74c10000 // cbeq",
		"-.inst 0xdac1a3fe // paciasppc", "-.inst 0x895f7c20 // ldtxr", "-.inst 0x19010440 // cpyfp",
	}
	g := assembled(t, strings.ReplaceAll(strings.Join(lines, "\n"), "-", ""))
	for i, line := range lines {
		if why := g.Unprobeable(g.Insts[i]); (why != "") != (line[0] == '-') {
			t.Errorf("%s: %q", line, why)
		}
	}
}

func TestARM64PassesAnAtomicSequence(t *testing.T) {
	g := assembled(t, "1: ldaxr w9, [x0]; add w9, w9, w1; stlxr w10, w9, [x0]; cbnz w10, 1b")
	run := g.Start(g.Insts[0].At)
	for range g.Insts {
		if !run.StepOver() {
			t.Fatalf("it stops at %v", run.At)
		}
	}
	if !run.Keeps(1) || run.Keeps(9) || run.Keeps(10) || !run.Keeps(g.CPU.SP) || !run.HasStored() {
		t.Errorf("it changes %v", run.regs)
	}
}

func TestARM64State(t *testing.T) {
	g := assembled(t, `paciasp; stp x29, x30, [sp, -32]!; mov x29, sp; mov x12, 0x1000; sub sp, sp, x12
		mov x9, x1; str x9, [x29, 16]; stur d0, [sp, 8]; mul x1, x1, x1; ldr x2, [sp, 8]; ldp x3, x4, [x29], 16; ldr x5, [x29]`)
	run := g.Start(g.Insts[0].At)
	for _, in := range g.Insts {
		if !run.Step() {
			t.Fatalf("no step over %v", in.At)
		}
	}
	sp := plan.Reg(arch.ARM64.SP)
	for r, want := range map[plan.Reg]plan.Expr{
		sp: plan.Plus(sp, -32-0x1000), 29: plan.Plus(sp, -16), 1: unknown, 2: plan.Reg(64), 3: plan.Reg(29), 4: plan.Reg(30), 5: plan.Reg(1),
	} {
		if got, _ := run.Back(r, 2000, nil); got != want {
			t.Errorf("register %d is %#v; want %#v", r, got, want)
		}
	}
}

// Only a damaged file has a mapping symbol for Thumb among arm64 code.
func TestARM64IsNeverReadAsThumb(t *testing.T) {
	const thumbBX = "\x00\x47\x00\x00"
	text := &Text{CPU: arch.ARM64, Bytes: func(addr.Link, int) []byte { return []byte(thumbBX) }, Mode: func(addr.Link) Mode { return ModeThumb }}
	if in, ok := text.Decode(0x1000); !ok || len(in.Bytes) != 4 {
		t.Errorf("got %+v, %v", in, ok)
	}
}
