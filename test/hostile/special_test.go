package hostile

import (
	"testing"

	"probescript/test/fixture"
)

// Each file that a program can name is in turn something that blocks or has no end. pagemap is a regular file of
// hundreds of gigabytes, which says that it is empty. The program has no build id, so its debug file is checked by CRC.
func TestSpecialFilesNeitherBlockNorAreReadWithoutEnd(t *testing.T) {
	for kind, special := range map[string]string{
		"FIFO": "mkfifo", "device": "ln -s /dev/zero", "endless": "ln -s /proc/self/pagemap", "sparse": `sh -c 'cp twin $0; truncate -s 1T $0'`,
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			dir := fixture.Dir(t, map[string]string{"t.c": small, "lib.c": "void g(void) {}"})
			fixture.Sh(t, dir, `
				gcc -g -o t t.c; gcc -g -Wl,--build-id=none -o bare t.c
				objcopy --only-keep-debug bare t.debug; objcopy --strip-debug --add-gnu-debuglink=t.debug bare linked
				cp t shares; cp t twin; dwz -m common -M "$PWD/common" shares twin
				gcc -g -gsplit-dwarf -c t.c; gcc -o split t.o
				gcc -shared -o libodd.so lib.c; gcc -o needs t.c -L. -Wl,--no-as-needed -lodd -Wl,-rpath,'$ORIGIN'
				for name in t.c t.debug common t.dwo split.dwp libodd.so m.ko.xz; do rm -f $name; `+special+` $name; done`)
			capped(t, dir, "lines", "./t:f").gives(t, 0, "t.c was not found")
			capped(t, dir, "lines", "--source-dir", ".", "./t:f").gives(t, 0, "t.c was not found")
			capped(t, dir, "define", "./linked:f", "p").gives(t, 1, "t.debug (")
			capped(t, dir, "define", "./shares:f", "p").gives(t, 1, "common (")
			capped(t, dir, "define", "./split:f", "p").gives(t, 1, "t.dwo")
			capped(t, dir, "list", "./libodd.so").gives(t, 1, "libodd.so")
			capped(t, dir, "list", "./m.ko.xz").gives(t, 1, "m.ko.xz")
			capped(t, dir, "-e", `list("libodd")`, "--", "./needs").gives(t, 1, "libodd")
		})
	}
}
