package tracer

import (
	"testing" // The memory holds three struct iovec, and then two struct mmsghdr. The first has two of those, and ancillary data.

	"golang.org/x/sys/unix"
)

func TestArgumentsForRest(t *testing.T) {
	const vec, msg, second = inHeap, inHeap + 6*8, inHeap + 14*8
	memory := []uint64{0x1000, 10, 0x2000, 20, 0x3000, 30,
		0, 0, vec, 2, 0x4000, 24, 0, 0,
		0, 0, vec + 32, 1, 0, 0, 0, 0,
	}
	type edits = map[int]uint64 // by index in memory
	for _, c := range []struct {
		name       string
		call       sysName
		progress   progress
		args, want args
		edits      edits
	}{
		{"write", sysWrite, progress{done: 40, goal: 100}, args{3, 0x1000, 100}, args{3, 0x1000 + 40, 60}, nil},
		{"read up to a low-water mark", sysRead, progress{done: 4, goal: 10}, args{3, 0x1000, 100}, args{3, 0x1004, 6}, nil},
		{"sendfile", sysSendfile, progress{done: 40, goal: 100}, args{3, 4, 0, 100}, args{3, 4, 0, 60}, nil},
		{"splice", sysSplice, progress{done: 40, goal: 100}, args{4: 100}, args{4: 60, 5: unix.SPLICE_F_NONBLOCK}, nil},
		{"io_getevents", sysGetevents, progress{done: 1, goal: 3}, args{9, 3, 8, 0x1000}, args{9, 2, 7, 0x1020}, nil},
		{"io_uring_enter", sysUringEnter, progress{done: 2}, args{3, 2, 1}, args{3, 0, 1}, nil},
		{"writev between buffers", sysWritev, progress{done: 10, goal: 60}, args{3, vec, 3}, args{3, vec + 16, 2}, nil},
		{"writev inside a buffer", sysWritev, progress{done: 15, goal: 60}, args{3, vec, 3}, args{3, vec + 16, 2}, edits{2: 0x2005, 3: 15}},
		{"readv up to a low-water mark", sysReadv, progress{done: 4, goal: 12}, args{3, vec, 3}, args{3, vec, 2}, edits{0: 0x1004, 1: 6, 3: 2}},
		{"sendmsg", sysSendmsg, progress{done: 10, goal: 30}, args{3, msg}, args{3, msg}, edits{8: vec + 16, 9: 1, 10: 0, 11: 0}},
		{"recvmsg", sysRecvmsg, progress{done: 10, goal: 30}, args{3, msg}, args{3, msg}, edits{8: vec + 16, 9: 1}},
		{"sendmmsg between messages", sysSendmmsg, progress{done: 1, goal: 2}, args{3, msg, 2}, args{3, second, 1}, nil},
		{"sendmmsg inside a message", sysSendmmsg, progress{done: 2, goal: 2, sent: 5}, args{3, msg, 2}, args{3, second, 1}, edits{4: 0x3005, 5: 25}},
	} {
		th := fakeCall(t, c.call, c.args)
		th.call.progress = c.progress
		th.Store(inHeap, words(8, memory...))
		if got := th.argumentsForRest(); got != c.want {
			t.Errorf("%s: got the arguments %#x, want %#x", c.name, got, c.want)
		}
		for i, want := range memory {
			if edited, ok := c.edits[i]; ok {
				want = edited
			}
			if got := th.field(inHeap, i); got != want {
				t.Errorf("%s: word %d is %#x, want %#x", c.name, i, got, want)
			}
		}
		th.undoEdits(&th.call)
		if !th.space.has(inHeap, string(words(8, memory...))) {
			t.Errorf("%s: the edits were not undone", c.name)
		}
	}
}

func TestRenewsTimeout(t *testing.T) {
	d := openDescriptors(t)
	for _, c := range []struct {
		name string
		call sysName
		fd   uint64
		want bool
	}{
		{"TCP has one timeout for a whole send", sysSend, d.tcp, false},
		{"a Unix socket has one for each buffer", sysSend, d.stream, true},
		{"a receive has one for the whole call", sysRecv, d.stream, false},
		{"each message has its own", sysRecvmmsg, d.tcp, true},
		{"sendfile makes many sends", sysSendfile, d.tcp, true},
		{"VTIME counts from the last byte", sysRead, d.vmin, true},
		{"io_getevents", sysGetevents, 0, false},
	} {
		if got := fakeCall(t, c.call, args{c.fd}).renewsTimeout(); got != c.want {
			t.Errorf("%s: got %t", c.name, got)
		}
	}
}
