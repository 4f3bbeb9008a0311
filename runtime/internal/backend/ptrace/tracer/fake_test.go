package tracer

import (
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/backend/ptrace/seccomp"
	"probescript/runtime/internal/backend/ptrace/step"
	"probescript/runtime/internal/procfs"
	"probescript/test/fixture"
)

// The table tests trace nothing. Their thread has the ids of the test process, so its descriptors are the test's own.
// Its memory and its mappings are plain files, in place of those in /proc.

// The mappings of a made-up program, and some addresses in them.
const (
	programHeader = "10000-11000 r--p 00000000 08:01 7 /bin/program\n"
	programText   = "11000-12000 r-xp 00001000 08:01 7 /bin/program\n"
	libcText      = "20000-21000 r-xp 00001000 08:01 8 /lib/libc.so.6\n"
	heap          = "30000-32000 rw-p 00000000 00:00 0 [heap]\n"

	inProgram, inLibc, inHeap = 0x11100, 0x20100, 0x30000
)

var programFile = procfs.FileID{Device: unix.Mkdev(8, 1), Inode: 7}

// prologue is the x86-64 code at inProgram, and trapped is the same with a breakpoint.
const (
	prologue = "\x55\x48\x89\xe5\x41\x57\x41\x56\x53\x48\x83\xec\x28\x89\x7d"
	trapped  = "\xcc\x48\x89\xe5\x41\x57\x41\x56\x53\x48\x83\xec\x28\x89\x7d"
)

type args = [6]uint64

// forbidAll is what the tracer records for a seccomp filter that it could not read.
var forbidAll = []seccomp.Filter{nil}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fileWith(t *testing.T, text string) *os.File {
	file := os.NewFile(uintptr(must(unix.MemfdCreate("fake", unix.MFD_CLOEXEC))), "fake")
	t.Cleanup(func() { file.Close() })
	must(file.WriteString(text))
	return file
}

// fakeThread returns the only thread of a new tracer. It is in no call, and its memory is all zeros.
func fakeThread(t *testing.T) *thread {
	tr := &tracer{
		out: newReporter(io.Discard, strings.NewReader("")), usesUserfaultfd: true, // so that memory is read through mem
		threads: map[int]*thread{}, inexact: map[backend.PointID]bool{}, warned: map[string]bool{},
	}
	s := &addressSpace{
		mem: fileWith(t, ""), usesUserfaultfd: &tr.usesUserfaultfd, checking: map[procfs.FileID]bool{},
		breakpoints: map[uint64]*breakpoint{}, unmapped: map[uint64]breakpoint{}, copies: map[uint64]*copiedBreakpoint{},
	}
	s.poke(1<<20, []byte{0})
	s.remap(t, programHeader+programText+libcText+heap)
	return tr.addThread(os.Getpid(), tr.newProcess(os.Getpid(), s))
}

// fakeCall returns a thread that has just entered an x86-64 call from libc.
func fakeCall(t *testing.T, name sysName, a args) *thread {
	th := fakeThread(t)
	th.noteCall(abiAMD64, abiAMD64.numbers[name], a, inLibc, inHeap+0x1000)
	th.call.active, th.call.began, th.hasStopped = true, time.Now(), true
	return th
}

// change applies a row's changes to a thread, if it has any.
func (th *thread) change(how func(*thread)) *thread {
	if how != nil {
		how(th)
	}
	return th
}

// addSibling gives a thread's process another thread, with an id that no real thread has.
func (th *thread) addSibling() *thread {
	return th.tracer.addThread(noTID-th.threadCount, th.process)
}

func (s *addressSpace) remap(t *testing.T, maps string) {
	s.maps = fileWith(t, maps)
	s.regions, s.protections = s.readMaps(), nil
}

// addPoint makes the tracer know of point 1, at inProgram, and returns a breakpoint for it that is not recorded yet.
func (t *tracer) addPoint() *breakpoint {
	const offset = inProgram - 0x10000
	original := Original{step.AMD64, prologue[:1], prologue}
	t.points = map[procfs.FileID]map[addr.Offset][]*Point{programFile: {offset: {{ID: 1, Address: offset}}}}
	t.originals = map[procfs.FileID]map[addr.Offset]Original{programFile: {offset: original}}
	t.segments = map[procfs.FileID][]Segment{programFile: {{0, 0, 0x800}, {0x1000, 0x1000, 0x1000}}}
	return &breakpoint{patch: patch{file: programFile, offset: offset}, Original: original}
}

// descriptors holds one of each kind of file that the tables need. All block, unless their names say otherwise.
type descriptors struct {
	regular, zero, pipe, fullPipe, nonblockingPipe uint64
	// stream is a Unix socket with the default settings. tuned has SO_RCVLOWAT 10, SO_RCVTIMEO 3 s and SO_SNDTIMEO 4 s.
	stream, tuned, datagram uint64
	// tcp is not connected, and has SO_SNDTIMEO 4 s.
	tcp uint64
	// These are terminals. vmin has VMIN 5 and VTIME 20, and vtime has only VTIME 20.
	canonical, vmin, vtime uint64
}

const pipeCapacity = 1 << 16

func openDescriptors(t *testing.T) (d descriptors) {
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	keep := func(fd int, err error) uint64 {
		check(err)
		t.Cleanup(func() { unix.Close(fd) })
		return uint64(fd)
	}
	pipe := func(flags int) uint64 {
		var ends [2]int
		check(unix.Pipe2(ends[:], flags|unix.O_CLOEXEC))
		keep(ends[0], nil)
		must(unix.FcntlInt(uintptr(ends[1]), unix.F_SETPIPE_SZ, pipeCapacity))
		return keep(ends[1], nil)
	}
	socket := func(family, kind int) uint64 { return keep(unix.Socket(family, kind|unix.SOCK_CLOEXEC, 0)) }
	setTimeout := func(fd uint64, option int, length time.Duration) {
		value := unix.NsecToTimeval(int64(length))
		check(unix.SetsockoptTimeval(int(fd), unix.SOL_SOCKET, option, &value))
	}
	terminal := func(mode unix.Termios, vmin, vtime uint8) uint64 {
		fd := keep(unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC, 0))
		mode.Cflag, mode.Cc[unix.VMIN], mode.Cc[unix.VTIME] = unix.CS8|unix.CREAD, vmin, vtime
		check(unix.IoctlSetTermios(int(fd), unix.TCSETS, &mode))
		return fd
	}
	d = descriptors{
		regular: uint64(fileWith(t, "").Fd()), zero: keep(unix.Open("/dev/zero", unix.O_RDWR|unix.O_CLOEXEC, 0)),
		pipe: pipe(0), fullPipe: pipe(0), nonblockingPipe: pipe(unix.O_NONBLOCK),
		stream: socket(unix.AF_UNIX, unix.SOCK_STREAM), tuned: socket(unix.AF_UNIX, unix.SOCK_STREAM),
		datagram: socket(unix.AF_UNIX, unix.SOCK_DGRAM), tcp: socket(unix.AF_INET, unix.SOCK_STREAM),
		canonical: terminal(unix.Termios{Lflag: unix.ICANON}, 5, 20), vmin: terminal(unix.Termios{}, 5, 20), vtime: terminal(unix.Termios{}, 0, 20),
	}
	must(unix.Write(int(d.fullPipe), make([]byte, pipeCapacity)))
	check(unix.SetsockoptInt(int(d.tuned), unix.SOL_SOCKET, unix.SO_RCVLOWAT, 10))
	setTimeout(d.tuned, unix.SO_RCVTIMEO, 3*time.Second)
	setTimeout(d.tuned, unix.SO_SNDTIMEO, 4*time.Second)
	setTimeout(d.tcp, unix.SO_SNDTIMEO, 4*time.Second)
	return d
}

// needPidfdGetfd skips a test that reads the settings of a descriptor. Without that call, only a tracee can be asked.
func needPidfdGetfd(t *testing.T, d descriptors) {
	fd, err := fakeThread(t).dupFD(d.zero)
	if err != nil {
		fixture.Lacks(t, "needs pidfd_getfd")
	}
	unix.Close(fd)
}
