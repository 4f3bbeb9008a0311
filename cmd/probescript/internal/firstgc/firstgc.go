// Package firstgc lets the heap grow to 16 MB before the first collection. A short trace then needs none, and nor do the helper
// processes. It imports little, so that it is initialized before most other packages.
package firstgc

import (
	"os"
	"runtime"
	"runtime/debug"
)

// fourfold is the percentage that makes 16 MB of Go's least heap.
const fourfold = 400

func init() {
	if os.Getenv("GOGC") == "" {
		runtime.AddCleanup(new([64]byte), restore, debug.SetGCPercent(fourfold))
	}
}

// restore runs after the first collection.
func restore(usual int) {
	if since := debug.SetGCPercent(usual); since != fourfold {
		debug.SetGCPercent(since)
	}
}
