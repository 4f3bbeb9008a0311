package tracefs

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"probescript/internal/arch"
	"probescript/internal/plan"
	"probescript/internal/private"
	"probescript/internal/value"
	"probescript/test/fixture"
)

const di, si = plan.Reg(5), plan.Reg(4)

func plus(e plan.Expr, n int64) plan.Expr { return plan.Binary{Op: plan.Add, X: e, Y: plan.Const(n)} }

func load(e plan.Expr, offset int64, size uint8) plan.Expr {
	return plan.Load{Addr: plus(e, offset), Size: size}
}

func signed(e plan.Expr, bits uint8) plan.Expr { return plan.Extract{X: e, Bits: bits, Signed: true} }

// field is a plan.Field to be. Its size is 0 for a string.
type field struct {
	name string
	from plan.Expr
	kind value.Kind
	size int
}

func pointWith(c *arch.CPU, values ...field) plan.Point {
	p := plan.Point{Source: &plan.UserCode{File: plan.File{Path: "/path/tst"}, Offset: 0x1139}, CPU: c, Plan: &plan.Plan{Emit: true}}
	for i, v := range values {
		capture, source := plan.Capture{From: v.from}, plan.CaptureRef{Capture: i}
		var shape plan.Shape = plan.Scalar{CaptureRef: source, Kind: v.kind, Size: v.size}
		if v.kind == value.KindString {
			capture.Kind, capture.Max, shape = plan.CString, 1024, plan.Text{CaptureRef: source}
		}
		p.Plan.Captures, p.Fields = append(p.Plan.Captures, capture), append(p.Fields, plan.Field{Name: v.name, Shape: shape})
	}
	return p
}

func TestDefineSpellsAFieldOrSaysWhyNot(t *testing.T) {
	const sint, unsigned, pointer, text = value.KindInt, value.KindUint, value.KindPointer, value.KindString
	sp32 := func(n int64) plan.Expr { return plan.Extract{X: plus(plan.Reg(4), n), Bits: 32} }
	deep := plan.Expr(di)
	for range 13 {
		deep = load(deep, 0, 8)
	}
	for _, test := range []struct {
		cpu  *arch.CPU
		from plan.Expr
		kind value.Kind
		size int
		want string // the argument, or a part of the reason
	}{
		{arch.AMD64, signed(di, 32), sint, 4, "x=%di:s32"},
		{arch.AMD64, si, pointer, 8, "x=%si:x64"},
		{arch.AMD64, plan.Const(5), sint, 4, `x=\5:s32`},
		{arch.AMD64, signed(plan.Const(0xfb), 8), sint, 1, `x=\-5:s8`},
		{arch.AMD64, load(plan.NonNull{X: load(plan.Reg(6), -24, 8)}, 4, 2), unsigned, 2, "x=+4(-24(%bp)):u16"},
		{arch.AMD64, plan.Select{If: di, Then: load(di, 8, 8), Else: plan.Fail(plan.Null)}, text, 0, "x=+0(+8(%di)):string"},
		{arch.AMD64, load(plan.Reg(16), 0x2ec7, 1), unsigned, 1, "x=@+0x4000:u8"},
		{arch.AMD64, plan.Extract{X: load(di, 0, 4), Bits: 3}, unsigned, 4, "x=+0(%di):b3@0/32"},
		{arch.AMD64, signed(plan.Extract{X: di, Shift: 32, Bits: 32}, 32), sint, 4, "sign of a bit-field"},
		{arch.AMD64, plan.Extract{X: load(di, 0, 8), Shift: 32, Bits: 16, Signed: true}, sint, 2, "x=+4(%di):s16"},
		{arch.AMD64, plan.Extract{X: signed(di, 8), Bits: 32}, unsigned, 4, "computation"},
		{arch.AMD64, plus(di, 1), sint, 8, "computation"},
		{arch.AMD64, load(di, 1<<32, 8), sint, 8, "longer than"},
		{arch.AMD64, deep, sint, 8, "longer than"},
		{arch.AMD64, plan.Reg(17), sint, 8, "%xmm0"},
		{arch.AMD64, load(di, 0, 8), value.KindFloat, 8, "floating"},
		{arch.AMD64, plan.Saved{Frame: di}, sint, 8, "earlier instruction"},
		{arch.AMD64, plan.Select{If: si, Then: di, Else: plan.Fail(plan.Unset)}, sint, 8, "decided at each hit"},
		{arch.I386, signed(plan.Load{Addr: sp32(0xfffffff8), Size: 4}, 32), sint, 4, "x=-8(%sp):s32"},
		{arch.I386, plan.Load{Addr: sp32(4), Size: 4}, text, 0, "32-bit pointer"},
		{arch.I386, plan.Reg(0), pointer, 4, "x=%ax:x32"},
		{arch.ARM64, load(plan.Reg(31), 12, 4), unsigned, 4, "x=+12(%sp):u32"},
		{arch.ARM, load(plan.Reg(0), 4, 4), text, 0, "x=+0(+4(%r0)):string"},
	} {
		d, err := defineAt("probe_tst", "f", pointWith(test.cpu, field{"x", test.from, test.kind, test.size}))
		must(t, err)
		const bare = "p:probe_tst/f /path/tst:0x1139"
		spelled := d.Line == bare+" "+test.want && d.Omitted == nil
		omitted := d.Line == bare && len(d.Omitted) == 1 && d.Omitted[0].Name == "x" && strings.Contains(d.Omitted[0].Reason, test.want)
		if !spelled && !omitted {
			t.Errorf("%#v gives %+v, want %s", test.from, d, test.want)
		}
	}
}

func TestDefineRefusesPathsThatAreNotOneWord(t *testing.T) {
	for _, path := range []string{"", "/a b", "/a\n-:b", "/a#b", "/voilà", "/" + strings.Repeat("a/", 2050)} {
		if d, err := defineAt("g", "e", plan.Point{Source: &plan.UserCode{File: plan.File{Path: path}}}); err == nil {
			t.Errorf("%q gives %q", path, d.Line)
		}
	}
}

// write writes to a file of tracefs.
func write(t *testing.T, g *Group, name, text string) {
	t.Helper()
	fd, err := unix.Openat(g.root, name, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	must(t, err)
	defer unix.Close(fd)
	_, err = unix.Write(fd, []byte(text))
	must(t, err)
}

// install gives the kernel the line of a point, and returns the name of its event.
func install(t *testing.T, g *Group, event string, p plan.Point) (string, Definition) {
	t.Helper()
	d, err := defineAt(fmt.Sprintf("1 test/%x", rand.Uint64()), event, p)
	must(t, err)
	if err := g.uprobes.command(d.Line); err != nil {
		t.Fatalf("%s: %v", d.Line, err)
	}
	name := strings.Fields(d.Line)[0][len("p:"):]
	t.Cleanup(func() { must(t, g.uprobes.remove(name)) })
	return name, d
}

func TestTheKernelPrintsTheSourcesValuesFromADefinition(t *testing.T) {
	g := open(t)
	program := fixture.C(t, "gcc -O1 -Wl,-z,norelro", `
		struct s { unsigned low : 2, mid : 3; const char *name; };
		short global = -300;
		__attribute__((section(".probes"))) volatile unsigned short semaphore;
		__attribute__((noipa)) void f(int x, struct s *p) {}
		int main(void) { struct s s = {3, 5, "plum"}; f(-4, &s); return semaphore != 1; }`)
	address, offset := locate(t, program, "f")
	global, _ := locate(t, program, "global")
	p := pointWith(arch.AMD64,
		field{"x", signed(di, 32), value.KindInt, 4},
		field{"x", plan.Extract{X: load(si, 0, 4), Shift: 2, Bits: 3}, value.KindUint, 4},
		field{"p->name\n", load(si, 8, 8), value.KindString, 0},
		field{"common_pid", signed(load(plan.Reg(16), int64(global-address), 2), 16), value.KindInt, 2},
		field{"9", signed(plan.Const(0xfb), 8), value.KindInt, 1},
		field{"elf", load(plan.Reg(16), 1-int64(address), 1), value.KindUint, 1})
	p.UserCode().File.Path, p.UserCode().Offset = program, offset
	_, p.UserCode().Semaphore.Offset = locate(t, program, "semaphore")
	name, _ := install(t, g, "ns::f<int>", p)

	instance := "instances/" + g.name
	must(t, unix.Mkdirat(g.root, instance, 0o700))
	defer func() { must(t, unix.Unlinkat(g.root, instance, unix.AT_REMOVEDIR)) }()
	write(t, g, instance+"/events/"+name+"/enable", "1")
	fixture.Sh(t, "", program)
	trace, err := g.read(instance + "/trace")
	must(t, err)
	if want := `x=-4 x_2=5 p_name_="plum" common_pid_2=-300 _9=-5 elf=69`; !strings.Contains(trace, want) {
		t.Errorf("want %s in\n%s", want, trace)
	}
}

func TestDefinitionsStopAtTheKernelsLimits(t *testing.T) {
	g := open(t)
	for name, from := range map[string]plan.Expr{"n": di, strings.Repeat("n", 50): load(load(di, 1<<30, 8), 1<<30, 8)} {
		var values []field
		for range 200 {
			values = append(values, field{name, from, value.KindInt, 8})
		}
		p := pointWith(arch.AMD64, values...)
		p.UserCode().File.Path = plainFile(t)
		_, d := install(t, g, strings.Repeat("e", 100), p)
		if kept := strings.Count(d.Line, "="); kept < 50 || kept+len(d.Omitted) != 200 {
			t.Errorf("%d fields are kept and %d omitted, of 200", kept, len(d.Omitted))
		}
	}
}

// defineAt is Define for a site of one point.
func defineAt(group, event string, point plan.Point) (Definition, error) {
	var site private.Field[plan.Site]
	private.Of(&site).Points = []plan.Point{point}
	return Define(group, event, &site)
}
