package endings

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"
)

// uprobeEvents returns a path to that file of tracefs, in a mount that no one else sees.
var uprobeEvents = sync.OnceValues(func() (string, error) {
	context, err := unix.Fsopen("tracefs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return "", err
	}
	defer unix.Close(context)
	if err := unix.FsconfigCreate(context); err != nil {
		return "", err
	}
	root, err := unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, 0)
	return fmt.Sprintf("/proc/self/fd/%d/uprobe_events", root), err
})

// footprint is what one run of probescript has in the kernel.
type footprint struct {
	*tracer
	backend string
	// objects are BPF's, each a kind and an id. The kernel does not soon give an id out again.
	objects map[[2]string]bool
	// locks are copies of the descriptors that mark its tracefs events as in use. While they are open, no other test's
	// trace removes what this one leaves.
	locks []*os.File
}

// footprint reads that from the descriptors of a live trace.
func (tr *tracer) footprint(backend string) *footprint {
	tr.Helper()
	f, pid := &footprint{tracer: tr, backend: backend, objects: map[[2]string]bool{}}, tr.cmd.Process.Pid
	pidfd, err := unix.PidfdOpen(pid, 0)
	tr.must(err)
	defer unix.Close(pidfd)
	tr.Cleanup(f.release)
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	tr.must(err)
	for _, path := range descriptors {
		info, _ := os.ReadFile(strings.Replace(path, "/fd/", "/fdinfo/", 1)) // it may have been closed since
		for _, id := range regexp.MustCompile(`(?m)^(prog|map|link)_id:\s+(\d+)`).FindAllStringSubmatch(string(info), -1) {
			f.objects[[2]string(id[1:])] = true
		}
		if name, _ := os.Readlink(path); backend == "tracefs" && strings.HasSuffix(name, "/uprobe_events") {
			if fd, err := unix.PidfdGetfd(pidfd, tr.number(filepath.Base(path)), 0); err == nil {
				f.locks = append(f.locks, os.NewFile(uintptr(fd), name))
			}
		}
	}
	if backend == "bpf" && len(f.objects) == 0 || backend == "tracefs" && (f.events() == "" || f.locks == nil) {
		tr.Fatalf("a live trace with %s has nothing in the kernel", backend)
	}
	return f
}

func (f *footprint) release() {
	for _, lock := range f.locks {
		lock.Close()
	}
	f.locks = nil
}

// events returns the trace's lines of uprobe_events.
func (tr *tracer) events() string {
	return tr.eventsNamed(fmt.Sprintf("probescript_%d_", tr.cmd.Process.Pid))
}

func (s *stage) eventsNamed(prefix string) string {
	// The kernel lists by position, so it can pass over a line when another process removes an earlier one.
	path, err := uprobeEvents()
	s.must(err)
	found := ""
	for try := 0; try < 3 && found == ""; try++ {
		for line := range strings.Lines(s.read(path)) {
			if strings.Contains(line, ":"+prefix) {
				found += line
			}
		}
	}
	return found
}

// awaitNoObjects waits, since the kernel frees some of them after a grace period.
func (f *footprint) awaitNoObjects() {
	f.Helper()
	for object := range f.objects {
		f.await(fmt.Sprint("the end of ", object), func() bool {
			var opened io.Closer
			var err error
			switch id := f.number(object[1]); object[0] {
			case "prog":
				opened, err = ebpf.NewProgramFromID(ebpf.ProgramID(id))
			case "map":
				opened, err = ebpf.NewMapFromID(ebpf.MapID(id))
			default:
				opened, err = link.NewFromID(link.ID(id))
			}
			if err == nil {
				opened.Close()
			}
			return errors.Is(err, os.ErrNotExist)
		})
	}
}

// awaitHelper waits for the events of bpf, which another process takes down.
func (tr *tracer) awaitHelper(backend string) {
	tr.Helper()
	if backend == "bpf" {
		tr.await("the helper", func() bool { return tr.events() == "" })
	}
}

func (f *footprint) wantGone() {
	f.Helper()
	f.awaitHelper(f.backend)
	f.equal(f.events(), "")
	f.awaitNoObjects()
}
