package procfs

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

// UsesUserfaultfd reports whether a thread's process has registered any memory with a userfaultfd.
func UsesUserfaultfd(tid int) bool {
	smaps, err := os.Open(fmt.Sprintf("/proc/%d/smaps", tid))
	if err != nil {
		return false
	}
	defer smaps.Close()
	return hasVMFlag(smaps, "um", "uw", "ui") // for missing pages, write protection and minor faults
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
