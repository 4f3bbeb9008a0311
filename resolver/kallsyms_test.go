package resolver

import (
	"debug/elf"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"

	"probescript/internal/private"
	"probescript/test/fixture"
)

const kernelSource = `
	struct pair { long a, b; };
	struct big { long a[3]; };
	struct order { int id; unsigned urgent : 1; union { char code[4]; enum { LOW = -1, HIGH } level; }; struct order *next; };
	long price(struct order *order, const char *name, _Bool rush) { return order->id; }
	void many(int a, struct big big, int c, int d, int e, int f, int g, struct pair pair, int i) {}
	int say(const char *format, ...) { return 0; }
	int show(int n) { return n; }
	int fold(int n) { return n; }`

const kernelSymbols = `ffffffff81000000 T __pfx_price
ffffffff81000010 T price
ffffffff81000080 t price.part.0
ffffffff81000100 T many
ffffffff81000200 t show
ffffffff81000300 T say
ffffffff81000400 t show
ffffffff81000500 t fold.isra.0
ffffffff81000600 T in_assembly
ffffffff81000700 t price.cold
ffffffff82000000 T _sinittext
ffffffff82000010 t setup
ffffffff82000100 T _einittext
`

// madeUp returns a Resolver for a kernel that has these symbols, the BTF of kernelSource, and no DWARF.
func madeUp(t *testing.T, machine elf.Machine, symbols string) *Resolver {
	t.Setenv("DEBUGINFOD_URLS", "")
	dir := fixture.Dir(t, map[string]string{"k.c": kernelSource})
	types := fixture.Sh(t, dir, "gcc -gbtf -c k.c; objcopy --dump-section .BTF=btf k.o; cat btf")
	return New(Config{Kernel: &Kernel{Machine: machine, Root: fstest.MapFS{
		"proc/kallsyms": {Data: []byte(symbols)}, "sys/kernel/btf/vmlinux": {Data: []byte(types)}, "proc/sys/kernel/osrelease": {Data: []byte("0-none")},
	}}})
}

// readFrom spells the sites of a spec, each with where its values are read from, or the error.
func readFrom(r *Resolver, spec string, exprs ...string) string {
	result, err := r.Resolve(Query{Spec: spec, Exprs: exprs})
	if err != nil {
		return err.Error()
	}
	var words []string
	for _, site := range result.Sites {
		words = append(words, private.Of(&site).Points[0].Source.String())
		for _, v := range site.Vars {
			if !v.Readable {
				v.Place = "nil"
			}
			words = append(words, v.Name+"="+v.Place)
		}
	}
	return strings.Join(words, " ")
}

func TestBTFLocations(t *testing.T) {
	r := madeUp(t, elf.EM_X86_64, kernelSymbols)
	for query, want := range map[string]string{
		"price":                        "price+0 order=%di name=%si rush=%dx",
		"*rice order->next->level":     "price+0 level=[[%di+16]+8]",
		"price%return $exit($arg1.id)": "price+0 id=[(saved at entry)] retval=%ax duration=since the entry",
		"many":                         "many+0 a=%di big=[%sp+8] c=%si d=%dx e=%cx f=%r8 g=%r9 pair=[%sp+32] i=[%sp+48]",
		"say $arg2":                    "say+0 arg2=%si",
		"show n $arg1":                 "many+256 n=nil arg1=%di say+256 n=nil arg1=%di",
		"fold%return n $arg1 %di":      "fold.isra.0+0 n=nil arg1=nil di=%di retval=nil duration=since the entry",
		"in_assembly $arg7":            "in_assembly+0 arg7=[%sp+8]",
		"price.part.0 order":           "price.part.0+0 order=nil",
		"price+4 %ax":                  "price+4 ax=%ax",
	} {
		words := strings.Fields(query)
		if got := readFrom(r, "kernel:"+words[0], append([]string(nil), words[1:]...)...); got != want {
			t.Errorf("%s:\n got %s\nwant %s", query, got, want)
		}
	}
	for query, want := range map[string]string{
		"prise x": `did you mean "price"`, "setup x": "__init", "price:3 x": "need DWARF", "price+0x70 x": "past its end",
		"price+4 order": "only DWARF", "price nane": `did you mean "name"`, "in_assembly x": "no prototype", "price $arg4": "has 3 parameters",
		"price.cold x": "no function", "many%return $retval": "returns nothing",
	} {
		spec, expr, _ := strings.Cut(query, " ")
		if got := readFrom(r, "kernel:"+spec, expr); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
}

// TestBTFOnARM64 follows the AAPCS64: a large struct goes by reference, and none is split between registers and the stack.
func TestBTFOnARM64(t *testing.T) {
	const want = "many+0 a=%x0 big=[%x1] c=%x2 d=%x3 e=%x4 f=%x5 g=%x6 pair=[%sp] i=[%sp+16]"
	if got := readFrom(madeUp(t, elf.EM_AARCH64, kernelSymbols), "kernel:many"); got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}

func TestHiddenAddresses(t *testing.T) {
	r := madeUp(t, elf.EM_X86_64, regexp.MustCompile(`(?m)^\w+`).ReplaceAllString(kernelSymbols, "0"))
	if got := readFrom(r, "kernel:say"); got != "say+0 format=%di" {
		t.Errorf("a unique name needs no address, but got %s", got)
	}
	if got := readFrom(r, "kernel:show"); !strings.Contains(got, "kptr_restrict") {
		t.Errorf("got %s", got)
	}
}

func TestExploreBTF(t *testing.T) {
	r := madeUp(t, elf.EM_X86_64, kernelSymbols)
	order, err := r.Type(Query{Spec: "kernel:struct order"})
	var members []string
	for _, m := range order.Members {
		members = append(members, fmt.Sprintf("%s@%d:%d", m.Name, m.Bit, m.Bits))
	}
	if got := strings.Join(members, " "); err != nil || got != "id@0:0 urgent@32:1 code@64:0 level@64:0 next@128:0" {
		t.Errorf("got %s, %v", got, err)
	}
	c, q := r.Completer(), Query{Spec: "kernel:price"}
	wantNames(t, "kernel:", c.Spec("kernel:", Programs{}), "fold in_assembly many price say show")
	wantNames(t, "kernel:struct pa", c.Type("kernel:struct pa", Programs{}), "pair")
	wantNames(t, "order->ne", c.Expr("order->ne", q), "next")
	wantNames(t, "", c.Expr("", q), "name order rush")
	wantNames(t, "ru", c.Field("ru", q), "rush")
}
