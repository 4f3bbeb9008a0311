package elffile

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"probescript/test/fixture"
)

var sources = map[string]string{
	"t.c": `static int count = 7;
int *pointer = &count, exported[3], *second = &exported[1];
__thread int local;
int outside(void);
static int helper(void) { return count + outside() + exported[0]; }
static void *choose(void) { return helper; }
static int chosen(void) __attribute__((ifunc("choose")));
int old(void) { return chosen(); }
int new(void) { return 2; }
__asm__(".symver old, api@V1\n.symver new, api@@V2");
`,
	"versions": "V1 { global: api; exported; pointer; second; local; local: *; }; V2 { global: api; } V1;",
}

var compilers = []string{"gcc", "gcc -fuse-ld=lld", "gcc -Wl,--hash-style=sysv", "i686-linux-gnu-gcc", "aarch64-linux-gnu-gcc", "arm-linux-gnueabihf-gcc -mthumb"}

func library(t testing.TB, compiler, then string) *File {
	t.Helper()
	dir := fixture.Dir(t, sources)
	fixture.Sh(t, dir, compiler+" -g -fPIC -shared -o t t.c -Wl,--version-script=versions,-soname,libt.so,--build-id=0xc0ffee12,-rpath,/a:/b,--no-as-needed\n"+then)
	f, err := Open(dir + "/t")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	return f
}

func symbol(t *testing.T, f *File, name, version string) Symbol {
	t.Helper()
	all, err := f.Symbols()
	found := slices.DeleteFunc(slices.Clone(all), func(s Symbol) bool { return s.Name != name || s.Version != version })
	if err != nil || len(found) != 1 {
		t.Fatalf("%s@%s is %+v (%v)", name, version, found, err)
	}
	return found[0]
}

func TestLibrary(t *testing.T) {
	for _, compiler := range compilers {
		t.Run(compiler, func(t *testing.T) {
			t.Parallel()
			f, thumb := library(t, compiler, ""), strings.Contains(compiler, "thumb")
			if f.Soname != "libt.so" || hex.EncodeToString(f.BuildID) != "c0ffee12" || !slices.Contains(f.Needed, "libc.so.6") ||
				!slices.Equal(slices.Concat(f.RPath, f.RunPath), []string{"/a", "/b"}) {
				t.Errorf("the headers are %q, %x, %q, %q", f.Soname, f.BuildID, f.Needed, f.RunPath)
			}
			helper, count, text := symbol(t, f, "helper", ""), symbol(t, f, "count", ""), f.SectionHeader(".text")
			if helper.File != "t.c" || helper.Kind != Func || helper.Thumb != thumb || thumb && helper.Addr%2 != 0 || helper.Dynamic {
				t.Errorf("helper is %+v", helper)
			}
			offset, _ := f.FileOffset(helper.Addr)
			if back, _ := f.LinkAddress(offset); back != helper.Addr || uint64(offset-text.Offset) != uint64(helper.Addr-text.Addr) {
				t.Errorf("%v is at offset %v, which is loaded at %v", helper.Addr, offset, back)
			}
			if !f.Executable(helper.Addr) || f.Executable(count.Addr) || !bytes.Equal(f.Bytes(count.Addr, 4), []byte{7, 0, 0, 0}) {
				t.Errorf("count holds %v", f.Bytes(count.Addr, 4))
			}
			if _, stored := f.FileOffset(symbol(t, f, "exported", "V1").Addr); stored {
				t.Error(".bss has a file offset")
			}
			if tls, _ := f.Segment(elf.PT_TLS); tls.MemSize != 4 || symbol(t, f, "local", "V1").Kind != TLS || symbol(t, f, "chosen", "").Kind != IFunc {
				t.Errorf("the kinds are wrong, or the TLS segment %+v", tls)
			}
			if mappings, _ := f.Mappings(); slices.ContainsFunc(mappings, func(m Mapping) bool { return m.Kind == 't' }) != thumb {
				t.Errorf("the mappings are %v", mappings)
			}
			checkRelocations(t, f)
			checkWithoutSections(t, f)
		})
	}
}

func checkRelocations(t *testing.T, f *File) {
	pointers, err := f.Pointers()
	if got, _ := pointers.At(symbol(t, f, "pointer", "V1").Addr); got != symbol(t, f, "count", "").Addr {
		t.Errorf("the pointer leads to %v (%v)", got, err)
	}
	all, err := f.Relocations()
	resolver := symbol(t, f, "choose", "")
	if resolver.Thumb {
		resolver.Addr++
	}
	for _, want := range []Relocation{
		{symbol(t, f, "second", "V1").Addr, Absolute, 4, "exported"},
		{0, IRelative, int64(resolver.Addr), ""}, {0, JumpSlot, 0, "outside"}, {0, GlobDat, 0, "exported"},
	} {
		if !slices.ContainsFunc(all, func(r Relocation) bool { return r == want || want == Relocation{0, r.Kind, r.Addend, r.Symbol} }) {
			t.Errorf("%+v is not among %+v (%v)", want, all, err)
		}
	}
}

func checkWithoutSections(t *testing.T, whole *File) {
	image := slices.Clone(whole.Image())
	size := whole.CPU.WordSize
	clear(image[24+2*size:][:size]) // e_shoff
	bare, err := Parse("bare", image)
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range []*File{whole, bare} {
		older, newer := symbol(t, f, "api", "V1"), symbol(t, f, "api", "V2")
		if older.Default || !newer.Default || older.Addr != symbol(t, whole, "old", "").Addr || newer.Addr != symbol(t, whole, "new", "").Addr {
			t.Errorf("%s: the versions are %+v and %+v", f.Path, older, newer)
		}
	}
	if all, _ := bare.Symbols(); len(all) != 6 || len(bare.Sections) > 0 || !bytes.Equal(bare.BuildID, whole.BuildID) {
		t.Errorf("without sections, the symbols are %+v and the build id %x", all, bare.BuildID)
	}
}

func TestPackedRelocations(t *testing.T) {
	checkRelocations(t, library(t, "gcc -Wl,-z,pack-relative-relocs", "readelf -d t | grep -q RELR"))
}

func TestStaticProgramHasItsIRelatives(t *testing.T) {
	f, err := Open(fixture.C(t, "gcc -static", "int main(void) {}"))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	all, err := f.Relocations()
	if want := strings.Count(fixture.Sh(t, ".", "readelf -rW "+f.Path), "IRELATIV"); len(all) != want || want == 0 || all[0].Kind != IRelative {
		t.Errorf("got %d relocations, want %d (%v)", len(all), want, err)
	}
}

func TestCompressedSections(t *testing.T) {
	for _, method := range []string{"zlib", "zlib-gnu", "zstd"} {
		f := library(t, "gcc", "objcopy --dump-section .debug_info=t.plain t; objcopy --compress-debug-sections="+method+" t")
		want, header := fixture.Sh(t, ".", "cat "+f.Path+".plain"), f.SectionHeader(".debug_info")
		if got, err := f.Section(".debug_info"); string(got) != want || header.Size >= uint64(len(want)) {
			t.Errorf("%s: %d bytes gave %d, want %d (%v)", method, header.Size, len(got), len(want), err)
		}
		if method == "zlib-gnu" {
			continue
		}
		for claim, want := range map[uint64]string{1 << 40: "the limit is 2 GiB", 1 << 30: "the limit is 64 MiB", 1 << 25: "does not hold", 5: "does not hold"} {
			image := slices.Clone(f.Image())
			binary.LittleEndian.PutUint64(image[header.Offset+8:], claim)
			liar, _ := Parse("liar", image)
			if _, err := liar.Section(".debug_info"); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s, with a claim of %d: got %v", method, claim, err)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	dir := fixture.Dir(t, map[string]string{"script": "#!/bin/sh\n", "text": "hello", "empty": "", "short": "\x7fELF\x02",
		"s390": "\x7fELF\x02\x02\x01" + strings.Repeat("\x00", 10) + "\x02\x00\x16"})
	fixture.Sh(t, dir, "mkfifo fifo")
	for name, want := range map[string]string{
		"absent": "no such file", "": "a directory", "fifo": "not a regular file", "script": `a script, not an ELF file; name the program that it runs`,
		"text": "not an ELF file", "empty": "not an ELF file", "short": "the ELF header is damaged", "s390": "EM_S390",
	} {
		if _, err := Open(dir + "/" + name); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), dir) {
			t.Errorf("%q: got %v, want %q", name, err, want)
		}
	}
}

// readAll decodes all of an image, checks that errors name it, and reports whether there was one.
func readAll(t *testing.T, image []byte) (damaged bool) {
	note := func(_ any, err error) {
		if damaged = damaged || err != nil; err != nil && !strings.HasPrefix(err.Error(), "image: ") {
			t.Errorf("%q does not name the file", err)
		}
	}
	f, err := Parse("image", image)
	if note(f, err); err != nil {
		return true
	}
	note(f.Symbols())
	note(f.Relocations())
	note(f.Pointers())
	note(f.Notes(".note.gnu.build-id"))
	for _, s := range f.Sections {
		note(s.Data())
		f.Executable(s.Addr)
	}
	return damaged
}

func TestDamage(t *testing.T) {
	for _, compiler := range []string{"gcc -gz -fuse-ld=lld", "arm-linux-gnueabihf-gcc"} {
		good, random, noticed := library(t, compiler, "").Image(), rand.New(rand.NewPCG(1, 2)), 0
		for range 3000 {
			image := slices.Clone(good)
			for range 8 {
				image[random.IntN(len(image))] = []byte{0, 0xff, byte(random.Uint32())}[random.IntN(3)]
			}
			if readAll(t, image) {
				noticed++
			}
		}
		if noticed < 100 || readAll(t, good) {
			t.Errorf("%s: %d mutations were noticed", compiler, noticed)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(slices.Clone(library(f, "gcc -gz -fuse-ld=lld", "").Image()))
	f.Add(slices.Clone(library(f, "i686-linux-gnu-gcc", "").Image()))
	f.Fuzz(func(t *testing.T, image []byte) { readAll(t, image) })
}
