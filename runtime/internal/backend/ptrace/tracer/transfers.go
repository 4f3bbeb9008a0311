package tracer

import "golang.org/x/sys/unix"

// This file says which calls return a part of their work when they are interrupted, and where their arguments are.
// tee, vmsplice and a splice between pipes are not among them: they look for signals only before they move anything
// (fs/splice.c). Nor are reads and writes of regular files, which only a fatal signal interrupts.

// shape is how a call lists its data.
type shape uint8

const (
	counted  shape = iota // only its amount; the kernel keeps the position
	array                 // an address, and a number of units
	vector                // an array of struct iovec
	message               // a struct msghdr
	messages              // an array of struct mmsghdr, whose number is the result
)

// layout describes a call. Its numbers are those of arguments.
type layout struct {
	shape       shape
	data, count int
	// unit is the size of an element of an array, if that is not a byte.
	unit uint64
	// flags is 0 if it has none. With any of hasty among them it does not wait for the rest.
	flags int
	hasty uint64
	// overwrites is an argument that points to something which the kernel both reads and writes, or 0.
	overwrites int
	// goal returns how much the call would have transferred undisturbed, at least: all, or 0 if it may stop anywhere.
	goal func(*thread) uint64
	// adjust makes any other change that the rest of the call needs.
	adjust func(th *thread, args *[6]uint64)
}

const (
	// all is the most that one call transfers (MAX_RW_COUNT, with pages of 4 KiB).
	all = 0x7ffff000

	hastySend    = unix.MSG_DONTWAIT | unix.MSG_OOB | unix.MSG_FASTOPEN | unix.MSG_ZEROCOPY
	hastyReceive = unix.MSG_DONTWAIT | unix.MSG_OOB | unix.MSG_PEEK | unix.MSG_ERRQUEUE
)

var layouts = map[sysName]*layout{
	sysRead:     {shape: array, data: 1, count: 2, goal: readGoal},
	sysReadv:    {shape: vector, data: 1, count: 2, goal: readGoal},
	sysPreadv2:  {shape: vector, data: 1, count: 2, flags: 5, hasty: unix.RWF_NOWAIT, goal: readGoal},
	sysRecv:     {shape: array, data: 1, count: 2, flags: 3, hasty: hastyReceive, goal: recvGoal},
	sysRecvmsg:  {shape: message, data: 1, flags: 2, hasty: hastyReceive, overwrites: 1, goal: recvmsgGoal, adjust: restoreRoom},
	sysRecvmmsg: {shape: messages, data: 1, count: 2, flags: 3, hasty: hastyReceive | unix.MSG_WAITFORONE, overwrites: 4, goal: recvmmsgGoal},

	sysWrite:    {shape: array, data: 1, count: 2, goal: writeGoal},
	sysWritev:   {shape: vector, data: 1, count: 2, goal: writeGoal},
	sysPwritev2: {shape: vector, data: 1, count: 2, flags: 5, hasty: unix.RWF_NOWAIT, goal: writeGoal},
	sysSend:     {shape: array, data: 1, count: 2, flags: 3, hasty: hastySend, goal: writeGoal},
	sysSendmsg:  {shape: message, data: 1, flags: 2, hasty: hastySend, goal: writeGoal},
	sysSendmmsg: {shape: messages, data: 1, count: 2, flags: 3, hasty: hastySend, goal: writeGoal},

	sysSendfile:  {shape: counted, count: 3, goal: sendfileGoal},
	sysSplice:    {shape: counted, count: 4, goal: spliceGoal, adjust: func(_ *thread, a *[6]uint64) { a[5] |= unix.SPLICE_F_NONBLOCK }},
	sysCopyRange: {shape: counted, count: 4, goal: always},
	sysGetrandom: {shape: array, data: 0, count: 1, goal: always},
	sysGetdents:  {shape: array, data: 1, count: 2, goal: always},
	sysGetevents: {
		shape: array, data: 3, count: 2, unit: 32, // struct io_event
		goal:   func(th *thread) uint64 { return th.call.args[1] },
		adjust: func(th *thread, a *[6]uint64) { a[1] -= th.call.done },
	},
}

func always(*thread) uint64 { return all }

func allIf(goesOn bool) uint64 {
	if goesOn {
		return all
	}
	return 0
}

func writeGoal(th *thread) uint64 {
	fd := th.call.args[0]
	kind := th.kindOf(fd)
	return allIf(kind == generator || kind != otherFile && th.blocks(fd))
}

// readGoal is the SO_RCVLOWAT of a stream socket, and the VMIN of a terminal.
func readGoal(th *thread) (goal uint64) {
	fd := th.call.args[0]
	switch kind := th.kindOf(fd); {
	case kind == generator:
		return all
	case kind == socket && th.isStream(fd) && th.blocks(fd):
		goal = th.lowWaterMark(fd)
	case kind == terminal && th.blocks(fd):
		if mode := th.rawMode(fd); mode != nil {
			goal = uint64(mode.Cc[unix.VMIN])
		}
	default:
		return 0
	}
	return max(goal, allIf(th.call.open != nil)) // It is looked at again when the answer is in.
}

func recvGoal(th *thread) uint64 { return receiveGoal(th, th.call.args[3]) }

func receiveGoal(th *thread, flags uint64) uint64 {
	c := &th.call
	if flags&unix.MSG_WAITALL == 0 {
		return readGoal(th)
	}
	return allIf(th.isStream(c.args[0]) && th.blocks(c.args[0]))
}

// recvmsgGoal allows for descriptors, with which a message ends.
func recvmsgGoal(th *thread) uint64 {
	c := &th.call
	size := uint64(c.abi.wordSize)
	at, length := th.field(c.args[1], msgControl), th.field(c.args[1], msgControlLen)
	if at != 0 && c.given == nil || th.field(c.args[1], msgFlags)&unix.MSG_CTRUNC != 0 {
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

// restoreRoom gives recvmsg all its room for ancillary data again, in place of the length that it has used.
func restoreRoom(th *thread, args *[6]uint64) {
	if size := th.call.abi.wordSize; th.call.given != nil {
		th.Store(args[1]+uint64(msgControlLen*size), th.call.given[msgControlLen*size:][:size])
	}
}

// recvmmsgGoal allows for its timeout, in which the kernel leaves the time that was left after the last message.
func recvmmsgGoal(th *thread) uint64 {
	c := &th.call
	left, limited := th.readTimespec(c.args[4], c.timeSize())
	return allIf((!limited || left > 0) && th.blocks(c.args[0]))
}

// sendfileGoal allows for a pipe, which gets only what fits in it. Only a generator stops before the pipe is full.
// sendfile has no flag that would keep the rest from waiting for the pipe, so it goes on only while there is room.
func sendfileGoal(th *thread) uint64 {
	to, from := th.call.args[0], th.call.args[1]
	if th.kindOf(to) != pipe {
		return all
	}
	if th.kindOf(from) != generator {
		return 0
	}
	if capacity, hasRoom := th.pipeState(to); hasRoom {
		return capacity
	}
	return 0
}

// spliceGoal is for one that would have gone on until its pipe was empty or full. The rest must not wait for that pipe.
func spliceGoal(th *thread) uint64 {
	return allIf(th.kindOf(th.call.args[2]) != pipe || th.kindOf(th.call.args[0]) == generator)
}
