package resolver_test

import (
	"path/filepath"
	"testing"

	"probescript/resolver"
	"probescript/test/fixture"
)

func TestSignsOfUserfaultfd(t *testing.T) {
	fixture.Need(t, "clang", "ld.lld")
	const prelude = "int ioctl(int, unsigned long, void *), musl(int, long, void *);\n"
	for _, c := range []struct {
		name, source string
		want         bool
	}{
		{"UFFDIO_API", "int f(int fd, void *p) { return ioctl(fd, 0xc018aa3f, p); }", true},
		{"UFFDIO_REGISTER", "int f(int fd, void *p) { return ioctl(fd, 0xc020aa00, p); }", true},
		{"sign-extended", "int f(int fd, void *p) { return musl(fd, (int)0xc018aa3f, p); }", true},
		{"variable", "unsigned long request = 0xc020aa00;", true},
		{"crate", `const char *file = "src/userfaultfd-0.8.1/src/lib.rs";`, true},
		{"another ioctl", "int f(int fd, void *p) { return ioctl(fd, 0xc018ab3f, p) + ioctl(fd, 0xc028aa00, p); }", false},
		{"table of system calls", `const char *names[] = {"execveat", "userfaultfd"};`, false},
	} {
		for _, target := range []string{"x86_64", "i386", "aarch64", "armv7a", "thumbv7a"} {
			t.Run(c.name+"/"+target, func(t *testing.T) {
				dir := fixture.Dir(t, map[string]string{"t.c": prelude + c.source})
				fixture.Sh(t, dir, "clang -O2 -fPIC -shared -nostdlib -fuse-ld=lld t.c -o t.so --target="+target+"-linux-gnu")
				if got := (resolver.File{Path: filepath.Join(dir, "t.so")}).MayUseUserfaultfd(); got != c.want {
					t.Errorf("got %v, want %v", got, c.want)
				}
			})
		}
	}
}
