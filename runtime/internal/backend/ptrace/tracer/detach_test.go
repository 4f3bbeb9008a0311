package tracer

import (
	"math"
	"testing"
)

func TestWhichSleepersMayBeInterrupted(t *testing.T) {
	d := openDescriptors(t)
	needPidfdGetfd(t, d)
	static := func(th *thread) { th.call.next = inProgram }
	for _, c := range []struct {
		name   string
		call   sysName
		args   args
		change func(*thread)
		// exact is the answer of restartsExactly, and should that of shouldRestartUntraced.
		exact, should bool
	}{
		{"read of a pipe", sysRead, args{d.pipe}, nil, true, false},
		{"read of a socket", sysRead, args{d.stream}, nil, true, false},
		{"read with SO_RCVLOWAT", sysRead, args{d.tuned}, nil, false, false},
		{"accept with SO_RCVTIMEO", sysAccept, args{d.tuned}, nil, false, false},
		{"write, which may have sent a part", sysWrite, args{d.pipe}, nil, false, false},
		{"epoll_wait with no timeout", sysEpollWait, args{3: math.MaxUint32}, static, true, true},
		{"a timeout that can be shortened", sysEpollPwait2, args{3: inHeap}, nil, true, true},
		{"a timeout that cannot", sysEpollPwait2, args{3: inHeap}, static, false, false},
		{"a sleep in libc", sysNanosleep, args{inHeap}, nil, true, false},
		{"a sleep that may not use restart_syscall", sysNanosleep, args{inHeap}, func(th *thread) { static(th); th.filters = forbidAll }, false, true},
	} {
		th := fakeCall(t, c.call, c.args).change(c.change)
		if exact, should := th.restartsExactly(), th.shouldRestartUntraced(); exact != c.exact || should != c.should {
			t.Errorf("%s: it restarts exactly: %t, it should be restarted: %t", c.name, exact, should)
		}
	}
}
