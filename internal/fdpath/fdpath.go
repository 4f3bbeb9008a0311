// Package fdpath names a file by a descriptor that holds it. That reaches one which has been deleted, or lies under
// another root, but means nothing to a user.
package fdpath

import (
	"fmt"
	"os"
	"regexp"
)

// Of returns a path that opens a file, from this process or another, for as long as it is held.
func Of(held *os.File) string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), held.Fd()) }

var pattern = regexp.MustCompile(`/proc/\d+/fd/\d+`)

// Rename returns a text in which each such path is replaced by what name gives for it.
func Rename(text string, name func(path string) string) string {
	return pattern.ReplaceAllStringFunc(text, name)
}
