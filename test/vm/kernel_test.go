//go:build vm

package vm

import (
	"strings"
	"testing"

	"probescript/test/fixture"
	"probescript/tools/guest"
)

var kprobeBackends = []string{"bpf", "tracefs"}

// specimenScript's values are those in the first comment of specimen.c.
const specimenScript = `
probe("module/specimen.ko:specimen_handle", {"n", "order->name", "order->label", "order->size.height", "specimen_calls"},
  function(e) print(e.func, e.n, e.name, e.label, e.height, e.specimen_calls) end)
probe("module/specimen.ko:specimen_twice", {"value"}, function(e) print(e.func, e.value) end)
probe("module/specimen.ko:specimen_price", {"rate"}, function(e) print(e.func, e.rate) end)
probe("module/specimen.ko:specimen_price%return", function(e) print("price", e.retval) end)
probe("module/specimen.ko:specimen_handle:6", {"total"}, function(e) print("total", e.total) end)
probe("module/specimen.ko:specimen_handle%return", {"n", "calls=$exit(specimen_calls)"}, function(e) print(e.n, e.retval, e.calls) end)
`

const specimenOutput = `specimen_handle	5	widget	crate	4	0
specimen_twice	105
specimen_twice	205
specimen_price	7
price	47
total	667
5	667	1
specimen_handle	6	widget	crate	4	1
specimen_twice	106
specimen_twice	206
specimen_price	7
price	55
total	679
6	679	2
`

func moduleByDWARF(t *testing.T, b *batch) {
	module := addModule(t, b)
	for _, backend := range kprobeBackends {
		t.Run("module/"+backend, func(t *testing.T) {
			want := specimenOutput
			if backend == "tracefs" { // a fetch argument cannot follow an address that was kept from the entry
				want = strings.NewReplacer("667\t1", "667\tnil", "679\t2", "679\tnil").Replace(want)
			}
			prints(t, b.run(t, guest.Job{Script: reload + "probescript --backend " + backend + " -e '" + specimenScript +
				"' -- sh -c 'cd /sys/module/specimen/parameters; echo 5 >trigger; echo 6 >trigger'"})[0], want)
		})
	}
	dir := t.TempDir()
	fixture.Sh(t, dir, `printf '\4\0\0\0\4\0\0\0\3\0\0\0GNU\0\1\2\3\4' >note
			`+strings.TrimSuffix(b.compiler(), "gcc")+`objcopy --update-section .note.gnu.build-id=note '`+module+`' specimen.ko`)
	b.Files["other"] = dir
	for name, c := range map[string]struct{ before, spec, want string }{
		"freed":      {reload, "module/specimen.ko:specimen_setup", "__init code, which the kernel has freed"},
		"other_id":   {reload, "other/specimen.ko:specimen_handle", "has the build id 01020304, but the loaded module specimen has "},
		"not_loaded": {reload + "rmmod specimen\n", "module/specimen.ko:specimen_handle", "the module specimen is not loaded"},
		"no_dwarf":   {"", "kernel:vfs_read:11", "linux-image-"},
	} {
		t.Run("module/"+name, func(t *testing.T) {
			got := b.run(t, guest.Job{Script: c.before + `probescript -e 'probe("` + c.spec + `", print)' -- true`})[0]
			if got.Status == 0 || !strings.Contains(got.Stderr, c.want) {
				t.Errorf("got %+v; want a failure that says %q", got, c.want)
			}
		})
	}
}
