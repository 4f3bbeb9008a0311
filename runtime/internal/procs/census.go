package procs

import (
	"fmt"
	"maps"
	"os"
	"slices"

	"probescript/runtime/internal/procfs"
)

// maxListings bounds the chase after processes that each start another and exit.
const maxListings = 100

// census is what it takes to tell whether a descendant may have been missed.
type census struct {
	// since is when the first process joined, as in procfs.Kin.Began.
	since int64
	// reapers are the ancestors of those that joined. Only they and the traced processes can inherit an orphan.
	reapers map[int]bool
	// cgroups are those of the processes that joined.
	cgroups map[string]bool
	// unsettled says that some search for descendants was given up.
	unsettled bool
}

// begin notes a process that joins, or is about to start one that does.
func (c *census) begin(pid int) {
	if c.reapers == nil {
		c.since, c.reapers, c.cgroups = procfs.Ticks(), map[int]bool{}, map[string]bool{}
	}
	c.cgroups[cgroupsOf(pid)] = true
	for kin, ok := procfs.KinOf(pid); ok && !c.reapers[kin.Parent]; kin, ok = procfs.KinOf(kin.Parent) {
		c.reapers[kin.Parent] = true
	}
}

func cgroupsOf(pid int) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	return string(text)
}

// survey returns the processes that are not traced, and whether it has all that ran at one moment. One that has gone
// between the listing and its turn may have left a child, so /proc is then listed again.
func (t *Tracker) survey() (others map[int]procfs.Kin, whole bool) {
	others = map[int]procfs.Kin{}
	unread, self := map[int]bool{}, os.Getpid()
	for i := 0; i < maxListings && !whole; i++ {
		whole = true
		for _, pid := range slices.Backward(procfs.Processes()) { // The newest are the likeliest to go.
			if old, seen := others[pid]; pid == self || t.live[pid] != nil || unread[pid] || seen && !unread[old.Parent] {
				continue
			}
			if kin, ok := procfs.KinOf(pid); ok {
				others[pid] = kin
			} else {
				unread[pid], whole = true, false
			}
		}
	}
	return others, whole
}

// discoverDescendants adds the processes of /proc that should be traced and are not. It is false if it may lack some.
func (t *Tracker) discoverDescendants() (whole bool) {
	others, whole := t.survey()
	children := map[int][]int{}
	for pid, kin := range others {
		if t.everyone {
			kin.Parent = 0
		}
		children[kin.Parent] = append(children[kin.Parent], pid)
	}
	parents := slices.Collect(maps.Values(t.live))
	if t.everyone {
		parents = []*process{{}}
	}
	for i := 0; i < len(parents); i++ {
		for _, pid := range children[parents[i].pid] {
			if err := t.discover(pid, parents[i].command); err != nil {
				t.config.Warn(err.Error())
				whole = false
				continue
			}
			if im := parents[i].image; im != nil {
				t.live[pid].image.secure = im.secure
			}
			parents = append(parents, t.live[pid])
		}
	}
	return whole
}

// MayLack returns why a descendant that is running may be unknown, or "". It is for when a back end has just begun to
// follow all that are known.
func (t *Tracker) MayLack() (why string) {
	t.current(func() {
		whole := !t.census.unsettled
		if t.stream == nil && t.census.reapers != nil {
			others, surveyed := t.survey()
			whole = whole && surveyed
			for pid, kin := range others {
				if t.census.mayBeOrphan(pid, kin) {
					why = fmt.Sprintf("process %d may be a descendant that was orphaned before the first probe, and is not traced", pid)
					return
				}
			}
		}
		if !whole {
			why = "processes came and went too fast to be sure of finding every descendant"
		}
	})
	return why
}

// mayBeOrphan reports whether an untraced process may descend from a traced one. Nothing in /proc says so, but it would
// be new, this user's, and the child of a reaper. A reaper other than init keeps the children of its own in its session.
func (c *census) mayBeOrphan(pid int, kin procfs.Kin) bool {
	if kin.Began < c.since || !c.reapers[kin.Parent] || kin.Parent == 0 || kin.Parent == os.Getpid() {
		return false
	}
	if reaper, _ := procfs.KinOf(kin.Parent); kin.Parent != 1 && reaper.Session == kin.Session {
		return false
	}
	if program := procfs.Executable(pid); program != "" && program == procfs.Executable(os.Getpid()) { // a janitor
		return false
	}
	cgroups, user := cgroupsOf(pid), procfs.Status(pid, "Uid")
	// One that has gone since the survey may have left a child.
	return user == "" || user == procfs.Status(os.Getpid(), "Uid") && c.cgroups[cgroups]
}
