package tracefs

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// The strings of one hit of a uprobe share a page, and no fetch argument bounds their length. If they add up to more, the
// kernel cuts them and logs a warning, once; one without the fix for CVE-2024-50067 overruns the page.

// mayFetchStrings reports whether the kernel survives that. If not, strings are read as arrays.
var mayFetchStrings = sync.OnceValue(func() bool {
	var name unix.Utsname
	_ = unix.Uname(&name) // it fails only for a bad pointer
	ubuntu, _ := os.ReadFile("/proc/version_signature")
	panics, _ := os.ReadFile("/proc/sys/kernel/panic_on_warn")
	return strings.TrimSpace(string(panics)) == "0" &&
		cutsStrings(unix.ByteSliceToString(name.Release[:]), unix.ByteSliceToString(name.Version[:])+" "+string(ubuntu))
})

var kernelVersion = regexp.MustCompile(`\b(\d+)\.(\d+)\.(\d+)`)

// cutsStrings reports whether a kernel is known to have the fix. Debian and Ubuntu give their stable version only in
// the description.
func cutsStrings(release, description string) bool {
	fixedIn := map[int]int{1: 118, 6: 59, 11: 6} // of Linux 6
	var major, minor int
	for i, match := range kernelVersion.FindAllStringSubmatch(release+" "+description, -1) {
		var version [3]int
		for j := range version {
			version[j], _ = strconv.Atoi(match[1+j])
		}
		if i == 0 {
			major, minor = version[0], version[1]
		}
		if fixed, known := fixedIn[minor]; major == 6 && known && version[0] == major && version[1] == minor && version[2] >= fixed {
			return true
		}
	}
	return major > 6 || major == 6 && minor >= 12
}
