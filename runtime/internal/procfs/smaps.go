package procfs

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

// The flags of a region that is registered with a userfaultfd, by the faults that it sends there.
const (
	UffdMissing      = "um"
	UffdMinor        = "ui"
	UffdWriteProtect = "uw"
)

// HasRegionWith reports whether a thread's process has a region with one of some flags. To find out, the kernel walks all
// the page tables.
func HasRegionWith(tid int, flags ...string) bool {
	smaps, err := os.Open(fmt.Sprintf("/proc/%d/smaps", tid))
	if err != nil {
		return false
	}
	defer smaps.Close()
	return hasVMFlag(smaps, flags...)
}

// hasVMFlag reports whether some region has any of the flags on its VmFlags line (proc_pid_smaps(5)).
func hasVMFlag(smaps io.Reader, wanted ...string) bool {
	for lines := bufio.NewScanner(smaps); lines.Scan(); {
		flags, ok := strings.CutPrefix(lines.Text(), "VmFlags:")
		if ok && slices.ContainsFunc(strings.Fields(flags), func(flag string) bool { return slices.Contains(wanted, flag) }) {
			return true
		}
	}
	return false
}
