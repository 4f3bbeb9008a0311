package tracer

import (
	"sync"

	"golang.org/x/sys/unix"
)

// The tracer keeps two files open for each address space. If it ran out of descriptors, it could neither read /proc nor
// remove the breakpoints that a child has inherited. So it keeps a reserve, and beyond that leaves new processes unprobed.

const whyNoDescriptors = "there are too many processes for the limit on open files; raise it with ulimit -n"

var descriptorLimit = sync.OnceValue(func() uint64 {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // It fails only for an unknown resource.
	return limit.Cur
})

// lacksDescriptors reports whether only the reserve is left. The kernel gives out the lowest free number.
func lacksDescriptors() bool {
	fd, err := unix.Dup(unix.Stdin)
	if err != nil {
		return true
	}
	unix.Close(fd)
	return uint64(fd) >= descriptorLimit()/4*3
}

// mayKeep reports whether a descriptor may stay open merely to save time.
func mayKeep(fd uintptr) bool { return uint64(fd) < descriptorLimit()/4 }
