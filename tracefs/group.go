// Package tracefs speaks the kernel's text interface to uprobes, kprobes and tracepoints, which uprobetracer.rst,
// kprobetrace.rst and events.rst in its Documentation/trace describe.
//
// [Define] spells a point as a line for uprobe_events or kprobe_events. It is pure, and right for any CPU.
//
// [Open] needs root. It returns a [Group], to which each [Event] of one trace belongs, so that traces never clash
// and what a killed one left behind can be found. [Events] opens the formats of the kernel's tracepoints.
package tracefs

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Group is a set of probe events that no one else touches. One goroutine at a time may use it and its events.
//
// Its name ends in a random number, and while it is open it holds a lock on the byte of that number in
// uprobe_events. The kernel drops the lock when the process dies, so anyone can tell a dead group from a live one,
// from any PID namespace and whoever has its pid by then.
type Group struct {
	name    string
	token   int64
	root    int // the top folder of tracefs
	uprobes *control
	kprobes *control // nil until the first is added
	events  map[*Event]bool
	added   int
	// abandoned names the events, its own and those of dead groups, that may still be in use.
	abandoned []string
}

// control is uprobe_events or kprobe_events.
type control struct{ fd int }

// groupEvent matches the line of an event of some Group, and gives its full name and the number of its lock.
var groupEvent = regexp.MustCompile(`(?m)^[pr]\d*:(probescript_\d+_([0-9a-f]{15})/(?:e|k[0-9a-f]{15}_)\d+(?:_[0-9a-f]+){0,2}) `)

// Open makes an empty group, and removes the events of groups whose process has died. Where tracefs is not mounted
// it uses a mount that no one else sees. Its errors say what the user or the kernel lacks.
func Open() (*Group, error) {
	root, err := openRoot()
	if err != nil {
		return nil, explain("tracefs cannot be mounted", "CONFIG_UPROBE_EVENTS", err)
	}
	token := rand.Int64N(1 << 60)
	g := &Group{name: fmt.Sprintf("probescript_%d_%015x", os.Getpid(), token), token: token, root: root, events: map[*Event]bool{}}
	if g.uprobes, err = g.openControl("uprobe_events"); err != nil {
		unix.Close(root)
		return nil, explain("uprobe_events in tracefs cannot be opened", "CONFIG_UPROBE_EVENTS", err)
	}
	if err := unix.FcntlFlock(uintptr(g.uprobes.fd), unix.F_OFD_SETLK, lockOn(token)); err != nil {
		return nil, errors.Join(fmt.Errorf("uprobe_events in tracefs cannot be locked: %w", err), g.Close())
	}
	g.sweep("uprobe_events")
	g.sweep("kprobe_events")
	return g, nil
}

func (g *Group) openControl(name string) (*control, error) {
	// O_TRUNC would remove everyone's events.
	fd, err := unix.Openat(g.root, name, unix.O_RDWR|unix.O_APPEND|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return &control{fd}, nil
}

const lockdown = "the kernel is locked down, as /sys/kernel/security/lockdown shows; boot it without lockdown=confidentiality"

// explain adds the remedy to an error of what needs an option of the kernel.
func explain(what, option string, err error) error {
	if mode, _ := os.ReadFile("/sys/kernel/security/lockdown"); strings.Contains(string(mode), "[confidentiality]") {
		return fmt.Errorf("%s: %w; %s", what, err, lockdown)
	}
	if errors.Is(err, os.ErrPermission) {
		return fmt.Errorf("%s: %w; run as root, with sudo", what, err)
	}
	return fmt.Errorf("%s: %w; use a kernel from 5.4 on that has %s", what, err, option)
}

func openRoot() (int, error) {
	const usual = "/sys/kernel/tracing"
	var fs unix.Statfs_t
	if unix.Statfs(usual, &fs) == nil && fs.Type == unix.TRACEFS_MAGIC {
		return unix.Open(usual, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	}
	context, err := unix.Fsopen("tracefs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer unix.Close(context)
	if err := unix.FsconfigCreate(context); err != nil {
		return -1, err
	}
	return unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, 0)
}

func lockOn(token int64) *unix.Flock_t {
	return &unix.Flock_t{Type: unix.F_WRLCK, Whence: io.SeekStart, Start: token, Len: 1}
}

// sweep removes the events of dead groups. What it cannot remove harms no trace, and is left for the next.
func (g *Group) sweep(file string) {
	c, err := g.openControl(file)
	if err != nil {
		return
	}
	defer unix.Close(c.fd)
	listing, _ := g.read(file)
	tried := map[string]bool{} // an event has a line for each probe
	for _, match := range groupEvent.FindAllStringSubmatch(listing, -1) {
		if tried[match[1]] {
			continue
		}
		tried[match[1]] = true
		token, _ := strconv.ParseInt(match[2], 16, 64)
		lock := lockOn(token)
		if unix.FcntlFlock(uintptr(g.uprobes.fd), unix.F_OFD_GETLK, lock) == nil && lock.Type == unix.F_UNLCK {
			if errors.Is(c.command("-:"+match[1]), unix.EBUSY) {
				g.abandoned = append(g.abandoned, match[1])
			}
		}
	}
}

func (g *Group) read(name string) (string, error) {
	fd, err := unix.Openat(g.root, name, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", &os.PathError{Op: "open in tracefs", Path: name, Err: err}
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	text, err := io.ReadAll(file)
	return string(text), err
}

func (c *control) command(line string) error {
	_, err := unix.Write(c.fd, []byte(line+"\n"))
	return err
}

// remove deletes an event. A task that is exiting, or a child between fork and exec, can keep it busy for a moment,
// and so can the process that takes an abandoned one down.
func (c *control) remove(name string) error {
	const patience, longestPause = 10 * time.Second, 32 * time.Millisecond
	for pause, began := time.Millisecond, time.Now(); ; pause = min(2*pause, longestPause) {
		err := c.command("-:" + name)
		if err == nil || errors.Is(err, unix.ENOENT) {
			return nil
		}
		if !errors.Is(err, unix.EBUSY) || time.Since(began) > patience {
			return fmt.Errorf("the probe event %s cannot be removed: %w; the next trace will try again", name, err)
		}
		time.Sleep(pause)
	}
}

// Close removes the group's events, as [Event.Remove] does.
func (g *Group) Close() error {
	var err error
	for e := range g.events {
		err = errors.Join(err, e.Remove())
	}
	if g.kprobes != nil {
		err = errors.Join(err, unix.Close(g.kprobes.fd))
	}
	return errors.Join(err, unix.Close(g.uprobes.fd), unix.Close(g.root))
}
