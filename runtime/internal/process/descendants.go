package process

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"probescript/runtime/internal/procfs"
)

// maxListings bounds the chase after processes that each start another and exit.
const maxListings = 100

// descendants is what it takes to tell whether a descendant may have been missed.
type descendants struct {
	// ancestors are those of the processes that joined.
	ancestors map[int]bool
	// strangers are the untraced processes at the first RunUnfollowed, with the times at which they began. It is nil before.
	strangers map[int]int64
	// unsettled says that some search for descendants was given up.
	unsettled bool
}

// noteAncestors is given a process that joins.
func (c *descendants) noteAncestors(pid int) {
	if c.ancestors == nil {
		c.ancestors = map[int]bool{}
	}
	for kin, ok := procfs.KinOf(pid); ok && !c.ancestors[kin.Parent]; kin, ok = procfs.KinOf(kin.Parent) {
		c.ancestors[kin.Parent] = true
	}
}

// RunUnfollowed says that the trace has begun, though no back end tells of forks. Where /proc is polled, a process
// that is forked and orphaned between two polls goes unseen from now on.
func (t *Tracker) RunUnfollowed() {
	t.current(func() {
		if t.stream != nil || t.descendants.strangers != nil {
			return
		}
		others, _ := t.survey() // one that it lacks is later taken for new, which errs on the safe side
		t.descendants.strangers = map[int]int64{}
		for pid, kin := range others {
			if t.live[kin.Parent] == nil {
				t.descendants.strangers[pid] = kin.Began
			}
		}
	})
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
		whole := !t.descendants.unsettled
		if t.descendants.strangers != nil {
			others, surveyed := t.survey()
			whole = whole && surveyed
			for pid, kin := range others {
				if t.descendants.mayBeOrphan(pid, kin) {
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

// MayOutlive returns an untraced process that may be a descendant whose end cannot be awaited, or 0. That takes RunUnfollowed, and a
// system that forbids all perf events.
func (t *Tracker) MayOutlive() (orphan int) {
	t.current(func() {
		if t.descendants.strangers == nil || !t.orphans.unwatched {
			return
		}
		others, _ := t.survey()
		for pid, kin := range others {
			if t.descendants.mayBeOrphan(pid, kin) {
				orphan = pid
			}
		}
	})
	return orphan
}

// mayBeOrphan reports whether an untraced process may descend from a traced one. It would be new, and the kernel gives an
// orphan only to one of its ancestors or to the init of its PID namespace (find_new_reaper in kernel/exit.c).
func (c *descendants) mayBeOrphan(pid int, kin procfs.Kin) bool {
	if began, seen := c.strangers[pid]; seen && began == kin.Began || kin.Parent == 0 {
		return false
	}
	if program := procfs.Executable(pid); program != "" && program == procfs.Executable(os.Getpid()) { // a helper of ours
		return false
	}
	return c.ancestors[kin.Parent] || strings.HasSuffix("\t"+procfs.Status(kin.Parent, "NSpid"), "\t1")
}
