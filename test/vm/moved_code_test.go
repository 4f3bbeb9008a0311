//go:build vm

package vm

import (
	"path/filepath"
	"testing"

	"probescript/test/fixture"
	"probescript/tools/guest"
)

// mover calls work three times, moves it to anonymous memory from among many mappings, and calls it again.
const mover = `#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
__attribute__((noipa, section("hot"), aligned(4096))) int work(int n) { return n + 1; }
__asm__(".pushsection hot,\"ax\"\n.subsection 1\n.balign 4096\n.popsection");
static void *page(int access) { return mmap(0, 4096, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
int main(void)
{
	int sum = work(work(work(0)));
	for (int i = 0; i < 500; i++)
		page(i % 2 ? PROT_READ : PROT_NONE);
	char *copy = memcpy(page(PROT_READ | PROT_WRITE), work, 4096);
	__builtin___clear_cache(copy, copy + 4096);
	mprotect(copy, 4096, PROT_READ | PROT_EXEC);
	mremap(copy, 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED, work);
	printf("%d\n", work(sum));
}`

// movedCode checks that the watcher can read this kernel's mappings.
func movedCode(t *testing.T, b *batch) {
	t.Run("moved_code", func(t *testing.T) {
		cd := b.ship(filepath.Dir(fixture.C(t, b.compiler()+" -g -O2 -static", mover)))
		const script = `p = probe("work", {}, function() end) run() print(p:stats().hits .. " " .. why(p))`
		prints(t, b.run(t, guest.Job{Script: cd + "probescript -q -e '" + script + "' -- ./t"})[0], "4\n3 at_least\n")
	})
}

// copier calls work, and then a copy of it at another address.
const copier = `#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
__attribute__((noipa)) int work(int n) { return (n * 37 + 5) ^ n >> 3; }
int main(void)
{
	char *copy = memcpy(mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), work, 64);
	__builtin___clear_cache(copy, copy + 64);
	printf("%d\n", work(0) + ((int (*)(int))copy)(1));
}`

// copiedCode checks that a thread which traps in a copy waits for the guard on this kernel.
func copiedCode(t *testing.T, b *batch) {
	t.Run("copied_code", func(t *testing.T) {
		cd := b.ship(filepath.Dir(fixture.C(t, b.compiler()+" -g -O2 -static", copier)))
		const script = `p = probe("work", {}, function() end) run() print(p:stats().hits .. " " .. why(p))`
		prints(t, b.run(t, guest.Job{Script: cd + "probescript -q -e '" + script + "' -- ./t"})[0], "47\n1 at_least\n")
	})
}
