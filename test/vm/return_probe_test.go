//go:build vm

package vm

import (
	"path/filepath"
	"strings"
	"testing"

	"probescript/test/fixture"
	"probescript/tools/guest"
)

// sandboxedLeaker dies of the system call of the kernel's return probe, if that passes through its seccomp filter.
const sandboxedLeaker = `#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/prctl.h>
int main(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 335, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, filter}))
		return 1;
	for (int i = 0; i < 3; i++)
		free(realloc(malloc(10), 500)), malloc(32);
}`

// leaksInASandbox runs a script that asks for the kernel's return probe, whether or not that is safe on this kernel.
func leaksInASandbox(t *testing.T, b *batch) {
	t.Run("leaks", func(t *testing.T) {
		cd := b.ship(filepath.Dir(fixture.C(t, b.compiler()+" -g -w", sandboxedLeaker)))
		result := b.run(t, guest.Job{Script: cd + "probescript -q leaks -- ./t"})[0]
		if result.Status != 0 || !strings.Contains(result.Stdout, "not freed: 96 bytes in 3 blocks\n") {
			t.Errorf("%+v", result)
		}
		t.Log(result.Stdout)
	})
}
