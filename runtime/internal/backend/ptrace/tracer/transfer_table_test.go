package tracer

import (
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func TestHowFarATransferGoes(t *testing.T) {
	d := openDescriptors(t)
	needPidfdGetfd(t, d)
	const header, control, noTime, someTime = inHeap, inHeap + 0x100, inHeap + 0x200, inHeap + 0x210
	received := func(kind uint64) func(*thread) {
		return func(th *thread) {
			th.call.savedInput = make([]byte, 8*msgFlags)
			th.Store(header+8*msgControl, words(8, control, 24))
			th.Store(control, slices.Concat(words(8, 20), words(4, unix.SOL_SOCKET, kind)))
		}
	}
	for _, c := range []struct {
		name   string
		call   sysName
		args   args
		change func(*thread)
		want   uint64
	}{
		{"write to a pipe", sysWrite, args{d.pipe}, nil, maxTransfer},
		{"write to a nonblocking pipe", sysWrite, args{d.nonblockingPipe}, nil, 0},
		{"write to a socket", sysWritev, args{d.stream}, nil, maxTransfer},
		{"write to a terminal", sysWrite, args{d.canonical}, nil, maxTransfer},
		{"write to a regular file", sysWrite, args{d.regular}, nil, 0},
		{"read of a pipe", sysRead, args{d.pipe}, nil, 0},
		{"read of /dev/zero", sysRead, args{d.zero}, nil, maxTransfer},
		{"read of a socket", sysRead, args{d.stream}, nil, 1},
		{"read with SO_RCVLOWAT", sysRead, args{d.tuned}, nil, 10},
		{"read with VMIN", sysRead, args{d.vmin}, nil, 5},
		{"read of a canonical terminal", sysRead, args{d.canonical}, nil, 0},
		{"MSG_WAITALL on a stream", sysRecv, args{0: d.tcp, 3: unix.MSG_WAITALL}, nil, maxTransfer},
		{"MSG_WAITALL on datagrams", sysRecv, args{0: d.datagram, 3: unix.MSG_WAITALL}, nil, 0},
		{"recvmsg that got credentials", sysRecvmsg, args{d.stream, header, unix.MSG_WAITALL}, received(unix.SCM_CREDENTIALS), maxTransfer},
		{"recvmsg that got descriptors", sysRecvmsg, args{d.stream, header, unix.MSG_WAITALL}, received(unix.SCM_RIGHTS), 0},
		{"recvmmsg", sysRecvmmsg, args{d.datagram}, nil, maxTransfer},
		{"recvmmsg with time left", sysRecvmmsg, args{0: d.datagram, 4: someTime}, nil, maxTransfer},
		{"recvmmsg with none left", sysRecvmmsg, args{0: d.datagram, 4: noTime}, nil, 0},
		{"sendfile to a socket", sysSendfile, args{d.stream, d.regular}, nil, maxTransfer},
		{"sendfile to a pipe", sysSendfile, args{d.pipe, d.regular}, nil, 0},
		{"sendfile of /dev/zero to a pipe", sysSendfile, args{d.pipe, d.zero}, nil, pipeCapacity},
		{"sendfile of /dev/zero to a full pipe", sysSendfile, args{d.fullPipe, d.zero}, nil, 0},
		{"splice from a pipe", sysSplice, args{0: d.pipe, 2: d.stream}, nil, maxTransfer},
		{"splice to a pipe", sysSplice, args{0: d.stream, 2: d.pipe}, nil, 0},
		{"splice of /dev/zero", sysSplice, args{0: d.zero, 2: d.pipe}, nil, maxTransfer},
		{"io_getevents", sysGetevents, args{1: 2, 2: 8}, nil, 2},
	} {
		th := fakeCall(t, c.call, c.args).change(c.change)
		th.Store(someTime, words(8, 0, 1))
		if got := layouts[c.call].goal(th); got != c.want {
			t.Errorf("%s: got %d, want %d", c.name, got, c.want)
		}
	}
}
