package tracer

import (
	"testing"

	"golang.org/x/sys/unix"
)

func TestChangesIDs(t *testing.T) {
	status := map[string]string{"Uid": "1000\t1001\t1001\t1001", "Gid": "100\t101\t101\t101"}
	for _, c := range []struct {
		mode, uid, gid uint32
		want           bool
	}{
		{0o0755, 0, 0, false},
		{0o4755, 0, 101, true},
		{0o4755, 1001, 0, false},
		{0o4755, 1000, 101, true},
		{0o2755, 1001, 0, true},
		{0o2755, 0, 101, false},
		{0o2745, 1001, 0, false},
	} {
		if got := changesIDs(&unix.Stat_t{Mode: c.mode, Uid: c.uid, Gid: c.gid}, func(field string) string { return status[field] }); got != c.want {
			t.Errorf("mode %o, owner %d:%d: got %t", c.mode, c.uid, c.gid, got)
		}
	}
}
