package tracer

import (
	"testing"

	"golang.org/x/sys/unix"

	"probescript/internal/addr"
)

func TestWhichRemapsMatter(t *testing.T) {
	const read, code, anonymous, free = unix.PROT_READ, unix.PROT_READ | unix.PROT_EXEC, unix.MAP_ANONYMOUS, 0x800000
	const text, size = 0x11000, 0x1000
	fileMapped := func(th *thread) { th.space.noteRemap(&call{name: sysMmap, args: args{0, size, read}}, free) }
	for _, c := range []struct {
		name   string
		call   sysName
		args   args
		value  int64
		before func(*thread)
		want   bool
	}{
		{"mmap of anonymous memory", sysMmap, args{0, size, code, anonymous}, free, nil, false},
		{"mmap of a file as data", sysMmap, args{0, size, read}, free, nil, false},
		{"mmap of a file as code", sysMmap, args{0, size, code}, free, nil, true},
		{"mmap that has failed", sysMmap, args{0, size, code}, errnoResult(unix.ENOMEM), nil, false},
		{"mmap over a file", sysMmap, args{text, size, read, anonymous}, text, nil, true},
		{"munmap of anonymous memory", sysMunmap, args{inHeap, size}, 0, nil, false},
		{"munmap of a file", sysMunmap, args{text, size}, 0, nil, true},
		{"munmap of moved code", sysMunmap, args{inHeap, size}, 0, func(th *thread) { th.space.movedTo = map[addr.Runtime]bool{inHeap: true} }, true},
		{"mprotect by a JIT compiler", sysMprotect, args{inHeap, size, code}, 0, nil, false},
		{"mprotect of a file that was mapped as data", sysMprotect, args{free, size, code}, 0, fileMapped, true},
		{"mprotect of a file that has failed", sysMprotect, args{text, size, read}, errnoResult(unix.ENOMEM), nil, true},
		{"mremap of anonymous memory", sysMremap, args{inHeap, size, size}, free, nil, false},
		{"mremap over a file", sysMremap, args{inHeap, size, size}, text, nil, true},
		{"MADV_DONTNEED of anonymous memory", sysMadvise, args{inHeap, size, unix.MADV_DONTNEED}, 0, nil, false},
		{"MADV_DONTNEED of code", sysMadvise, args{text, 1, unix.MADV_DONTNEED}, 0, nil, true},
		{"MADV_DONTNEED around code", sysMadvise, args{0, 1 << 46, unix.MADV_DONTNEED}, 0, nil, true},
		{"MADV_WILLNEED of code", sysMadvise, args{text, 1, unix.MADV_WILLNEED}, 0, nil, false},
	} {
		th := fakeThread(t).change(c.before)
		if _, got := th.space.noteRemap(&call{name: c.call, args: c.args}, c.value); got != c.want {
			t.Errorf("%s: got %t", c.name, got)
		}
	}
}
