package tls

import (
	"path/filepath"
	"testing"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/test/fixture"
)

// TestMuslARM64 compiles functions that do what those of a C library do. Debian's musl 1.2.3 has errno 0xa4 bytes below the
// thread pointer, and the pointer to the DTV 8 bytes below.
func TestMuslARM64(t *testing.T) {
	fixture.Need(t, "aarch64-linux-gnu-gcc")
	dir := fixture.Dir(t, map[string]string{"c.c": `
		static char *thread(void) { char *p; __asm__("mrs %0, tpidr_el0" : "=r"(p)); return p; }
		int *__errno_location(void) { return (int *)(thread() + ERRNO); }
		char *__tls_get_addr(long *slot) { return (*(char ***)(thread() + DTV))[slot[0]] + slot[1]; }`})
	fixture.Sh(t, dir, `
		cc() { aarch64-linux-gnu-gcc -O2 -fPIC -shared -nostdlib c.c "$@"; }
		cc -DERRNO=-0xa4 -DDTV=-8 -o musl; cc -DERRNO=-0xa4 -DDTV=-8 -mbranch-protection=standard -o protected
		cc -DERRNO=-0xa4 -DDTV=8 -o older; cc -DERRNO=0x10 -DDTV=0 -o other`)
	for _, c := range []struct {
		file         string
		errno, block uint64
	}{{"musl", threadAt - 0xa4, blockAt}, {"protected", threadAt - 0xa4, blockAt}, {"older", threadAt - 0xa4, 0}, {"other", 0, 0}} {
		img := open(t, filepath.Join(dir, c.file))
		p := process{libc: img, words: map[uint64]uint64{threadAt - 8: dtvAt, dtvAt: 3, dtvAt + 3*8: blockAt}}
		address := func(e plan.Expr, err error) uint64 {
			if err != nil {
				return 0
			}
			at, _ := plan.Eval(e, p, nil)
			return at
		}
		m := Module{img, func(at addr.Link) plan.Expr { return plan.Const(libcAt + at) }}
		if errno, block := address(m.Errno()), address(m.block(plan.Const(3), nil)); errno != c.errno || block != c.block {
			t.Errorf("%s: errno is at %#x and the block at %#x; want %#x and %#x", c.file, errno, block, c.errno, c.block)
		}
	}
}
