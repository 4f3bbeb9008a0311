package tracer

import "golang.org/x/sys/unix"

// This file lists the calls that return a part of their work when they are interrupted, and says where their arguments
// are and how far they would have gone. tee, vmsplice and a splice between pipes are not among them, because they check
// for signals only before they move anything (fs/splice.c). Nor are reads and writes of regular files, which only a
// fatal signal interrupts.

// shape is the way in which a call describes its data.
type shape uint8

const (
	counted  shape = iota // only its amount; the kernel keeps the position
	array                 // an address, and a number of units
	vector                // an array of struct iovec
	message               // a struct msghdr
	messages              // an array of struct mmsghdr, whose number is the result
)

// layout describes the arguments of a transfer. Its integers are indexes of arguments.
type layout struct {
	shape       shape
	data, count int
	// unit is the size of an element of an array, if that is not a byte.
	unit uint64
	// flags is 0 if the call takes none. With any flag of noWait, the call does not wait for the rest of its data.
	flags  int
	noWait uint64
	// overwrites is an argument that points to memory which the kernel both reads and writes, or 0.
	overwrites int
	// goal returns the least that the call would have transferred undisturbed: maxTransfer if it goes on to the end,
	// and 0 if it may stop anywhere.
	goal func(*thread) uint64
	// adjust makes any other change that the rest of the call needs.
	adjust func(th *thread, args *[6]uint64)
}

const (
	// maxTransfer is the most that one call transfers (MAX_RW_COUNT, with pages of 4 KiB).
	maxTransfer = 0x7ffff000

	noWaitSend    = unix.MSG_DONTWAIT | unix.MSG_OOB | unix.MSG_FASTOPEN | unix.MSG_ZEROCOPY
	noWaitReceive = unix.MSG_DONTWAIT | unix.MSG_OOB | unix.MSG_PEEK | unix.MSG_ERRQUEUE
)

var layouts = map[sysName]*layout{
	sysRead:     {shape: array, data: 1, count: 2, goal: readGoal},
	sysReadv:    {shape: vector, data: 1, count: 2, goal: readGoal},
	sysPreadv2:  {shape: vector, data: 1, count: 2, flags: 5, noWait: unix.RWF_NOWAIT, goal: readGoal},
	sysRecv:     {shape: array, data: 1, count: 2, flags: 3, noWait: noWaitReceive, goal: recvGoal},
	sysRecvmsg:  {shape: message, data: 1, flags: 2, noWait: noWaitReceive, overwrites: 1, goal: recvmsgGoal, adjust: restoreControlLen},
	sysRecvmmsg: {shape: messages, data: 1, count: 2, flags: 3, noWait: noWaitReceive | unix.MSG_WAITFORONE, overwrites: 4, goal: recvmmsgGoal},

	sysWrite:    {shape: array, data: 1, count: 2, goal: writeGoal},
	sysWritev:   {shape: vector, data: 1, count: 2, goal: writeGoal},
	sysPwritev2: {shape: vector, data: 1, count: 2, flags: 5, noWait: unix.RWF_NOWAIT, goal: writeGoal},
	sysSend:     {shape: array, data: 1, count: 2, flags: 3, noWait: noWaitSend, goal: writeGoal},
	sysSendmsg:  {shape: message, data: 1, flags: 2, noWait: noWaitSend, goal: writeGoal},
	sysSendmmsg: {shape: messages, data: 1, count: 2, flags: 3, noWait: noWaitSend, goal: writeGoal},

	sysSendfile:  {shape: counted, count: 3, goal: sendfileGoal},
	sysSplice:    {shape: counted, count: 4, goal: spliceGoal, adjust: func(_ *thread, a *[6]uint64) { a[5] |= unix.SPLICE_F_NONBLOCK }},
	sysCopyRange: {shape: counted, count: 4, goal: wholeGoal},
	sysGetrandom: {shape: array, data: 0, count: 1, goal: wholeGoal},
	sysGetdents:  {shape: array, data: 1, count: 2, goal: wholeGoal},
	sysGetevents: {
		shape: array, data: 3, count: 2, unit: 32, // struct io_event
		goal:   func(th *thread) uint64 { return th.call.args[1] },
		adjust: func(th *thread, a *[6]uint64) { a[1] -= th.call.done },
	},
}

func wholeGoal(*thread) uint64 { return maxTransfer }

func wholeIf(goesOn bool) uint64 {
	if goesOn {
		return maxTransfer
	}
	return 0
}

// writeGoal is everything for a blocking pipe, socket or terminal, and for a memory device.
func writeGoal(th *thread) uint64 {
	fd := th.call.args[0]
	kind := th.kindOf(fd)
	return wholeIf(kind == memoryDevice || kind != otherFile && th.blocks(fd))
}

// readGoal is the SO_RCVLOWAT of a stream socket, the VMIN of a terminal, and everything for a memory device.
func readGoal(th *thread) (goal uint64) {
	fd := th.call.args[0]
	switch kind := th.kindOf(fd); {
	case kind == memoryDevice:
		return maxTransfer
	case kind == socket && th.isStream(fd) && th.blocks(fd):
		goal = th.lowWaterMark(fd)
	case kind == terminal && th.blocks(fd):
		if mode := th.rawMode(fd); mode != nil {
			goal = uint64(mode.Cc[unix.VMIN])
		}
	default:
		return 0
	}
	return max(goal, wholeIf(th.call.pendingQuery != nil)) // The goal is worked out again after a pending query.
}

func recvGoal(th *thread) uint64 { return receiveGoal(th, th.call.args[3]) }

func receiveGoal(th *thread, flags uint64) uint64 {
	c := &th.call
	if flags&unix.MSG_WAITALL == 0 {
		return readGoal(th)
	}
	return wholeIf(th.isStream(c.args[0]) && th.blocks(c.args[0]))
}

// recvmsgGoal is 0 once descriptors have arrived, because the kernel ends a message with them.
func recvmsgGoal(th *thread) uint64 {
	c := &th.call
	size := uint64(c.abi.wordSize)
	at, length := th.field(c.args[1], msgControl), th.field(c.args[1], msgControlLen)
	if at != 0 && c.savedInput == nil || th.field(c.args[1], msgFlags)&unix.MSG_CTRUNC != 0 {
		return 0
	}
	for end := at + length; at < end; { // struct cmsghdr
		if th.integer(at+size, 4) == unix.SOL_SOCKET && th.integer(at+size+4, 4) == unix.SCM_RIGHTS {
			return 0
		}
		at += max(th.field(at, 0)+size-1, size) &^ (size - 1)
	}
	return receiveGoal(th, c.args[2])
}

// restoreControlLen puts back the msg_controllen of a recvmsg, which the kernel has replaced with the length that it
// used.
func restoreControlLen(th *thread, args *[6]uint64) {
	if size := th.call.abi.wordSize; th.call.savedInput != nil {
		th.Store(args[1]+uint64(msgControlLen*size), th.call.savedInput[msgControlLen*size:][:size])
	}
}

// recvmmsgGoal is 0 once the timeout has run out. The kernel stores there the time that was left after the last
// message.
func recvmmsgGoal(th *thread) uint64 {
	c := &th.call
	left, limited := th.readTimespec(c.args[4], c.timeSize())
	return wholeIf((!limited || left > 0) && th.blocks(c.args[0]))
}

// sendfileGoal is everything, except that a pipe gets only what fits in it. Only a memory device stops before the pipe
// is full. sendfile has no flag that would keep the rest from waiting for the pipe, so it goes on only while there is
// room.
func sendfileGoal(th *thread) uint64 {
	to, from := th.call.args[0], th.call.args[1]
	if th.kindOf(to) != pipe {
		return maxTransfer
	}
	if th.kindOf(from) != memoryDevice {
		return 0
	}
	if capacity, hasRoom := th.pipeState(to); hasRoom {
		return capacity
	}
	return 0
}

// spliceGoal is everything for a splice that would have gone on until its pipe was empty or full. The rest is made with
// SPLICE_F_NONBLOCK, so that it does not wait for that pipe.
func spliceGoal(th *thread) uint64 {
	return wholeIf(th.kindOf(th.call.args[2]) != pipe || th.kindOf(th.call.args[0]) == memoryDevice)
}
