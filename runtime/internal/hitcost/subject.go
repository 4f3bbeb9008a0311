package hitcost

import (
	"encoding/binary"
	"os"
	"runtime/debug"
	"time"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
)

// subjectName is argv[0] of the copy. It writes its timings at once, and again for each byte that it reads.
const subjectName = "probescript (timing a hit)"

// The best of some short batches counts, since the others may have been preempted.
const batches, batchSize = 12, 25

// These return at once. Each but stepped begins with a nop.
func emulated()
func stepped()
func returning()
func copying()

// addresses returns those of the four. A func value would lead to a wrapper.
func addresses() (emulated, stepped, returning, copying addr.Runtime)

func entries() (all [Kinds]addr.Runtime) {
	all[Emulated], all[Stepped], all[Return], all[Byte] = addresses()
	return all
}

func init() {
	if len(os.Args) != 1 || os.Args[0] != subjectName {
		return
	}
	debug.SetGCPercent(-1)                                              // no stack is unwound past a return probe
	_ = unix.Prctl(unix.PR_SET_PTRACER, uintptr(os.Getppid()), 0, 0, 0) // It fails where there is no Yama.
	for err := error(nil); err == nil; _, err = os.Stdin.Read(make([]byte, 1)) {
		_ = binary.Write(os.Stdout, binary.NativeEndian, timeCalls()) // if the reader has gone, so has the writer of the input
	}
	os.Exit(0)
}

func timeCalls() (best timings) {
	var stack [copied]byte // for the copy to be of
	calls := [Kinds]func(){
		Emulated: emulated, Stepped: stepped, Return: returning, Byte: copying, InKernel: func() { stack[unix.Getppid()%copied]++ },
	}
	for range batches {
		for kind, call := range calls {
			began := time.Now()
			for range batchSize {
				call()
			}
			if took := time.Since(began); best[kind] == 0 || took < best[kind] {
				best[kind] = took
			}
		}
	}
	return best
}
