package parallel

import (
	"runtime"
	"runtime/debug"
	"sync"
)

// ahead is the work that Ahead has queued, and the number of goroutines that do it.
var ahead struct {
	sync.Mutex
	queue   []func()
	workers int
}

// Ahead queues work whose result will soon be needed, and does not wait. It is begun in order, and leaves one processor to the
// caller, whose own work is more urgent. A panic is ignored, so the work must repeat it for whoever needs the result, as
// sync.OnceValue does.
func Ahead(work func()) {
	ahead.Lock()
	defer ahead.Unlock()
	ahead.queue = append(ahead.queue, work)
	if ahead.workers < max(1, runtime.GOMAXPROCS(0)-1) {
		ahead.workers++
		go func() {
			debug.SetPanicOnFault(true)
			for work := nextAhead(); work != nil; work = nextAhead() {
				ignoringPanic(work)
			}
		}()
	}
}

// nextAhead returns nil if the worker is to end.
func nextAhead() func() {
	ahead.Lock()
	defer ahead.Unlock()
	if len(ahead.queue) == 0 {
		ahead.workers--
		return nil
	}
	work := ahead.queue[0]
	ahead.queue[0], ahead.queue = nil, ahead.queue[1:]
	return work
}

func ignoringPanic(work func()) {
	defer func() { _ = recover() }()
	work()
}
