package resolver

import (
	"runtime/debug"
	"slices"
	"time"

	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/query/spec"
	"probescript/resolver/internal/query/syntax"
	"probescript/resolver/internal/target/image"
)

const (
	// largeFile is the image.Image.Size from which what was decoded is worth releasing.
	largeFile = 32 << 20
	// A script makes its probes one right after another, so the first release comes soon. A query after that shows that they
	// come at any time, as they do from the prompt, and should not each have to decode the file again.
	firstPause, laterPause = 500 * time.Millisecond, time.Minute
)

// idleRelease is the state of releasing large files when the queries pause.
type idleRelease struct {
	timer *time.Timer
	// happened says that there has been a release.
	happened bool
}

// prepare tells a file what the query will need of it, now and at the hits.
func (g *collector) prepare(img *image.Image) {
	if slices.ContainsFunc(g.request.Items, func(it syntax.Item) bool { return it.X == syntax.Node(syntax.Special("stack")) }) {
		img.Keep(dwarf.Frames)
	}
	if g.spec.Kind == spec.Marker { // it is found without any of this
		return
	}
	img.ReadAhead()
	if len(g.request.Items) > 0 && img.DWARF() != nil {
		img.DWARF().ExpectLocations()
	}
}

// releaseWhenIdle is called at the end of a query. It releases the large files unless another one ends first.
func (r *Resolver) releaseWhenIdle() {
	for _, f := range r.opened {
		f.image.StopReadAhead()
	}
	if r.idle.timer != nil {
		r.idle.timer.Stop()
	}
	if !slices.ContainsFunc(r.opened, func(f openFile) bool { return f.image.Size() >= largeFile }) {
		return
	}
	pause := firstPause
	if r.idle.happened {
		pause = laterPause
	}
	var timer *time.Timer
	timer = time.AfterFunc(pause, func() {
		r.mu.Lock()
		isLatest := r.idle.timer == timer // or else it has waited for the lock through a query
		if isLatest {
			r.release(largeFile)
		}
		r.mu.Unlock()
		if isLatest {
			debug.FreeOSMemory() // a trace that runs in the kernel makes no garbage, so the next collection is minutes away
		}
	})
	r.idle.timer = timer
}

// release frees what was decoded from the files of at least some size.
func (r *Resolver) release(size uint64) {
	r.idle.happened = true
	for _, f := range r.opened {
		if f.image.Size() >= size {
			f.image.Release()
		}
	}
}
