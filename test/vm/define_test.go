//go:build vm && vmfull

package vm

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"probescript/internal/private"
	"probescript/resolver"
	"probescript/test/fixture"
	"probescript/tools/guest"
)

// debianFiles returns the folder of Debian's debug files, and its vmlinux.
func debianFiles(t *testing.T) (dir, vmlinux string) {
	t.Helper()
	dir, err := guest.AMD64.Debug()
	found, _ := filepath.Glob(dir + "/boot/vmlinux-*")
	if err != nil || len(found) != 1 {
		t.Fatalf("found %v: %v", found, err)
	}
	return dir, found[0]
}

// TestDefineOnDebian takes perf for the oracle, where that is sound.
func TestDefineOnDebian(t *testing.T) {
	dir, vmlinux := debianFiles(t)
	module := strings.TrimSpace(fixture.Sh(t, dir, `find "$PWD" -name nf_nat.ko`))
	byPerf := func(flags string) string {
		return strings.Fields(fixture.Sh(t, dir, "perf probe -k "+vmlinux+" "+flags))[1]
	}
	r := resolver.New(resolver.Config{Vmlinux: vmlinux, DebugDirs: []string{dir}})
	clone := byPerf("-m " + module + " -D l4proto_in_range")
	for spec, want := range map[string]string{
		"kernel:vfs_read:11":                byPerf("-D vfs_read:11"),
		vmlinux + ":vfs_read:11":            byPerf("-D vfs_read:11"),
		"nf_nat.ko:nf_nat_inet_in_range":    byPerf("-m " + module + " -D nf_nat_inet_in_range"),
		"nf-nat.ko:get_unique_tuple":        byPerf("-m " + module + " -D get_unique_tuple"),
		module + ":l4proto_in_range":        clone,
		"nf_nat.ko:l4proto_in_range.isra.0": clone,
		"nf_nat.ko:l4proto_in_range%return": clone,
	} {
		sites, _, err := r.Standalone(resolver.Query{Spec: spec})
		if err != nil || private.Of(&sites[0]).Points[0].Source.String() != want {
			t.Errorf("%s: got %+v, %v; want %s", spec, sites, err, want)
		}
	}
	for spec, want := range map[string]string{
		"kernel:do_syscall_64": "noinstr", "kernel:notify_die": "blacklist", "kernel:strlen": "notrace",
	} {
		if _, _, err := r.Standalone(resolver.Query{Spec: spec}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v; want a refusal that says %q", spec, err, want)
		}
	}
}

// natScript's values are those that testdata/nat/nat.c sends.
const natScript = `
local function port(n) return n % 256 * 256 + math.floor(n / 256) end
probe("kernel:vfs_read:11", {"count", "name=file->f_path.dentry->d_iname:string", "sysctl_nr_open"},
  function(e) print(e.count, e.name, e.sysctl_nr_open) end)
probe("nf_nat.ko:get_unique_tuple", {"maniptype", "to=orig_tuple->dst.u.all"}, function(e) print(e.maniptype, port(e.to)) end)
probe("nf_nat.ko:nf_nat_inet_in_range", {"from=t->src.u.all", "last=range->max_addr.ip"},
  function(e) print(port(e.from), string.format("%08x", e.last)) end)
probe("nf_nat.ko:l4proto_in_range%return", {"low=min->all"}, function(e) print(port(e.low), e.retval) end)
`

// natOutput is for a port in the range, which is tried once, and one outside it, which is tried twice.
const natOutput = `4321	zero	1048576
NF_NAT_MANIP_DST	53
NF_NAT_MANIP_SRC	53
%d	0900000a
1000	true
NF_NAT_MANIP_DST	53
NF_NAT_MANIP_SRC	53
%d	0900000a
1000	false
1000	false
`

func TestKernelByDWARF(t *testing.T) {
	inGuest(t, guest.AMD64, func(b *batch) {
		source, err := os.ReadFile("testdata/nat/nat.c")
		if err != nil {
			t.Fatal(err)
		}
		b.Files["nat"] = fixture.C(t, "gcc -static", string(source))
		b.Modules = []string{"nf_nat", "nf_conntrack_netlink"}
		// Two thirds of vmlinux are the relocations of its debug sections, which have been applied.
		dir, vmlinux := debianFiles(t)
		b.Files["/usr/lib/debug"] = t.TempDir()
		fixture.Sh(t, b.Files["/usr/lib/debug"], "mkdir boot; cp -r "+dir+"/lib .; objcopy --remove-relocations='*' "+vmlinux+" boot/"+filepath.Base(vmlinux))
		for i, backend := range kprobeBackends {
			t.Run(backend, func(t *testing.T) {
				script := fmt.Sprintf("probescript --backend %s -e '%s' -- ./nat %d %d", backend, natScript, 1500+i, 2500+i)
				prints(t, b.run(t, guest.Job{Script: script, Limit: 10 * time.Minute})[0], fmt.Sprintf(natOutput, 1500+i, 2500+i))
			})
		}
	})
}
