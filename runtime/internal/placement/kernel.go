package placement

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// Kernel has the quirks of a kernel that make some uprobes unsafe. Each is looked up only when it matters.
type Kernel struct {
	// HasShadowStacks reports whether a program could have a shadow stack, which many kernels forget when they emulate a
	// call or replace a return address.
	HasShadowStacks func() bool
	// CallsAtNop5 reports whether it turns a uprobe on a 5-byte nop into a call, which writes below the stack pointer.
	CallsAtNop5 func() bool
	// FiltersReturns reports whether its return probe makes a system call that a seccomp filter can refuse, which kills
	// the program.
	FiltersReturns func() bool
}

// Running is the kernel under this process.
var Running = Kernel{sync.OnceValue(hasShadowStacks), sync.OnceValue(callsAtNop5), sync.OnceValue(filtersReturns)}

func hasShadowStacks() bool {
	file, err := os.Open("/proc/cpuinfo")
	if err != nil {
		return true
	}
	defer file.Close()
	const firstCPU = 4096
	text, _ := io.ReadAll(io.LimitReader(file, firstCPU))
	return slices.ContainsFunc(strings.Fields(string(text)), func(flag string) bool { return flag == "user_shstk" || flag == "gcs" })
}

// callsAtNop5 tries the system call uprobe, which the trampoline of such a kernel makes. That gives any other caller
// ENXIO, and the fix changed it to EPROTO.
func callsAtNop5() bool {
	const sysUprobe = 336 // on x86-64, which alone has such points
	_, _, errno := unix.RawSyscall(sysUprobe, 0, 0, 0)
	return errno == unix.ENXIO
}

func filtersReturns() bool {
	var name unix.Utsname
	_ = unix.Uname(&name) // it fails only for a bad pointer
	return runtime.GOARCH == "amd64" && releaseFiltersReturns(unix.ByteSliceToString(name.Release[:]))
}

// releaseFiltersReturns goes by the version. Linux 6.11 brought the system call, and the fix for CVE-2025-21834 lets it pass any filter.
func releaseFiltersReturns(release string) bool {
	var major, minor, patch int
	n, _ := fmt.Sscanf(release, "%d.%d.%d", &major, &minor, &patch)
	return n < 2 || major == 6 && (minor == 11 || minor == 12 && patch < 14 || minor == 13 && patch < 3)
}
