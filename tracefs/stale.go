package tracefs

import (
	"fmt"
	"regexp"
	"slices"

	"golang.org/x/sys/unix"
)

// An event that was abandoned keeps its uprobes registered until another process has taken it down. The kernel shares a uprobe
// among all who probe one offset of one inode, with the instruction that it read at first and with one semaphore. So a new
// event must wait for those if the file has been overwritten since, or if the kernel refuses it.

// stamp spells a file's inode number and the time of its last change, for the end of an event's name.
func stamp(path string) (inode, changed string) {
	var stat unix.Stat_t
	_ = unix.Stat(path, &stat) // define reports a file that has gone
	return fmt.Sprintf("%x", stat.Ino), fmt.Sprintf("%x", stat.Ctim.Nano())
}

var stamped = regexp.MustCompile(`/e\d+_([0-9a-f]+)_([0-9a-f]+)$`)

// AwaitOverwritten returns once the abandoned events are gone that probe a file as it was before a change.
func (g *Group) AwaitOverwritten(path string) error {
	inode, changed := stamp(path)
	_, err := g.awaitAbandoned(inode, changed)
	return err
}

// awaitAbandoned removes the abandoned events of a file, but for those with one time of change. It reports whether there were any.
func (g *Group) awaitAbandoned(inode, except string) (found bool, err error) {
	g.abandoned = slices.DeleteFunc(g.abandoned, func(name string) bool {
		m := stamped.FindStringSubmatch(name)
		if err != nil || m == nil || m[1] != inode || m[2] == except {
			return false
		}
		found, err = true, g.uprobes.remove(name)
		return err == nil
	})
	return found, err
}
