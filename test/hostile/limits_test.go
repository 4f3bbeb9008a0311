package hostile

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"probescript/test/fixture"
)

const small = `int f(int *p) { return p != 0; }
int main(void) { return f(0); }
#ifdef MODULE
__attribute__((section(".modinfo"))) const char modinfo[] = "name=t";
#endif
`

func TestSpecsAndExpressionsPastALimitAreRefused(t *testing.T) {
	dir := fixture.Dir(t, map[string]string{"t.c": small})
	fixture.Sh(t, dir, "gcc -g -o t t.c")
	nested := func(depth int) string { return "x=" + strings.Repeat("(", depth) + "p" + strings.Repeat(")", depth) }
	many := func(count int) (exprs []string) {
		for i := range count {
			exprs = append(exprs, fmt.Sprintf("x%d=p", i))
		}
		return exprs
	}
	define := func(exprs ...string) outcome {
		return capped(t, dir, slices.Concat([]string{"define", "./t:f"}, exprs)...)
	}
	define(nested(31)).gives(t, 0, " x=")
	define(nested(33)).gives(t, 1, "32")
	define(nested(600)).gives(t, 1, "the limit is 1024")
	define(many(256)...).gives(t, 0, " x0=")
	define(many(257)...).gives(t, 1, "the limit is 256")
	capped(t, dir, "list", "./t:"+strings.Repeat("*f", 2100)).gives(t, 1, "the limit is 4096")
	capped(t, dir, "-e", `probe("./t:f", {"p"}, {max_string = 32769})`).gives(t, 1, "between 1 and 32768")
	capped(t, dir, "-e", `probe("./t:f", {"p"}, {max_items = 4097})`).gives(t, 1, "between 1 and 4096")
}

func TestCodePastALimitIsRefused(t *testing.T) {
	dir := fixture.Dir(t, map[string]string{"t.s": `
.macro function name, size
	.type \name, @function
\name:	.fill \size - 1, 1, 0x90
	ret
	.size \name, \size
.endm
.macro another
	function f\@, 1
.endm
.rept 50001
	another
.endr
function long, 0x1000001
`})
	fixture.Sh(t, dir, "gcc -shared -nostdlib -o t t.s")
	capped(t, dir, "define", "./t:f*").gives(t, 1, "50001 sites; the limit is 50000")
	capped(t, dir, "vars", "./t:long%return").gives(t, 1, "the limit is 16777216")
}

// Each of these would inflate to more than the cap on memory.
func TestBombsAreRefused(t *testing.T) {
	dir := fixture.Dir(t, map[string]string{"t.c": small})
	fixture.Sh(t, dir, `
		gcc -g -o t t.c; gcc -g -c -DMODULE -o t.ko t.c
		for method in gzip:gz xz:xz zstd:zst; do
			tool=${method%:*} suffix=${method#*:}
			$tool <t.ko >sound.ko.$suffix
			head -c 16M /dev/zero | $tool >zeros
			cat sound.ko.$suffix $(yes zeros | head -50) >t.ko.$suffix
		done
		strip -o mini t; objcopy --add-section .gnu_debugdata=t.ko.xz mini
		xz --lzma2=preset=0,dict=96MiB <t.ko >dictionary.ko.xz
		truncate -s 2G sparse.ko.gz

		# An Elf64_Chdr for zstd and 0x7f000000 bytes, which they are.
		printf '\2\0\0\0\0\0\0\0\0\0\0\177\0\0\0\0\1\0\0\0\0\0\0\0' | cat - $(yes zeros | head -127) >info
		objcopy --update-section .debug_info=info t section`)
	setCompressed(t, dir+"/section", ".debug_info")
	for _, suffix := range []string{"gz", "xz", "zst"} {
		capped(t, dir, "vars", "./sound.ko."+suffix+":f").gives(t, 0, "int *")
	}
	for file, want := range map[string]string{
		"t.ko.gz": "inflates past the limit", "t.ko.xz": "inflates past the limit of 64 MiB", "t.ko.zst": "inflates past the limit of 64 MiB",
		"mini": "inflates past the limit of 64 MiB", "section": "the limit is 64 MiB",
		"dictionary.ko.xz": "a dictionary past the limit", "sparse.ko.gz": "the limit is 1024 MiB",
	} {
		capped(t, dir, "vars", "./"+file+":f").gives(t, 1, want)
	}
}

func setCompressed(t *testing.T, path, section string) {
	t.Helper()
	image, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	f, err := elf.NewFile(bytes.NewReader(image))
	if err != nil {
		t.Fatal(err)
	}
	const tableField, entrySize, flagsField = 0x28, 64, 8
	header := int(binary.LittleEndian.Uint64(image[tableField:])) + entrySize*slices.Index(f.Sections, f.Section(section))
	binary.LittleEndian.PutUint64(image[header+flagsField:], uint64(elf.SHF_COMPRESSED))
	if err := os.WriteFile(path, image, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestValuesPastALimitAreCut(t *testing.T) {
	var source strings.Builder
	source.WriteString("struct deep0 { int n; }; struct wide0 { char *text; };\n")
	for i := range 200 {
		fmt.Fprintf(&source, "struct deep%d { int n; struct deep%d in; };\n", i+1, i)
	}
	for i := range 24 { // 16 million strings
		fmt.Fprintf(&source, "struct wide%d { struct wide%d a, b; };\n", i+1, i)
	}
	source.WriteString(`#include <string.h>
		struct deep200 deep = {7}; struct wide24 wide; char text[40000];
		void f(struct deep200 *deep, struct wide24 *wide, char *text) {}
		int main(void) { f(&deep, &wide, memset(text, 'x', sizeof text - 1)); }`)
	dir := fixture.Dir(t, map[string]string{"t.c": source.String()})
	fixture.Sh(t, dir, "gcc -g -o t t.c")
	trace := func(expr, body string) outcome {
		script := fmt.Sprintf(`probe("f", {%s}, function(e) %s end, {max_string = 32768})`, expr, body)
		return capped(t, dir, "--backend", "ptrace", "-e", script, "--", "./t")
	}
	trace(`"d=*deep"`, `local v, n = e.d, 1; while v["in"] do v, n = v["in"], n + 1 end; print(e.d.n, n, why(v, "in"))`).gives(t, 0, "7\t32\ttruncated\t")
	trace(`"w=*wide"`, `print(why(e.w, "b"))`).gives(t, 0, "truncated\tit has more members than one event holds")
	trace(`"a=text", "b=&text[1]:string"`, `print(#e.a, #e.b < 16 * 1024, (why(e, "b")))`).gives(t, 0, "32768\ttrue\ttruncated\n")
}

func TestASmallTypeWithABillionPartsIsCut(t *testing.T) {
	source := "union u0 { int n; };\n"
	for i := range 30 {
		source += fmt.Sprintf("union u%d { union u%d a, b; };\n", i+1, i)
	}
	dir := fixture.Dir(t, map[string]string{"t.c": source + "int main(int n, union u30 *p) {}"})
	fixture.Sh(t, dir, "gcc -w -g -o t t.c")
	capped(t, dir, "define", "./t:main", "n", "list=p[:2]").gives(t, 0, " n=")
}

// To place a result or an argument, a calling convention looks at every part of it.
func TestAResultWithABillionPartsIsPlacedOrLeftOut(t *testing.T) {
	source := `struct none {};
		struct hollow { int n; struct none all[100][100][100][100][100]; };
		struct hollow hollow(int n) { struct hollow h; h.n = n; return h; }
		union u0 { char bytes[100]; };`
	for i := range 30 {
		source += fmt.Sprintf("union u%d { union u%d a, b; };\n", i+1, i)
	}
	dir := fixture.Dir(t, map[string]string{"t.c": source + "union u30 doubled(union u30 *p) { return *p; } int main(void) {}"})
	fixture.Sh(t, dir, "gcc -w -g -o t t.c")
	capped(t, dir, "define", "./t:hollow%return", "$retval.n").gives(t, 0, "n is left out: hollow does not return a struct hollow in any way that is known")
	capped(t, dir, "define", "./t:doubled%return", "$retval").gives(t, 0, "r:probe_t/doubled")
}

func TestAScriptPastTheLimitIsRefused(t *testing.T) {
	const code, limit = "print(1 + 1)", 16 << 20
	full := code + strings.Repeat(" ", limit-len(code))
	dir := fixture.Dir(t, map[string]string{"full.lua": full, "over.lua": full + " ", "program": elf.ELFMAG + full})
	capped(t, dir, "full.lua").gives(t, 0, "2")
	capped(t, dir, "over.lua").gives(t, 2, "the limit is 16 MiB")
	capped(t, dir, "/dev/zero").gives(t, 2, "the limit is 16 MiB")
	capped(t, dir, "./program").gives(t, 2, "is a program, not a script")
	capped(t, dir, "-e", `dofile("/dev/zero")`).gives(t, 1, "the limit is 16 MiB")
	capped(t, dir, "-e", `require("over")`).gives(t, 1, "the limit is 16 MiB")
}

// To look at every handler for each probe would take many times the cap on CPU time.
func TestThousandsOfProbesWithHandlersAreQuickToPlace(t *testing.T) {
	fixture.NeedRoot(t)
	var source strings.Builder
	for i := range 2500 {
		fmt.Fprintf(&source, "void f%d(int x) {}\n", i)
	}
	dir := fixture.Dir(t, map[string]string{"t.c": source.String() + "int main(void) { f2499(7); }"})
	fixture.Sh(t, dir, "gcc -g -o t t.c")
	const script = `for i = 0, 2499 do probe("f" .. i, function(e) if e.x > 0 then print(i, string.rep("x", e.x)) end end) end`
	capped(t, dir, "--backend", "bpf", "-e", script, "--", "./t").gives(t, 0, "2499\txxxxxxx\n")
}
