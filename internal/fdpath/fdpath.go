// Package fdpath names a file by a descriptor that holds it. Such a path reaches a file that has been deleted or lies
// under another root. It means nothing to a user, so whoever keeps one also keeps a name for messages.
package fdpath

import (
	"fmt"
	"os"
)

// Of returns a path that opens a file, from this process or another, for as long as it is held.
func Of(held *os.File) string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), held.Fd()) }
