package resolver

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"probescript/internal/plan"
	"probescript/internal/private"
	"probescript/test/fixture"
)

var moduleCompilers = map[string]string{
	"x86-64": "gcc -mcmodel=kernel -mfunction-return=thunk-extern -fcf-protection=none",
	"arm64":  "aarch64-linux-gnu-gcc",
}

// buildModule returns a folder with my-mod.ko, whose build id is 01020304.
func buildModule(t *testing.T, compiler string) string {
	t.Helper()
	source, err := os.ReadFile("testdata/module.c")
	if err != nil {
		t.Fatal(err)
	}
	dir := fixture.Dir(t, map[string]string{"a.c": string(source), "b.c": "#define SECOND\n" + string(source)})
	fixture.Sh(t, dir, compiler+" -g -O2 -fno-pic -fno-toplevel-reorder -r -Wl,--build-id=0x01020304 a.c b.c -o my-mod.ko")
	return dir
}

// lastByNM returns the offset in its section of the module's last symbol of a name.
func lastByNM(t *testing.T, dir, name string) (offset int64) {
	t.Helper()
	if _, err := fmt.Sscanf(fixture.Sh(t, dir, "nm -n my-mod.ko | grep ' "+name+"$' | tail -1"), "%x", &offset); err != nil {
		t.Fatal(err)
	}
	return offset
}

// sourcesOf returns where the events of a query are made.
func sourcesOf(t *testing.T, r *Resolver, q Query) (sources []string) {
	t.Helper()
	result, err := r.Resolve(q)
	if err != nil {
		t.Fatalf("%s: %v", q.Spec, err)
	}
	for _, site := range result.Sites {
		sources = append(sources, private.Of(&site).Points[0].Source.String())
	}
	return sources
}

func TestModulesInEveryForm(t *testing.T) {
	for name, compiler := range moduleCompilers {
		t.Run(name, func(t *testing.T) {
			dir := buildModule(t, compiler)
			fixture.Sh(t, dir, `xz -k my-mod.ko; zstd -q my-mod.ko; gzip -k my-mod.ko; tree=debug/lib/modules/9.9-test/kernel; mkdir -p $tree stripped
				eu-strip -g -f $tree/my-mod.ko.debug -o stripped/my-mod.ko my-mod.ko; xz stripped/my-mod.ko`)
			want := regexp.MustCompile(`^my_mod:left\+\d+ my_mod:right\+\d+$`)
			var first []string
			for _, target := range []string{dir + "/my-mod.ko", dir + "/my-mod.ko.xz", dir + "/my-mod.ko.zst", dir + "/my-mod.ko.gz", dir + "/stripped/my-mod.ko.xz"} {
				got := sourcesOf(t, New(Config{DebugDirs: []string{dir + "/debug"}}), Query{Spec: target + ":doubled", Offline: true})
				if first == nil {
					first = got
				}
				if !want.MatchString(strings.Join(got, " ")) || !slices.Equal(got, first) {
					t.Errorf("%s: got %v; the plain file gave %v", target, got, first)
				}
			}
			r := New(Config{DebugDirs: []string{dir}})
			if got := sourcesOf(t, r, Query{Spec: "my_mod.ko:setup", Offline: true}); !slices.Equal(got, []string{"my_mod:setup+0"}) {
				t.Errorf("setup is at %v", got)
			}
			// The second twin is named by the function before it. The first has none.
			twin, before := lastByNM(t, dir, "twin"), lastByNM(t, dir, "branching")
			if got := sourcesOf(t, r, Query{Spec: "my-mod.ko:twin@b.c", Offline: true}); got[0] != fmt.Sprint("my_mod:branching+", twin-before) {
				t.Errorf("the second twin is at %v; nm has it %d bytes after branching", got, twin-before)
			}
			site := lastByNM(t, dir, "site")
			for point, want := range map[string]string{
				"twin@a.c": "a name of its own", "delicate": "noinstr", fmt.Sprint("branching+", site-before): "static branch", "0x10": "offset",
			} {
				if _, err := r.Resolve(Query{Spec: "my_mod.ko:" + point, Offline: true}); err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("%s: got %v; want %q", point, err, want)
				}
			}
		})
	}
}

func loadedModule(id string) *Kernel {
	files := fstest.MapFS{}
	for name, text := range map[string]string{
		"initstate": "live\n", "notes/.note.gnu.build-id": "\x04\x00\x00\x00\x04\x00\x00\x00\x03\x00\x00\x00GNU\x00" + id,
		"sections/.text": "0xffffffffc0500000\n", "sections/.bss": "0xffffffffc0123000\n", "sections/.data..percpu": "0x0000000000034000\n",
	} {
		files["sys/module/my_mod/"+name] = &fstest.MapFile{Data: []byte(text)}
	}
	return &Kernel{Machine: elf.EM_X86_64, Root: files}
}

func TestALoadedModule(t *testing.T) {
	dir := buildModule(t, moduleCompilers["x86-64"])
	module := filepath.Join(dir, "my-mod.ko")
	r := New(Config{Kernel: loadedModule("\x01\x02\x03\x04")})
	q := Query{Spec: module + ":left", Exprs: []string{"calls", "each", "jiffies"}}
	result, err := r.Resolve(q)
	if err != nil {
		t.Fatal(err)
	}
	left := lastByNM(t, dir, "left")
	point := private.Of(&result.Sites[0]).Points[0]
	want := plan.Load{Addr: plan.Plus(plan.Reg(point.CPU.PC), 0x123000-0x500000-left), Size: 4}
	if !plan.Any(point.Plan.Captures[0].From, func(e plan.Expr) bool { return e == plan.Expr(want) }) {
		t.Errorf("calls, the first in .bss, is %#v; want %#v", point.Plan.Captures[0].From, want)
	}
	q.Offline = true
	offline, _ := r.Resolve(q)
	for why, v := range map[string]Var{"each CPU": result.Sites[0].Vars[1], "outside the module": result.Sites[0].Vars[2], ".bss": offline.Sites[0].Vars[0]} {
		if v.Readable || !strings.Contains(v.Place, why) {
			t.Errorf("got %+v; want nil because of %q", v, why)
		}
	}
	result, err = r.Resolve(Query{Spec: module + ":right%return"})
	if err != nil || len(private.Of(&result.Sites[0]).Points) != 2 || !private.Of(&result.Sites[0]).Points[0].AtReturn || private.Of(&result.Sites[0]).Points[0].Source.String() != "my_mod:right+0" {
		t.Errorf("a return gives %+v, %v", result, err)
	}
	for _, c := range []struct {
		kernel      *Kernel
		point, want string
	}{
		{loadedModule("\x01\x02\x03\x04"), "setup", "freed"},
		{loadedModule("\x0a\x0b\x0c\x0d"), "left", "the build id 01020304, but the loaded module my_mod has 0a0b0c0d"},
		{&Kernel{Root: fstest.MapFS{}}, "left", "is not loaded"},
	} {
		if _, err := New(Config{Kernel: c.kernel}).Resolve(Query{Spec: module + ":" + c.point}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v; want %q", err, c.want)
		}
	}
}

func TestVmlinuxIsFoundAndChecked(t *testing.T) {
	dir := fixture.Dir(t, map[string]string{"k.c": `
		int state __attribute__((section(".init.data"))) = 1;
		__attribute__((section(".init.text"))) int start(void) { return state; }
		int f(int n) { return n + 1; }`})
	fixture.Sh(t, dir, `mkdir -p debian/boot fedora/lib/modules/9.9 ids/.build-id/01
		gcc -g -O2 -fcf-protection -fno-pic -static -nostdlib -Wl,-e,start,--build-id=0x01020304 k.c -o vmlinux
		cp vmlinux debian/boot/vmlinux-9.9; cp vmlinux fedora/lib/modules/9.9; cp vmlinux ids/.build-id/01/020304.debug`)
	running := func(id string) *Kernel {
		return &Kernel{Machine: elf.EM_X86_64, Root: fstest.MapFS{
			"proc/sys/kernel/osrelease": {Data: []byte("9.9\n")},
			"proc/kallsyms":             {Data: []byte("ffffffff81000000 T f\n")},
			"sys/kernel/notes":          {Data: []byte("\x04\x00\x00\x00\x04\x00\x00\x00\x03\x00\x00\x00GNU\x00" + id)},
		}}
	}
	for _, folder := range []string{"debian", "fedora", "ids"} {
		r := New(Config{Kernel: running("\x01\x02\x03\x04"), DebugDirs: []string{filepath.Join(dir, folder)}})
		if got := sourcesOf(t, r, Query{Spec: "kernel:f", Exprs: []string{"n"}}); got[0] != "f+4" {
			t.Errorf("%s: got %v; want the instruction after the endbr64", folder, got)
		}
	}
	r := New(Config{Kernel: running("\x0a\x0b\x0c\x0d"), Vmlinux: dir + "/vmlinux"})
	for _, spec := range []string{"kernel:f", dir + "/vmlinux:f"} {
		if _, err := r.Resolve(Query{Spec: spec}); err == nil || !strings.Contains(err.Error(), "01020304, but the running kernel has 0a0b0c0d") {
			t.Errorf("%s: got %v", spec, err)
		}
		if _, _, err := r.Standalone(Query{Spec: spec}); err != nil {
			t.Errorf("%s, offline: %v", spec, err)
		}
	}
}
