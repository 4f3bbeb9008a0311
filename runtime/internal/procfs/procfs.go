// Package procfs reads what /proc says about processes (proc(5)). A process may end at any moment, so one that
// cannot be read is no error to most of these functions.
package procfs

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
)

// IsOurs reports whether /proc is that of this process's PID namespace.
func IsOurs() bool {
	self, _ := os.Readlink("/proc/self")
	return self == strconv.Itoa(os.Getpid())
}

// Processes returns the ids of all.
func Processes() []int { return numbered("/proc") }

// Parents returns the parent of every process, by pid.
func Parents() map[int]int {
	parents := map[int]int{}
	for _, pid := range Processes() {
		if parent, ok := statField(pid, 4); ok {
			parents[pid] = int(parent)
		}
	}
	return parents
}

// Kin is the place of a process among the others.
type Kin struct {
	Parent int
	// Began is in hundredths of a second since boot.
	Began int64
}

// KinOf returns that of a process, if there is one.
func KinOf(pid int) (kin Kin, ok bool) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]) // from the third on
	if len(fields) <= 22-3 {
		return Kin{}, false
	}
	kin.Parent, _ = strconv.Atoi(string(fields[4-3]))
	session, _ := strconv.Atoi(string(fields[6-3]))
	kin.Began, _ = strconv.ParseInt(string(fields[22-3]), 10, 64)
	return kin, session >= 0 // That of a process which is being reaped is -1, and its parent 0.
}

// IsYounger reports whether there is a process with this pid, and it is sure to have begun less than so long ago.
func IsYounger(pid int, than time.Duration) bool {
	const tick = 10 * time.Millisecond // USER_HZ
	began, ok := statField(pid, 22)
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // fails only for an unknown clock
	const slack = 10 * tick                          // since the caller has read its clock
	return ok && time.Duration(now.Nano())-time.Duration(began)*tick+slack < than
}

// statField returns a number of /proc/PID/stat, counted as in proc_pid_stat(5).
func statField(pid, n int) (int64, bool) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The second field is the name, in parentheses, and may hold anything.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	if n-3 >= len(fields) {
		return 0, false
	}
	value, err := strconv.ParseInt(string(fields[n-3]), 10, 64)
	return value, err == nil
}

// IsSecure reports whether the exec of a process's program raised its privileges: AT_SECURE of getauxval(3).
func IsSecure(pid int) bool {
	const atSecure = 23
	vector, _ := os.ReadFile(Dir(pid) + "/auxv")
	word := 8
	if len(vector) >= 8 && binary.LittleEndian.Uint32(vector[4:]) != 0 { // a value, and not the upper half of a type
		word = 4
	}
	for ; len(vector) >= 2*word; vector = vector[2*word:] {
		if binary.LittleEndian.Uint32(vector) == atSecure {
			return vector[word] != 0
		}
	}
	return false
}

func numbered(dir string) []int {
	entries, _ := os.ReadDir(dir)
	var ids []int
	for _, entry := range entries {
		if id, err := strconv.Atoi(entry.Name()); err == nil {
			ids = append(ids, id)
		}
	}
	return ids
}

// Threads returns those of a process.
func Threads(pid int) []int { return numbered(fmt.Sprintf("/proc/%d/task", pid)) }

// Status returns a field of /proc/TID/status, or "".
func Status(tid int, field string) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", tid))
	_, rest, _ := strings.Cut(string(text), "\n"+field+":\t")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

// Signals returns a set of signals in a thread's status, such as SigPnd, with signal 1 as its lowest bit.
func Signals(tid int, field string) uint64 {
	set, _ := strconv.ParseUint(Status(tid, field), 16, 64)
	return set
}

// HasSignal reports whether a signal is in such a set.
func HasSignal(tid int, field string, signal unix.Signal) bool {
	return Signals(tid, field)>>(signal-1)&1 != 0
}

// ProcessOf returns the process that a thread belongs to, or 0 if there is no such thread.
func ProcessOf(tid int) int {
	pid, _ := strconv.Atoi(Status(tid, "Tgid"))
	return pid
}

// Dir returns a folder of /proc that shows the memory and the root of a process. That is the folder of another
// thread when the main thread has exited.
func Dir(pid int) string {
	dir := fmt.Sprintf("/proc/%d", pid)
	if _, err := os.Readlink(dir + "/exe"); os.IsNotExist(err) {
		for _, tid := range Threads(pid) {
			thread := fmt.Sprintf("/proc/%d", tid)
			if _, err := os.Readlink(thread + "/exe"); err == nil {
				return thread
			}
		}
	}
	return dir
}

// Executable returns the name of a process's program, spelled as in its regions, or "".
func Executable(pid int) string {
	name, _ := os.Readlink(Dir(pid) + "/exe")
	return TrimDeleted(name)
}

// TrimDeleted removes what the kernel appends to the name of a file that has been unlinked.
func TrimDeleted(name string) string { return strings.TrimSuffix(name, " (deleted)") }

// FileID tells mapped files apart. On overlayfs and btrfs its Device is not the one that stat reports.
type FileID struct{ Device, Inode uint64 }

// Region is a range of addresses at which a file, or anonymous memory, is mapped.
type Region struct {
	Start, End                     addr.Runtime
	Offset                         addr.Offset
	Readable, Writable, Executable bool
	// Shared says that writes go to the file, and Deleted that this has no name now.
	Shared, Deleted bool
	File            FileID
	// Name is the file's path when it was last linked.
	Name string
}

// Contains reports whether a lies in r.
func (r Region) Contains(a addr.Runtime) bool { return r.Start <= a && a < r.End }

// OffsetOf returns the position in the file of an address in r.
func (r Region) OffsetOf(a addr.Runtime) addr.Offset { return r.Offset + addr.Offset(a-r.Start) }

// Maps returns the regions of a process that map files, by address.
func Maps(pid int) ([]Region, error) {
	regions, err := AllMaps(pid)
	return slices.DeleteFunc(regions, func(r Region) bool { return r.File.Inode == 0 || !strings.HasPrefix(r.Name, "/") }), err
}

// AllMaps returns all the regions of a process, by address. The Inode of one without a file is 0.
func AllMaps(pid int) ([]Region, error) {
	text, err := os.ReadFile(Dir(pid) + "/maps")
	return parseRegions(string(text)), err
}

// ReadMaps is AllMaps for a maps file that is already open. It reads from the start each time.
func ReadMaps(maps io.ReaderAt) ([]Region, error) {
	text, err := io.ReadAll(io.NewSectionReader(maps, 0, math.MaxInt64))
	return parseRegions(string(text)), err
}

func parseRegions(text string) (regions []Region) {
	for line := range strings.Lines(text) {
		if r, ok := parseRegion(line); ok {
			regions = append(regions, r)
		}
	}
	return regions
}

// parseRegion reads "START-END PERMS OFFSET MAJOR:MINOR INODE   NAME", in which a newline is spelled \012.
func parseRegion(line string) (r Region, ok bool) {
	fields := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 6)
	if len(fields) < 6 {
		return r, false
	}
	ok = true
	number := func(text string, base int) uint64 {
		n, err := strconv.ParseUint(text, base, 64)
		ok = ok && err == nil
		return n
	}
	start, end, _ := strings.Cut(fields[0], "-")
	major, minor, _ := strings.Cut(fields[3], ":")
	perms, name := fields[1], strings.ReplaceAll(strings.TrimLeft(fields[5], " "), `\012`, "\n")
	r.Start, r.End, r.Offset = addr.Runtime(number(start, 16)), addr.Runtime(number(end, 16)), addr.Offset(number(fields[2], 16))
	r.File = FileID{unix.Mkdev(uint32(number(major, 16)), uint32(number(minor, 16))), number(fields[4], 10)}
	r.Readable, r.Writable, r.Executable = strings.Contains(perms, "r"), strings.Contains(perms, "w"), strings.Contains(perms, "x")
	r.Name, r.Shared = TrimDeleted(name), strings.Contains(perms, "s")
	r.Deleted = r.Name != name
	return r, ok
}
