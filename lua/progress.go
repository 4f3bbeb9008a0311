package lua

import (
	"fmt"
	"io"
	"time"

	"probescript/internal/panics"
	"probescript/internal/render"
)

// slowReading is how long a spec may take before its user is told.
const slowReading = time.Second

// showProgress writes one line if done has not been called within slowReading. None is written once done has returned.
func showProgress(to io.Writer, quiet bool, spec string) (done func()) {
	written := make(chan struct{})
	timer := time.AfterFunc(slowReading, func() {
		defer close(written)
		if !quiet {
			// The line is a courtesy, so nothing that goes wrong with it matters.
			_ = panics.Call(func() { fmt.Fprintf(to, "reading debug information for %s ...\n", render.Escape(spec)) })
		}
	})
	return func() {
		if !timer.Stop() {
			<-written
		}
	}
}
