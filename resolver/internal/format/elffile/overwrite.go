package elffile

import (
	"bytes"
	"runtime/debug"
)

// headSize is how much of a file's start tells it from another build. Linkers put the program headers and the build ids there.
const headSize = 4096

// ReadIntact runs read, which uses the file's bytes, and reports whether those were still the ones that Open found. A mapped
// file shows what is copied over it, though not a file that merely takes its name. Once it has been overwritten, read is not run.
func (f *File) ReadIntact(read func()) bool {
	if !f.mapped {
		read()
		return true
	}
	intact := false
	isSame := func() bool { return bytes.HasPrefix(f.image, f.head) }
	catchFault(func() {
		if !f.overwritten.Load() && isSame() {
			read()
			intact = isSame()
		}
	})
	if !intact {
		f.overwritten.Store(true)
	}
	return intact
}

// catchFault runs read, and reports whether that was cut short by reading a mapping past the end of its file.
func catchFault(read func()) (isFault bool) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		cause := recover()
		if _, isFault = cause.(interface{ Addr() uintptr }); cause != nil && !isFault {
			panic(cause)
		}
	}()
	read()
	return false
}
