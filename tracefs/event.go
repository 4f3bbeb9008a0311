package tracefs

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
	"probescript/internal/perf"
	"probescript/internal/plan"
)

// Probe is an instruction in a file or in the kernel, and what to fetch there.
type Probe struct {
	// Path may hold any bytes: the kernel is given a descriptor.
	Path string
	// Name, unless it is empty, stands for Path in errors.
	Name   string
	Offset addr.Offset
	// Semaphore is the offset of a counter that the kernel raises while the probe is live, or 0.
	Semaphore addr.Offset
	// AtReturn makes it the kernel's return probe. The probes of one event agree in this.
	AtReturn bool
	// Args are fetch arguments, such as "x=%di:s32".
	Args []string
	// Kernel makes it a kprobe, which has no Path, Offset or Semaphore. The probes of one event agree in having it.
	Kernel *KernelCode
}

// KernelCode is an instruction of vmlinux or of a module: so many bytes, InSymbol, after a Symbol. Module is empty for vmlinux.
type KernelCode = plan.KernelCode

// Event is a uprobe event, a kprobe event or a tracepoint. It places no breakpoint until a perf event is opened on it.
type Event struct {
	// ID is the config of a perf event of type PERF_TYPE_TRACEPOINT.
	ID uint64
	// Fields gives the offset in an entry of each argument, by name.
	Fields map[string]int
	// Refused has an entry for each probe of a kprobe event: nil, or why the event does not have it.
	Refused []error

	group   *Group
	control *control // nil for a tracepoint
	name    string
	holds   []perf.Event
}

// Add defines one event that fires at each of the probes, whose Args must agree in names and types. Taking down a
// live event costs tens of milliseconds however many probes it has. At one instruction, later probes fire first.
//
// A kprobe that the kernel refuses is left out, and noted in Refused. If it refuses all, the error joins those notes.
func (g *Group) Add(probes ...Probe) (*Event, error) {
	if len(probes) == 0 || probes[0].Kernel != nil {
		return g.add(probes, "")
	}
	for i, p := range probes {
		if i > 0 && p.Path == probes[i-1].Path {
			continue
		}
		if err := g.AwaitOverwritten(p.Path); err != nil {
			return nil, err
		}
	}
	inode, changed := stamp(probes[0].Path)
	e, err := g.add(probes, "_"+inode+"_"+changed)
	if err != nil {
		if found, _ := g.awaitAbandoned(inode, ""); found {
			return g.add(probes, "_"+inode+"_"+changed)
		}
	}
	return e, err
}

func (g *Group) add(probes []Probe, suffix string) (*Event, error) {
	e := &Event{group: g, control: g.uprobes, name: fmt.Sprintf("%s/e%d%s", g.name, g.added, suffix)}
	inKernel := len(probes) > 0 && probes[0].Kernel != nil
	if inKernel {
		if err := g.openKprobes(); err != nil {
			return nil, err
		}
		e.control, e.name = g.kprobes, fmt.Sprintf("%s/k%015x_%d", g.name, g.token, g.added) // unique without its group
	}
	g.added++
	g.events[e] = true
	for _, p := range probes {
		if err := e.define(p); inKernel {
			e.Refused = append(e.Refused, err)
		} else if err != nil {
			return nil, errors.Join(err, e.Remove())
		}
	}
	if inKernel && !slices.Contains(e.Refused, nil) {
		delete(g.events, e)
		return nil, errors.Join(e.Refused...)
	}
	if err := e.readFormat(); err != nil {
		return nil, errors.Join(err, e.Remove())
	}
	return e, nil
}

func (e *Event) define(p Probe) error {
	for _, arg := range p.Args {
		if !isWord(arg) {
			return fmt.Errorf("%q is not one fetch argument", arg)
		}
	}
	if p.Kernel != nil {
		return e.defineKprobe(p)
	}
	file, err := os.OpenFile(p.Path, unix.O_PATH, 0)
	name := cmp.Or(p.Name, p.Path)
	if err != nil {
		return &os.PathError{Op: "open", Path: name, Err: errors.Unwrap(err)}
	}
	defer file.Close()
	named := p
	named.Path = fmt.Sprintf("/proc/self/fd/%d", file.Fd())
	if err := e.control.command(named.line(e.name)); err != nil {
		return fmt.Errorf("the kernel refuses a uprobe at offset %v of %q: %w; tracefs's error_log or dmesg may say why, "+
			"such as another tracer's probe there with a different semaphore", p.Offset, name, err)
	}
	return nil
}

// isWord reports whether the kernel takes text as one word of one command. It splits at what its isspace() accepts,
// which includes the byte 0xa0, and drops a line from a # on.
func isWord(text string) bool {
	for _, b := range []byte(text) {
		if b <= ' ' || b == '#' || b == unicode.MaxASCII || b == 0xa0 {
			return false
		}
	}
	return text != "" && !strings.ContainsFunc(text, unicode.IsControl) // a terminal acts on the C1 controls
}

// line spells the command that defines p. Its path and arguments are words.
func (p Probe) line(event string) string {
	kind, place := "p", fmt.Sprintf("%s:%v", p.Path, p.Offset)
	if p.AtReturn {
		kind = "r"
	}
	if p.Semaphore != 0 {
		place += fmt.Sprintf("(%v)", p.Semaphore)
	}
	if p.Kernel != nil {
		if place = p.Kernel.String(); p.AtReturn {
			kind += strconv.Itoa(maxActive)
		}
	}
	return strings.Join(append([]string{kind + ":" + event, place}, p.Args...), " ")
}

var (
	formatID    = regexp.MustCompile(`(?m)^ID: (\d+)$`)
	formatField = regexp.MustCompile(`(?m)^\tfield:.* (\w+)(?:\[\d*\])?;\toffset:(\d+);`)
)

func (e *Event) readFormat() error {
	format, err := e.group.read("events/" + e.name + "/format")
	if err != nil {
		return err
	}
	id := formatID.FindStringSubmatch(format)
	if id == nil {
		return fmt.Errorf("the format of the event %s has no ID", e.name)
	}
	e.ID, _ = strconv.ParseUint(id[1], 10, 64)
	e.Fields = map[string]int{}
	for _, field := range formatField.FindAllStringSubmatch(format, -1) {
		e.Fields[field[1]], _ = strconv.Atoi(field[2])
	}
	return nil
}

// Hold keeps the event's breakpoints, until Remove, in a process and in all that it starts from now on. Others do
// not get them, so a BPF program on a second descriptor, opened on any one thread, runs without their trapping.
// A process slips the hold when it execs a program that raises its privileges.
//
// It takes a descriptor for each thread. A process that is gone is no error. Before Linux 6.12, which cannot do
// this without losing hits, the error wraps [errors.ErrUnsupported].
func (e *Event) Hold(pid int) error {
	attr := unix.PerfEventAttr{Type: unix.PERF_TYPE_TRACEPOINT, Config: e.ID}
	perf.Inherit(&attr)
	err := perf.EachThreadAndHeir(func() []int { return []int{pid} }, func(tid int) error {
		hold, err := perf.Open(attr, tid, perf.AllCPUs)
		if err == nil {
			e.holds = append(e.holds, hold)
		}
		return err
	})
	if errors.Is(err, unix.EINVAL) {
		return fmt.Errorf("%w: %w", errors.ErrUnsupported, err)
	}
	return err
}

// Release ends the holds.
func (e *Event) Release() {
	for _, hold := range e.holds {
		hold.Close()
	}
	e.holds = nil
}

// Abandon ends the holds, and leaves the definition to the first [Open] after its group is closed. Its probes
// lie in one file.
func (e *Event) Abandon() {
	e.Release()
	delete(e.group.events, e)
	e.group.abandoned = append(e.group.abandoned, e.name)
}

// Remove ends the holds and deletes the event. The caller first closes the perf events that it opened on it.
func (e *Event) Remove() error {
	e.Release()
	delete(e.group.events, e)
	if e.control == nil {
		return nil
	}
	return e.control.remove(e.name)
}
