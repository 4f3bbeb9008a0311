package process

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
	"probescript/internal/perf"
	"probescript/runtime/internal/procfs"
	"probescript/test/fixture"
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
		place := tracker.SpaceAt(pid, at).Find(main)
		file, offset := place.File, place.Offset
		if file == nil {
			t.Fatalf("main of %s is in no file", program)
		}
		if file.Path() != program || offset != mainOf(t, program) {
			t.Errorf("main of %s is at %v in %+v", program, offset, file)
		}
		if file := tracker.SpaceAt(pid, perf.Now()).Find(0x1000).File; file != nil {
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
		if p := h.spaceAt(1, at).Find(0x1010); p.File == nil || p.File.inode != inode || p.Offset != 0x5010 {
			t.Errorf("at %d: %+v, want inode %d", at, p, inode)
		}
	}
	if p := h.spaceAt(1, 9).Find(0x1010); p != (Location{}) {
		t.Errorf("before the first mapping: %+v", p)
	}
}

// story is a process with the pid 1, which has mapped file 1 at the time 10.
type story struct {
	history
	*image
}

func newStory() *story {
	s := &story{history: newHistory()}
	s.image = s.exec(s.begin(1, 1), 5)
	s.load(10, 1)
	return s
}

func (s *story) load(at, inode uint64) { s.history.add(s.image, at, region(inode)) }

func (s *story) read(from, inode uint64) { s.merge(s.image, from, []procfs.Region{region(inode)}) }

// at spells what lay in the region at some times: an inode, - for no file, and ? where that is unknown.
func (s *story) at(times ...uint64) (text string) {
	for _, at := range times {
		switch p := s.spaceAt(1, at).Find(0x1010); {
		case p.Unknown:
			text += "?"
		case p.File == nil:
			text += "-"
		default:
			text += fmt.Sprint(p.File.inode)
		}
	}
	return text
}

func TestWhatWasMappedAroundAGap(t *testing.T) {
	for name, c := range map[string]struct {
		after func(*story)
		want  string // at the times 15, 25, 35, 45 and 55, around a gap from 20 to 30
	}{
		"nothing more is heard":       {func(*story) {}, "1????"},
		"a record within the gap":     {func(s *story) { s.load(22, 2) }, "1????"},
		"the same file again":         {func(s *story) { s.load(40, 1) }, "1??11"},
		"/proc shows another":         {func(s *story) { s.read(50, 2) }, "1?222"},
		"/proc shows a later one":     {func(s *story) { s.load(40, 2); s.read(50, 2) }, "1??22"},
		"a load races with /proc":     {func(s *story) { s.load(52, 3); s.read(40, 2) }, "1???3"},
		"a JIT races with /proc":      {func(s *story) { s.load(52, 0); s.read(40, 2) }, "1???-"},
		"a gap races with /proc":      {func(s *story) { s.lose(gap{48, 50}); s.read(40, 2) }, "1????"},
		"anonymous code replaces it":  {func(s *story) { s.read(32, 1); s.load(40, 0) }, "1?1--"},
		"a child has its pid":         {func(s *story) { s.fork(1, s.image, 40) }, "1????"},
		"an exec begins from nothing": {func(s *story) { s.image = s.exec(s.image, 40); s.load(50, 2) }, "1???2"},
	} {
		s := newStory()
		s.lose(gap{20, 30})
		c.after(s)
		if got := s.at(15, 25, 35, 45, 55); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestForgottenMappingsUncoverNoOlderOnes(t *testing.T) {
	s := newStory()
	program := region(9)
	program.Start, program.End = 0x8000, 0x9000
	s.history.add(s.image, 11, program)
	const last = 3 * maxMappings
	for at := uint64(12); at <= last; at++ {
		s.load(at, 2+at%2)
	}
	if got := s.at(100, last-1, last); got != "?32" || len(s.mappings) > maxMappings || s.spaceAt(1, last).Find(0x8000).File == nil {
		t.Errorf("got %s from %d mappings, and the program is %+v", got, len(s.mappings), s.spaceAt(1, last).Find(0x8000))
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
