package tracer

import (
	"time"

	"golang.org/x/sys/unix"

	"probescript/runtime/internal/procfs"
)

// A transfer that is interrupted returns what it has done so far. Untraced it would have gone on. So it is restarted with
// the rest of its data, and returns the sum. The calls are listed in transfers.go.

// progress is what a call has transferred before it was restarted.
type progress struct {
	// done is what it would return now, and goal what it is to reach.
	done, goal uint64
	// sent is how much of the last of those messages has been transferred, if that is not all of it.
	sent uint64
	// given is what the kernel has since overwritten, or nil.
	given []byte
	// surplus is a signal that only the rest of the call has raised, and the program is not to get.
	surplus unix.Signal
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

// header returns the address of one of the messages of a thread's call.
func (th *thread) header(index uint64) uint64 {
	return th.fieldAt(th.call.args[1], int(index)*msgWords)
}

// readGiven returns what a call that has not ended yet is going to overwrite, or nil.
func (th *thread) readGiven(name sysName, args [6]uint64) []byte {
	l := layouts[name]
	if l == nil || l.overwrites == 0 || args[l.overwrites] == 0 || args[l.flags]&l.hasty != 0 {
		return nil
	}
	given := make([]byte, 8*msgFlags)
	if th.read(args[l.overwrites], given) == 0 {
		return nil
	}
	return given
}

// buffer is a struct iovec.
type buffer struct{ start, size uint64 }

// buffers returns those of a vector.
func (th *thread) buffers(at, count uint64) (list []buffer, total uint64) {
	size := th.call.abi.wordSize
	p := make([]byte, 2*size*int(min(count, maxVector)))
	for p = p[:th.read(at, p)]; len(p) >= 2*size; p = p[2*size:] {
		b := buffer{integerOf(p[:size]), integerOf(p[size : 2*size])}
		list, total = append(list, b), total+b.size
	}
	return list, total
}

func (th *thread) sizeOfMessage(at uint64) uint64 {
	_, total := th.buffers(th.field(at, msgIov), th.field(at, msgIovLen))
	return total
}

// asked returns how much a thread's call was asked to transfer.
func (th *thread) asked(l *layout) uint64 {
	switch a := th.call.args; l.shape {
	case vector:
		_, total := th.buffers(a[l.data], a[l.count])
		return total
	case message:
		return th.sizeOfMessage(a[l.data])
	case messages:
		return min(uint64(uint32(a[l.count])), maxVector)
	default:
		return a[l.count]
	}
}

// sum returns all that a call has transferred, now that a part of it has returned a count.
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

// goesOn reports whether a thread's call has returned so much only because it was interrupted. It then notes the progress.
func (th *thread) goesOn(total uint64, prodded bool) bool {
	c := &th.call
	l := layouts[c.name]
	if l == nil || l.flags != 0 && c.args[l.flags]&l.hasty != 0 {
		return false
	}
	var sent uint64
	if last := th.header(total - 1); c.name == sysSendmmsg || c.name == sysRecvmmsg && th.fillsMessage(last) {
		if n := th.integer(th.fieldAt(last, msgLen), 4); n < th.sizeOfMessage(last) {
			sent = n
		}
	}
	asked := th.asked(l)
	if total >= asked && sent == 0 || !prodded && !th.isSignaled() {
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

// fillsMessage reports whether recvmmsg would have filled a message, which has no room for descriptors to end it.
func (th *thread) fillsMessage(at uint64) bool {
	return th.call.args[3]&unix.MSG_WAITALL != 0 && th.field(at, msgControl) == 0 && th.isStream(th.call.args[0])
}

// hasReachedGoal looks again at the goal of a restarted call, when more is known of its file.
func (th *thread) hasReachedGoal() bool {
	c := &th.call
	if l := layouts[c.name]; l != nil && c.done > 0 {
		c.goal = min(c.goal, l.goal(th))
		return c.done >= c.goal && c.sent == 0
	}
	return false
}

// mayBeCutShort reports whether an interruption could make a thread's call return with a part of its work done.
func (th *thread) mayBeCutShort() bool {
	c := &th.call
	if l := layouts[c.name]; l != nil {
		return c.name >= sysWrite || l.goal(th) > 1
	}
	return c.name == sysUringEnter && (uint32(c.args[1]) > 0 || uint32(c.args[2]) > 1)
}

// renewsTimeout reports whether each piece of a thread's call has the whole timeout of its socket or terminal.
func (th *thread) renewsTimeout() bool {
	c := &th.call
	if c.name < sysRecv {
		return false
	}
	shape := layouts[c.name].shape
	return shape == counted || shape == messages || th.kindOf(c.args[0]) == terminal || c.name >= sysWrite && th.speaks(c.args[0], "UNIX")
}

// skipDone changes the arguments of a restarted call to leave out what it has transferred.
func (th *thread) skipDone() {
	c := &th.call
	args := c.args
	if c.name == sysUringEnter {
		args[1] = 0
		th.setArguments(args)
		return
	}
	l, left := layouts[c.name], c.goal-c.done
	switch l.shape {
	case counted:
		args[l.count] = left
	case array:
		args[l.data] += c.done * max(l.unit, 1)
		if args[l.count] -= c.done; l.unit == 0 { // A read would otherwise wait for its low-water mark again.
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
			th.trimMessage(args[l.data], c.sent, all)
		}
	}
	if l.adjust != nil {
		l.adjust(th, &args)
	}
	th.setArguments(args)
}

// trimVector edits a vector, and returns the part of it that has at most so many bytes after those to skip.
func (th *thread) trimVector(at, count, skip, most uint64) (start, length uint64) {
	list, _ := th.buffers(at, count)
	for i, b := range list {
		if length == 0 && skip >= b.size {
			skip -= b.size
			continue
		}
		place, part := th.fieldAt(at, 2*i), buffer{b.start + skip, min(b.size-skip, most)}
		if part != b {
			th.editMemory(place, words(th.call.abi.wordSize, part.start, part.size))
		}
		if length++; length == 1 {
			start = place
		}
		if skip, most = 0, most-part.size; most == 0 {
			break
		}
	}
	return start, length
}

func (th *thread) trimMessage(at, skip, most uint64) {
	start, length := th.trimVector(th.field(at, msgIov), th.field(at, msgIovLen), skip, most)
	fields := []uint64{start, length}
	if th.call.name != sysRecvmsg { // Its ancillary data has been sent.
		fields = append(fields, 0, 0)
	}
	th.editMemory(th.fieldAt(at, msgIov), words(th.call.abi.wordSize, fields...))
}

// waitsOn reports whether an io_uring_enter has submitted all its entries, and may have left its wait early. It returns
// their number even then. To wait again does no harm, since the completions are still there.
func (th *thread) waitsOn(total uint64, prodded bool) bool {
	const getEvents = 1 // IORING_ENTER_GETEVENTS
	c := &th.call
	return c.name == sysUringEnter && c.args[3]&getEvents != 0 && uint32(c.args[2]) > 0 && total == uint64(uint32(c.args[1])) &&
		!c.isOverdue() && (prodded || th.isSignaled())
}

// endTransfer gives a restarted call its result. If its rest has failed at once, that may have raised a signal which the
// whole call would not have, since it had transferred something.
func (th *thread) endTransfer(total uint64, value int64) {
	c := &th.call
	switch {
	case value == failure(unix.EPIPE) && th.kindOf(c.args[0]) == socket && layouts[c.name].shape != counted && (c.name != sysSendmmsg || c.sent > 0):
		c.surplus = unix.SIGPIPE
	case value == failure(unix.EFBIG) && c.name == sysCopyRange:
		c.surplus = unix.SIGXFSZ
	}
	if c.surplus != 0 && (th.mask&bit(c.surplus) != 0 || !procfs.HasSignal(th.tid, "SigPnd", c.surplus)) {
		c.surplus = 0
	}
	th.endCall(int64(total))
}
