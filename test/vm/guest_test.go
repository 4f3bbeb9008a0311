//go:build vm

package vm

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"probescript/test/fixture"
	"probescript/tools/guest"
)

// These start the scripts that need the module absent, or newly loaded.
const (
	unload = "rmmod specimen 2>/dev/null\n"
	reload = unload + "insmod module/specimen.ko\n"
)

// addModule builds testdata/module and gives it to the guest as module/specimen.ko. It returns the file's path here.
func addModule(t *testing.T, b *batch) string {
	t.Helper()
	if b.Files["module"] == "" {
		b.Files["module"] = filepath.Join(b.dir, "module")
		if err := b.Kernel.BuildModules("testdata/module", b.Files["module"]); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(b.Files["module"], "specimen.ko")
}

// guestItself checks what the other tests rely on.
func guestItself(t *testing.T, b *batch) {
	t.Run("guest/results", func(t *testing.T) {
		got := b.run(t,
			guest.Job{Script: `printf 'a\0\377\r\n'; id -u >&2; exit 3`, User: guest.Nobody},
			guest.Job{Script: "yes | head -c 1000000; kill -KILL $$"})
		if want := (guest.Result{Stdout: "a\x00\xff\r\n", Stderr: "65534\n", Status: 3, CPU: got[0].CPU}); got[0] != want {
			t.Errorf("got %+v; want %+v", got[0], want)
		}
		if got[1].Stdout != strings.Repeat("y\n", 500000) || got[1].Status != 137 {
			t.Errorf("%d bytes and status %d; want a million and 137", len(got[1].Stdout), got[1].Status)
		}
	})
	t.Run("guest/limit", func(t *testing.T) {
		i := len(b.jobs)
		b.jobs = append(b.jobs, guest.Job{Script: "sleep 1000", Limit: time.Second})
		if b.run(t); !b.results[i].TimedOut {
			t.Errorf("got %+v; want a timeout", b.results[i])
		}
	})
	t.Run("guest/dependencies", func(t *testing.T) {
		b.Modules = append(b.Modules, "nf_nat")
		prints(t, b.run(t, guest.Job{Script: "cd /sys/module; cat nf_nat/initstate nf_conntrack/initstate"})[0], "live\nlive\n")
	})
	t.Run("guest/module", func(t *testing.T) {
		symbols := fixture.Sh(t, ".", "nm '"+addModule(t, b)+"'")
		if !strings.Contains(symbols, "specimen_price.constprop.0.isra.0") || strings.Contains(symbols, "specimen_twice") {
			t.Errorf("specimen_price should be a clone, and specimen_twice only inlined:\n%s", symbols)
		}
		prints(t, b.run(t, guest.Job{Script: reload + `cd /sys/module/specimen/parameters
				cat result; echo 5 >trigger; cat result; rmmod specimen`})[0], "42\n667\n")
	})
}
