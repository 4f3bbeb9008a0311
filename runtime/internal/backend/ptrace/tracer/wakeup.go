package tracer

import (
	"encoding/gob"
	"os"
	"os/signal"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// runInBackground runs work for a parked thread on another goroutine, and handles stops until that is done. The work
// may therefore wait for a traced process, as any use of a FUSE file system may. It reports false if the thread exits
// first.
func (t *tracer) runInBackground(th *thread, work func()) bool {
	var done atomic.Bool
	go func() {
		work()
		done.Store(true)
		t.wakeUp()
	}()
	t.await(func(other *thread) bool { return other == th && !done.Load() })
	return done.Load() && th.tid != noTID && !th.exiting
}

// wakeUp ends the tracing thread's wait4 from another goroutine, for example when an alarm is due.
func (t *tracer) wakeUp() {
	began := time.Now()
	for t.wakeupPending.Store(true); t.wakeupPending.Load() && time.Since(began) < tick; time.Sleep(200 * time.Microsecond) {
		t.interruptWait()
	}
}

// listen starts the goroutines that interrupt the calling thread's wait4: for a request, for a terminating signal, and
// at each tick.
func (t *tracer) listen(requests *os.File) {
	// SIGURG interrupts the wait. Go's handler for it is harmless, but has SA_RESTART, which is cleared here.
	var action struct{ handler, flags, restorer, mask uint64 }
	const restart = 0x10000000
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGURG), 0, uintptr(unsafe.Pointer(&action)), 8, 0, 0)
	action.flags &^= restart
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(unix.SIGURG), uintptr(unsafe.Pointer(&action)), 0, 8, 0, 0)
	pid, tid := os.Getpid(), unix.Gettid()
	interrupt := func() { _ = unix.Tgkill(pid, tid, unix.SIGURG) }
	t.interruptWait = interrupt
	post := func(r *Request) {
		// An interrupt that comes just before the wait begins is lost, so it is repeated.
		for t.requests <- r; len(t.requests) > 0; time.Sleep(200 * time.Microsecond) {
			interrupt()
		}
	}
	go func() {
		for decoder := gob.NewDecoder(requests); ; {
			r := new(Request)
			if decoder.Decode(r) != nil {
				post(nil)
				return
			}
			post(r)
		}
	}()
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT)
	go func() {
		<-ended
		t.terminated.Store(true)
		post(nil)
	}()
	go func() {
		for range time.Tick(tick) {
			interrupt()
		}
	}()
}
