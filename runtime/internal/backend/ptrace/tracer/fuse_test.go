package tracer

import (
	"testing"
	"time"
)

func TestListsFUSE(t *testing.T) {
	const mountinfo = "30 1 0:4 / /fuse rw - tmpfs fuse rw\n" +
		"31 1 0:41 / /mnt rw,nosuid shared:7 - fuse.sshfs host: rw\n" +
		"32 1 0:5 / /a\\040b rw - fuse test rw\n"
	for minor, want := range map[uint32]bool{4: false, 41: true, 5: true, 1: false} {
		if got := listsFUSE(mountinfo, minor); got != want {
			t.Errorf("device 0:%d gave %t", minor, got)
		}
	}
}

func TestWhichCallsOfAServerAreAwaited(t *testing.T) {
	d := openDescriptors(t)
	for _, c := range []struct {
		name string
		call sysName
		args args
		want bool
	}{
		{"a blocked write", sysWrite, args{d.pipe}, true},
		{"a read of requests", sysRead, args{d.regular}, false},
		{"a timeout before the limit", sysEpollWait, args{3: 500}, true},
		{"a timeout after it", sysEpollWait, args{3: 5000}, false},
	} {
		th := fakeCall(t, c.call, c.args)
		if got := th.isWorthAwaiting(th.call.began.Add(time.Second)); got != c.want {
			t.Errorf("%s: got %t", c.name, got)
		}
	}
}
