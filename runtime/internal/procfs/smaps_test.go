package procfs

import (
	"strings"
	"testing"
)

func TestHasVMFlag(t *testing.T) {
	for smaps, want := range map[string]bool{
		"VmFlags: rd wr mr mw me ac \n":                           false,
		"VmFlags: rd ex \nRss: 4 kB\nVmFlags: rd wr um ac \n":     true,
		"VmFlags: rd wr uw\n":                                     true,
		"1000-2000 r--p 00000000 fe:10 77 /a um \nVmFlags: rd \n": false,
	} {
		if got := hasVMFlag(strings.NewReader(smaps), "um", "uw"); got != want {
			t.Errorf("%q gave %t", smaps, got)
		}
	}
}
