package tracer

import (
	"time"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/procfs"
)

// Partial transfers. A read or write that is interrupted after it has moved some data returns the count so far,
// although untraced it would have gone on. The tracer restarts such a call with the rest of its data, and makes it
// return the sum. transfer_table.go lists the calls, and says how far each goes on.

// progress is what a call has transferred before its latest restart.
type progress struct {
	// done is what the call would return now, and goal is the count that it should reach.
	done, goal uint64
	// sent is how many bytes of the last of those messages have been transferred, if that message is incomplete.
	sent uint64
	// savedInput is a copy of an argument that the kernel has since overwritten, or nil.
	savedInput []byte
	// extraSignal is a signal that the restarted part has raised and the whole call would not have. It is suppressed.
	extraSignal unix.Signal
}

// The words of struct mmsghdr, which begins with a struct msghdr.
const (
	msgIov = iota + 2
	msgIovLen
	msgControl
	msgControlLen
	msgFlags
	msgLen
	msgWords
)

// maxVector is UIO_MAXIOV.
const maxVector = 1024

func (th *thread) fieldAt(at uint64, word int) uint64 { return at + uint64(word*th.call.abi.wordSize) }

func (th *thread) field(at uint64, word int) uint64 {
	return th.integer(th.fieldAt(at, word), th.call.abi.wordSize)
}

// header returns the address of one struct mmsghdr of a thread's call.
func (th *thread) header(index uint64) uint64 {
	return th.fieldAt(th.call.args[1], int(index)*msgWords)
}

// saveInput returns a copy of the argument that a call will overwrite, or nil. The call must not have ended.
func (th *thread) saveInput(name sysName, args [6]uint64) []byte {
	l := layouts[name]
	if l == nil || l.overwrites == 0 || args[l.overwrites] == 0 || args[l.flags]&l.noWait != 0 {
		return nil
	}
	saved := make([]byte, 8*msgFlags)
	if th.read(args[l.overwrites], saved) == 0 {
		return nil
	}
	return saved
}

// iovec is a struct iovec.
type iovec struct{ start, size uint64 }

// readIovecs reads an array of struct iovec, and also returns the sum of their sizes.
func (th *thread) readIovecs(at, count uint64) (list []iovec, total uint64) {
	size := th.call.abi.wordSize
	p := make([]byte, 2*size*int(min(count, maxVector)))
	for p = p[:th.read(at, p)]; len(p) >= 2*size; p = p[2*size:] {
		b := iovec{integerOf(p[:size]), integerOf(p[size : 2*size])}
		list, total = append(list, b), total+b.size
	}
	return list, total
}

func (th *thread) sizeOfMessage(at uint64) uint64 {
	_, total := th.readIovecs(th.field(at, msgIov), th.field(at, msgIovLen))
	return total
}

// requestedCount returns how much a thread's call was asked to transfer.
func (th *thread) requestedCount(l *layout) uint64 {
	switch a := th.call.args; l.shape {
	case vector:
		_, total := th.readIovecs(a[l.data], a[l.count])
		return total
	case message:
		return th.sizeOfMessage(a[l.data])
	case messages:
		return min(uint64(uint32(a[l.count])), maxVector)
	default:
		return a[l.count]
	}
}

// sum returns the total that a call has transferred, now that its latest part has returned a count.
func (th *thread) sum(count uint64) uint64 {
	c := &th.call
	if c.sent == 0 || count == 0 {
		return c.done + count
	}
	length := th.fieldAt(th.header(c.done-1), msgLen)
	th.Store(length, words(4, c.sent+th.integer(length, 4)))
	c.sent = 0
	return c.done - 1 + count
}

// continuesTransfer reports whether a thread's call has returned a short count only because it was interrupted. If so,
// it records the progress.
func (th *thread) continuesTransfer(total uint64, interrupted bool) bool {
	c := &th.call
	l := layouts[c.name]
	if l == nil || l.flags != 0 && c.args[l.flags]&l.noWait != 0 {
		return false
	}
	var sent uint64
	if last := th.header(total - 1); c.name == sysSendmmsg || c.name == sysRecvmmsg && th.fillsMessage(last) {
		if n := th.integer(th.fieldAt(last, msgLen), 4); n < th.sizeOfMessage(last) {
			sent = n
		}
	}
	asked := th.requestedCount(l)
	if total >= asked && sent == 0 || !interrupted && !th.isSignaled() {
		return false
	}
	goal := min(asked, l.goal(th))
	if total > goal || total == goal && sent == 0 {
		return false
	}
	if th.renewsTimeout() {
		c.deadline, c.inherited, c.renewed = time.Time{}, time.Time{}, time.Now()
	}
	if c.isOverdue() {
		return false
	}
	c.done, c.goal, c.sent = total, goal, sent
	return true
}

// fillsMessage reports whether recvmmsg would have filled a message. A message with room for ancillary data may end
// early, when descriptors arrive.
func (th *thread) fillsMessage(at uint64) bool {
	return th.call.args[3]&unix.MSG_WAITALL != 0 && th.field(at, msgControl) == 0 && th.isStream(th.call.args[0])
}

// hasReachedGoal works out the goal of a restarted call again, now that a setting of its file is known, and reports
// whether the call has reached it.
func (th *thread) hasReachedGoal() bool {
	c := &th.call
	if l := layouts[c.name]; l != nil && c.done > 0 {
		c.goal = min(c.goal, l.goal(th))
		return c.done >= c.goal && c.sent == 0
	}
	return false
}

// mayBeCutShort reports whether an interruption could make a thread's call return with only a part of its work done.
func (th *thread) mayBeCutShort() bool {
	c := &th.call
	if l := layouts[c.name]; l != nil {
		return c.name.sends() || l.goal(th) > 1
	}
	return c.name == sysUringEnter && (uint32(c.args[1]) > 0 || uint32(c.args[2]) > 1)
}

// renewsTimeout reports whether the kernel gives each piece of a thread's call the whole timeout of its socket or
// terminal.
func (th *thread) renewsTimeout() bool {
	c := &th.call
	if !c.name.usesStream() {
		return false
	}
	shape := layouts[c.name].shape
	return shape == counted || shape == messages || th.kindOf(c.args[0]) == terminal || c.name.sends() && th.protocolContains(c.args[0], "UNIX")
}

// argumentsForRest returns the arguments with which a restarted call leaves out what it has transferred. It edits any
// struct iovec or struct msghdr that they point to.
func (th *thread) argumentsForRest() [6]uint64 {
	c := &th.call
	args := c.args
	if c.name == sysUringEnter {
		args[1] = 0
		return args
	}
	l, left := layouts[c.name], c.goal-c.done
	switch l.shape {
	case counted:
		args[l.count] = left
	case array:
		args[l.data] += c.done * max(l.unit, 1)
		args[l.count] -= c.done
		if l.unit == 0 { // A read would otherwise wait for its low-water mark again.
			args[l.count] = left
		}
	case vector:
		args[l.data], args[l.count] = th.trimVector(args[l.data], args[l.count], c.done, left)
	case message:
		th.trimMessage(args[l.data], c.done, left)
	case messages:
		args[l.data], args[l.count] = th.header(c.done), left
		if c.sent > 0 {
			args[l.data], args[l.count] = th.header(c.done-1), left+1
			th.trimMessage(args[l.data], c.sent, maxTransfer)
		}
	}
	if l.adjust != nil {
		l.adjust(th, &args)
	}
	return args
}

// trimVector edits an array of struct iovec so that it skips some bytes and then covers at most so many. It returns the
// part of the array to use.
func (th *thread) trimVector(at, count, skip, most uint64) (start, length uint64) {
	list, _ := th.readIovecs(at, count)
	for i, b := range list {
		if length == 0 && skip >= b.size {
			skip -= b.size
			continue
		}
		place, part := th.fieldAt(at, 2*i), iovec{b.start + skip, min(b.size-skip, most)}
		if part != b {
			th.editMemory(place, words(th.call.abi.wordSize, part.start, part.size))
		}
		length++
		if length == 1 {
			start = place
		}
		skip, most = 0, most-part.size
		if most == 0 {
			break
		}
	}
	return start, length
}

func (th *thread) trimMessage(at, skip, most uint64) {
	start, length := th.trimVector(th.field(at, msgIov), th.field(at, msgIovLen), skip, most)
	fields := []uint64{start, length}
	if th.call.name != sysRecvmsg { // The ancillary data went with the first part.
		fields = append(fields, 0, 0)
	}
	th.editMemory(th.fieldAt(at, msgIov), words(th.call.abi.wordSize, fields...))
}

// continuesUringWait reports whether an io_uring_enter may have left its wait early. The call returns the number of
// entries that it submitted even if the wait is interrupted. Waiting again is harmless, since the completions stay in
// the ring.
func (th *thread) continuesUringWait(total uint64, interrupted bool) bool {
	const getEvents = 1 // IORING_ENTER_GETEVENTS
	c := &th.call
	return c.name == sysUringEnter && c.args[3]&getEvents != 0 && uint32(c.args[2]) > 0 && total == uint64(uint32(c.args[1])) &&
		!c.isOverdue() && (interrupted || th.isSignaled())
}

// endTransfer gives a restarted call its total as the result. If the last part has failed, it may have raised a signal.
// The whole call would not have, because it had already transferred something.
func (th *thread) endTransfer(total uint64, value int64) {
	c := &th.call
	switch {
	case value == errnoResult(unix.EPIPE) && th.kindOf(c.args[0]) == socket && layouts[c.name].shape != counted && (c.name != sysSendmmsg || c.sent > 0):
		c.extraSignal = unix.SIGPIPE
	case value == errnoResult(unix.EFBIG) && c.name == sysCopyRange:
		c.extraSignal = unix.SIGXFSZ
	}
	if c.extraSignal != 0 && (th.mask&signalBit(c.extraSignal) != 0 || !procfs.HasSignal(th.tid, "SigPnd", c.extraSignal)) {
		c.extraSignal = 0
	}
	th.setResult(int64(total))
}
