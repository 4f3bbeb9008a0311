package procs

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"probescript/internal/addr"
	"probescript/internal/fixture"
	"probescript/internal/perf"
	"probescript/runtime/internal/procfs"
)

var check = fixture.Must

// Each stage prints its pid, the time and the address of main. The first forks the second, which execs the third.
const stages = `
#include <stdio.h>
#include <time.h>
#include <unistd.h>
int main(int argc, char **argv);
static void report(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	dprintf(1, "%d %lld %lu\n", getpid(), now.tv_sec * 1000000000LL + now.tv_nsec, (unsigned long)main);
}
int main(int argc, char **argv)
{
	report();
	if (argc > 1 && !fork())
		report(), execl(argv[1], argv[1], NULL);
}`

func TestAddressesAreLocatedAfterTheExit(t *testing.T) {
	fixture.NeedRoot(t)
	first, second := fixture.C(t, "gcc -fPIE -pie", stages), fixture.C(t, "clang -fPIE -pie -fuse-ld=lld", stages)
	emptied := make(chan struct{}, 1)
	tracker, err := New(Config{Changed: func(int) {}, Emptied: func() { emptied <- struct{}{} }, Warn: func(s string) { t.Log(s) }})
	check(t, err)
	defer tracker.Close()
	out, err := os.Create(filepath.Join(t.TempDir(), "out"))
	check(t, err)
	defer out.Close()
	cmd := exec.Command(first, second)
	cmd.Stdout = out
	check(t, tracker.Own(func() (int, error) {
		// It is even reaped before the tracker learns of it.
		if err := cmd.Run(); err != nil {
			return 0, err
		}
		return cmd.Process.Pid, nil
	}))
	select {
	case <-emptied:
	case <-time.After(time.Minute):
		t.Fatalf("still alive: %v", tracker.Live())
	}
	tracker.CatchUp()
	_, err = out.Seek(0, 0)
	check(t, err)
	for _, program := range []string{first, first, second} {
		var pid int
		var at uint64
		var main addr.Runtime
		_, err := fmt.Fscanln(out, &pid, &at, &main)
		check(t, err)
		file, offset := tracker.SpaceAt(pid, at).Find(main)
		if file == nil {
			t.Fatalf("main of %s is in no file", program)
		}
		if file.Path() != program || offset != mainOf(t, program) {
			t.Errorf("main of %s is at %v in %+v", program, offset, file)
		}
		if file, _ := tracker.SpaceAt(pid, perf.Now()).Find(0x1000); file != nil {
			t.Errorf("an unmapped address is in %s", file.Name)
		}
	}
}

func mainOf(t *testing.T, path string) addr.Offset {
	file, err := elf.Open(path)
	check(t, err)
	defer file.Close()
	symbols, err := file.Symbols()
	check(t, err)
	main := symbols[slices.IndexFunc(symbols, func(s elf.Symbol) bool { return s.Name == "main" })]
	text := file.Sections[main.Section]
	return addr.Offset(main.Value - text.Addr + text.Offset)
}

func region(inode uint64) procfs.Region {
	return procfs.Region{Start: 0x1000, End: 0x2000, Offset: 0x5000, File: procfs.FileID{Inode: inode}, Name: fmt.Sprint("/none/", inode)}
}

func TestALaterMappingHidesAnEarlierOne(t *testing.T) {
	h := newHistory()
	im := h.begin(1, 5)
	for i, inode := range []uint64{1, 1, 2, 1} {
		h.add(im, uint64(10*(i+1)), region(inode))
	}
	for at, inode := range map[uint64]uint64{10: 1, 29: 1, 30: 2, 45: 1} {
		if f, offset := h.spaceAt(1, at).Find(0x1010); f == nil || f.inode != inode || offset != 0x5010 {
			t.Errorf("at %d: offset %v of %+v, want inode %d", at, offset, f, inode)
		}
	}
	if f, _ := h.spaceAt(1, 9).Find(0x1010); f != nil || len(im.mappings) != 3 {
		t.Errorf("%d mappings, and before the first %+v", len(im.mappings), f)
	}
}

func TestHistoryIsBounded(t *testing.T) {
	h := newHistory()
	for pid := range maxEnded {
		im := h.begin(pid, 0)
		if pid == 0 {
			h.add(im, 0, region(1))
		}
		h.end(im)
	}
	if len(h.images) > maxEnded/2 || h.images[maxEnded-1] == nil || len(h.files) > 0 {
		t.Errorf("%d images and %d files are kept", len(h.images), len(h.files))
	}
}
