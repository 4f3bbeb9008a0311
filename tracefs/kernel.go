package tracefs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"probescript/internal/fetcharg"
)

// maxActive is how many calls of a function may be under way, on the whole machine, for its return probe to see them
// all. The kernel's own choice, two for each CPU, misses most returns of a function that sleeps.
const maxActive = 2048

// Events opens the folder of the kernel's tracepoints, which has "sched/sched_switch/format" and the like. Where
// tracefs is not mounted it uses a mount that no one else sees. The caller closes it.
func Events() (*os.Root, error) {
	root, err := openRoot()
	if err != nil {
		return nil, explain("tracefs cannot be mounted", "CONFIG_EVENT_TRACING", err)
	}
	defer unix.Close(root)
	events, err := os.OpenRoot(fmt.Sprintf("/proc/self/fd/%d/events", root))
	if err != nil {
		return nil, explain("the events in tracefs cannot be read", "CONFIG_EVENT_TRACING", errors.Unwrap(err))
	}
	return events, nil
}

var tracepointName = regexp.MustCompile(`^([\w-]+):([\w-]+)$`)

// Tracepoint returns one of the kernel's own events, such as "sched:sched_switch". Its Remove only ends its holds.
func (g *Group) Tracepoint(name string) (*Event, error) {
	if !tracepointName.MatchString(name) {
		return nil, fmt.Errorf("%q is not the name of a tracepoint, such as sched:sched_switch", name)
	}
	e := &Event{group: g, name: strings.Replace(name, ":", "/", 1)}
	if err := e.readFormat(); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("this kernel has no tracepoint %s; if it is a module's, load that first", name)
	} else if err != nil {
		return nil, err
	}
	g.events[e] = true
	return e, nil
}

// openKprobes opens kprobe_events, the first time.
func (g *Group) openKprobes() error {
	if g.kprobes != nil {
		return nil
	}
	kprobes, err := g.openControl("kprobe_events")
	if errors.Is(err, unix.ENOENT) {
		return errors.New("this kernel cannot probe its own functions, since it is built without CONFIG_KPROBE_EVENTS; " +
			"use a tracepoint, or a kernel that has it")
	} else if err != nil {
		return explain("kprobe_events in tracefs cannot be opened", "CONFIG_KPROBE_EVENTS", err)
	}
	g.kprobes = kprobes
	return nil
}

func (e *Event) defineKprobe(p Probe) error {
	if err := fetcharg.CheckNames(*p.Kernel); err != nil {
		return err
	}
	// The kernel would accept the probe, and place it in whatever is loaded under that name later.
	if module := p.Kernel.Module; module != "" {
		if _, err := os.Stat("/sys/module/" + module + "/initstate"); errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("the module %s is not loaded; load it first, with modprobe %[1]s", module)
		}
	}
	line := p.line(e.name)
	if err := e.control.command(line); err != nil {
		return fmt.Errorf("the kernel refuses a kprobe at %v: %s", p.Kernel, refusal(err, e.group.complaint(line)))
	}
	return nil
}

// refusal gives the cause of a kprobe's errno and the remedy. The complaint is that of error_log, or empty.
func refusal(err error, complaint string) string {
	switch {
	case errors.Is(err, unix.EPERM):
		return lockdown
	case errors.Is(err, unix.EILSEQ):
		return "no instruction begins there; check that the debug information is that of the running kernel"
	case errors.Is(err, unix.ENOENT), complaint == "Invalid probed address or symbol":
		return "it has no such symbol, as happens to __init code once that has run; see /proc/kallsyms"
	case errors.Is(err, unix.EADDRNOTAVAIL), complaint == "The symbol is not unique":
		return "several symbols have that name; give the kernel's debug information, by which they can be told apart"
	case errors.Is(err, unix.EINVAL) && complaint == "Failed to register probe event":
		return "the function is blacklisted, notrace or __init, or the instruction is one that the kernel patches or " +
			"cannot step over; probe a caller, or another line"
	case complaint != "":
		return complaint
	}
	return fmt.Sprintf("%v; dmesg may say why", err)
}

var logEntry = regexp.MustCompile(`(?m) error: (.*)\n  Command: (.*?) *$`)

// complaint returns what error_log last said of a command, or "".
func (g *Group) complaint(line string) (text string) {
	log, _ := g.read("error_log")
	for _, entry := range logEntry.FindAllStringSubmatch(log, -1) {
		if strings.HasPrefix(line, entry[2]) { // some kernels keep only the start of a command
			text = entry[1]
		}
	}
	return text
}

// Missed counts, for each probe of each kprobe event, the hits that the kernel passed over: those within the handler
// of another kprobe, and returns of calls that found too many under way. They may be those of any process.
func (g *Group) Missed() map[*Event][]uint64 { return g.profile(2) }

// Fired counts, for each probe of each kprobe event, the other hits: those that ran its handler.
func (g *Group) Fired() map[*Event][]uint64 { return g.profile(1) }

// profile returns a column of kprobe_profile.
func (g *Group) profile(column int) map[*Event][]uint64 {
	if g.kprobes == nil {
		return nil
	}
	profile, _ := g.read("kprobe_profile")
	byName := map[string][]uint64{} // a row has no group, and the rows of an event are in the order of its probes
	for line := range strings.Lines(profile) {
		if row := strings.Fields(line); len(row) == 3 {
			n, _ := strconv.ParseUint(row[column], 10, 64)
			byName[row[0]] = append(byName[row[0]], n)
		}
	}
	counts := map[*Event][]uint64{}
	for e := range g.events {
		if e.control != g.kprobes {
			continue
		}
		rows := byName[strings.TrimPrefix(e.name, g.name+"/")]
		counts[e] = make([]uint64, len(e.Refused))
		for i, refused := range e.Refused {
			if refused == nil && len(rows) > 0 {
				counts[e][i], rows = rows[0], rows[1:]
			}
		}
	}
	return counts
}
