//go:build vm

package vm

import (
	"strings"
	"testing"

	"probescript/test/fixture"
	"probescript/tools/guest"
)

// byBTF is what testdata/btf/trace.lua prints of t.c.
const byBTF = `vfs_write	5	hello	note	vfs_write	ksys_write	true	nil
vfs_write	5	hello	note	vfs_write	ksys_write	true	seen
vfs_read	7	lohello	3	10	true	pread64	true
do_mmap	12288
m_show	unsupported	true
m_show	unsupported	true
sys_enter_unshare 0x40000000
nf_conntrack_init_net	1	0
`

func withoutDWARF(t *testing.T, b *batch) {
	dir := t.TempDir()
	fixture.Sh(t, "testdata/btf", "cp trace.lua '"+dir+"'; "+b.compiler()+" -static -o '"+dir+"/t' t.c")
	cd := b.ship(dir)
	b.Modules = append(b.Modules, "nf_nat")
	// The tracefs back end cannot follow an entry's pointer at the return.
	lesser := strings.NewReplacer("lohello\t3\t10", "nil\t3\tnil", "12288", "nil").Replace(byBTF)
	for backend, want := range map[string]string{"bpf": byBTF, "tracefs": lesser} {
		t.Run("btf/"+backend, func(t *testing.T) {
			got := b.run(t, guest.Job{Script: cd + "probescript --backend " + backend + " trace.lua -- ./t"})[0]
			prints(t, got, want)
			says(t, got, 0, got.Stderr, "calls that the compiler inlined are not seen")
		})
	}
}
