//go:build guest

// These tests probe the kernel's functions, so test/vm runs them in its guests.

package tracefs

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
)

// marked is the count of the writes that matter, and sleepers how many threads wait in a read at once.
const marked, sleepers = 77, 300

// TestMain is also the traced program, given the name of what to do.
func TestMain(m *testing.M) {
	if flag.Parse(); flag.NArg() == 0 {
		os.Exit(m.Run())
	}
	fmt.Println()
	_, _ = os.Stdin.Read(make([]byte, 1))
	map[string]func(){"write": writeFromEverywhere, "sleep": sleepInReads, "long": writeLongText}[flag.Arg(0)]()
}

func writeFromEverywhere() {
	null, _ := unix.Open("/dev/null", unix.O_WRONLY, 0)
	memory, _ := unix.Mmap(-1, 0, 2*page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	copy(memory, "abc")
	copy(memory[page-4:], "xy\x00\x00")
	start := uintptr(unsafe.Pointer(&memory[0]))
	const wild = 0xffff8000dead0000
	for _, at := range []uintptr{start, start + page, start + 8, wild, start + page - 4, 0} { // the second page is cold
		_, _, _ = unix.Syscall(unix.SYS_WRITE, uintptr(null), at, marked)
	}
}

func writeLongText() {
	null, _ := unix.Open("/dev/null", unix.O_WRONLY, 0)
	for _, length := range []int{3, 3 * page, 4} {
		_, _ = unix.Write(null, append([]byte(strings.Repeat("x", length)), make([]byte, marked)...)[:marked])
	}
}

func sleepInReads() {
	var pipe [2]int
	_ = unix.Pipe(pipe[:])
	var all sync.WaitGroup
	tids := make(chan int)
	for range sleepers {
		all.Go(func() {
			runtime.LockOSThread()
			tids <- unix.Gettid()
			_, _ = unix.Read(pipe[0], make([]byte, 1))
		})
		for file := fmt.Sprintf("/proc/self/task/%d/syscall", <-tids); ; time.Sleep(time.Millisecond) {
			if call, _ := os.ReadFile(file); strings.HasPrefix(string(call), fmt.Sprint(unix.SYS_READ, " ")) {
				break
			}
		}
	}
	_, _ = unix.Write(pipe[1], make([]byte, sleepers))
	all.Wait()
}

var kallsyms = sync.OnceValues(func() ([]byte, error) { return os.ReadFile("/proc/kallsyms") })

func addressOf(t *testing.T, name string) int64 {
	t.Helper()
	symbols, err := kallsyms()
	must(t, err)
	before, _, _ := strings.Cut(string(symbols), " "+name+"\n")
	at, err := strconv.ParseUint(before[len(before)-18:][:16], 16, 64)
	must(t, err)
	return int64(at)
}

func kprobe(symbol string, captures ...plan.Capture) plan.Point {
	return with(plan.Point{CPU: own, Source: plan.KernelCode{Symbol: symbol}}, captures...)
}

// atWrite is a point at the marked calls of vfs_write(file, buf, count, pos).
func atWrite(captures ...plan.Capture) plan.Point {
	p := kprobe("vfs_write", captures...)
	p.Plan.Guard = plan.Binary{Op: plan.Eq, X: plan.Reg(own.Args[2]), Y: plan.Const(marked)}
	return p
}

func TestGuestReadsAreRightOrFail(t *testing.T) {
	c, buf := start(t, os.Args[0], "write"), plan.Reg(own.Args[1])
	tr := open(t, false, c)
	tr.attach(atWrite(plan.Capture{From: load(buf, 0, 4)}, cString(buf, 16),
		plan.Capture{Kind: plan.Bytes, From: buf, Len: plan.Binary{Op: plan.And, X: plan.Reg(own.Args[2]), Y: plan.Const(3)}, Max: 8}))
	c.finish()
	const failed = "unreadable unreadable unreadable"
	equal(t, tr.lines(), fmt.Sprint(0x636261, ` "abc" "a"`), failed, `0 "" "\x00"`, failed, fmt.Sprint(0x7978, ` "xy" "x"`), "null null null")
}

func TestGuestGlobalsAndCallers(t *testing.T) {
	c, pc, entry := start(t, os.Args[0], "write"), plan.Reg(own.PC), addressOf(t, "vfs_write")
	tr := open(t, false, c)
	other := addressOf(t, "vfs_read") + 8 // some kernels list only their code
	p := atWrite(plan.Capture{From: pc}, plan.Capture{From: load(pc, other-entry, 8)},
		plan.Capture{Kind: plan.Callers, Max: 256}, plan.Capture{From: load(plan.Const(other), 0, 8)})
	p.Address = addr.Link(entry)
	tr.attach(p)
	c.finish()
	hit := tr.Hits()[0]
	record := plan.Record{Captures: 4, Data: hit.Data}
	byAddress, _ := record.Word(3)
	equal(t, spell(p.Plan, hit.Data)[:2], fmt.Sprint(entry), fmt.Sprint(int64(byAddress)))
	callers, _ := record.Bytes(2)
	if len(callers) < 3*8 || word(callers)-uint64(entry) > 8 || !plan.IsKernelAddress(word(callers[len(callers)-8:])) {
		t.Errorf("the callers of %#x are %x", uint64(entry), callers)
	}
}

func TestGuestReturnsOfSleepingThreads(t *testing.T) {
	c := start(t, os.Args[0], "sleep")
	tr := open(t, false, c)
	p := kprobe("vfs_read")
	p.AtReturn, p.Plan.Guard = true, plan.Binary{Op: plan.Eq, X: plan.Reg(own.Results[0]), Y: plan.Const(1)}
	tr.attach(p)
	c.finish()
	equal(t, []int{len(tr.Hits()), int(tr.Lost(0))}, sleepers, 0)
}

func TestGuestHitsWithinAHandlerAreLost(t *testing.T) {
	c := start(t, os.Args[0], "write")
	tr := open(t, false, c)
	tr.attach(atWrite(), kprobe("perf_tp_event"))
	c.finish()
	must(t, tr.Detach([]backend.PointID{0}))
	if hits := len(tr.Hits()); hits != 6 || tr.Lost(0) != 0 || tr.Lost(1) < 6 {
		t.Errorf("%d hits, with %d and %d lost; want 6, with none and at least 6", hits, tr.Lost(0), tr.Lost(1))
	}
}

func TestGuestTwoLongStringsFitAHit(t *testing.T) {
	c, buf := start(t, os.Args[0], "long"), plan.Reg(own.Args[1])
	tr := open(t, false, c)
	tr.attach(atWrite(cString(buf, 8), cString(plus(buf, 1), 8)))
	c.finish()
	equal(t, append(tr.lines(), fmt.Sprint(tr.Lost(0))), `"xxx" "xx"`, `truncated"xxxxxxxx" truncated"xxxxxxxx"`, `"xxxx" "xxx"`, "0")
}

func TestGuestRefusalsSpareTheOtherProbes(t *testing.T) {
	wants := map[plan.KernelCode]string{
		{Symbol: "vfs_read", InSymbol: 1}:     "no instruction begins|cannot step over",
		{Symbol: "get_kprobe"}:                "blacklisted",
		{Symbol: "nowhere"}:                   "no such symbol",
		{Module: "absent", Symbol: "f"}:       "modprobe absent",
		{Symbol: "vfs_read\np:x/y vfs_write"}: "only letters",
	}
	c, hits := start(t, os.Args[0], "write"), 0
	var points []backend.Point
	b, err := Open(backend.Config{Deliver: func(*backend.Hit) { hits++ }, Refused: func(id backend.PointID, err error) {
		place := points[id].Source.(plan.KernelCode)
		if want := wants[place]; want == "" || !regexp.MustCompile(want).MatchString(err.Error()) {
			t.Errorf("%v: got %v; want %q", place, err, want)
		}
		delete(wants, place)
	}})
	must(t, err)
	for place := range wants {
		points = append(points, backend.Point{Point: kprobe(""), ID: backend.PointID(len(points))})
		points[len(points)-1].Source = place
	}
	points = append(points, backend.Point{Point: atWrite(), ID: backend.PointID(len(points))})
	must(t, b.Follow(c.Process.Pid))
	must(t, b.Attach(points))
	c.finish()
	must(t, b.Close())
	equal(t, []int{hits, len(wants)}, 6, 0)
}

func TestGuestTracepointsOfAnExitingProcessAndOfNoProcess(t *testing.T) {
	c := start(t, os.Args[0], "write")
	scoped, everyone := open(t, false, c), open(t, true)
	scoped.attach(tracepoint("sched:sched_process_exit"))
	everyone.attach(tracepoint("sched:sched_switch"))
	c.finish()
	seen := map[string]bool{}
	for tries := 0; !seen["swapper"] && tries < 100; tries++ {
		time.Sleep(50 * time.Millisecond) // leaves the CPU idle
		for _, hit := range everyone.Hits() {
			name, _, _ := strings.Cut(unix.ByteSliceToString(hit.Comm[:]), "/")
			seen[name] = seen[name] || hit.TID == 0
			seen["self"] = seen["self"] || int(hit.PID) == os.Getpid()
			seen["nameless"] = seen["nameless"] || name == ""
		}
	}
	equal(t, []bool{seen["swapper"], seen["self"], seen["nameless"]}, true, false, false)
	if !slices.ContainsFunc(scoped.Hits(), func(hit backend.Hit) bool { return int(hit.TID) == c.Process.Pid }) {
		t.Error("the exit of the main thread is missing")
	}
}
