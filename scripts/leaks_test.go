package scripts_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"probescript/test/fixture"
)

// blamed returns a line for each stack in the report: its amount, and its first function in a source file.
func blamed(report, file string) (lines string) {
	first := regexp.MustCompile(`(\S+) at \S*` + regexp.QuoteMeta(file) + `:`)
	amounts := regexp.MustCompile(`(?m)^(\d.*):\n((?:    .*\n)+)`)
	for _, match := range amounts.FindAllStringSubmatch(report, -1) {
		culprit := "nobody"
		if frame := first.FindStringSubmatch(match[2]); frame != nil {
			culprit = frame[1]
		}
		lines += match[1] + " " + culprit + "\n"
	}
	return lines
}

func TestLeaks(t *testing.T) {
	t.Parallel()
	fixture.Need(t, "unshare", "/lib/ld-linux.so.2")
	want, total := "", 0
	for _, size := range []int{200104, 128, 114, 113, 112, 111, 110, 109, 108, 107, 106, 105, 103, 102, 101, 5} {
		want, total = want+fmt.Sprintf("%d bytes in 1 block leak_%[1]d\n", size), total+size
	}
	check := func(b bench, out output) {
		b.spares(out)
		b.is(blamed(out.stdout, "heap.c"), want)
		b.has(out.stdout, fmt.Sprintf("not freed: %d bytes in 16 blocks", total))
		if strings.Contains(out.stdout, "unsure") || strings.Contains(out.stderr, "in Lua") {
			b.Errorf("the answer is unsure, or a handler left the kernel:\n%s%s", out.stdout, out.stderr)
		}
	}
	b := newBench(t, buildHeap)
	b.both("leaks --explain", "./heap", check)
	check(b, b.run(withoutDebugFiles+"probescript leaks --explain -- ./heap"))
	b = newBench(t, "i686-linux-gnu-"+buildHeap)
	check(b, b.run("probescript leaks --explain -- ./heap"))
	check(b, b.run("probescript leaks --no-offload -- ./heap"))
	b.has(b.run("probescript leaks --all -- ./heap").stdout, "...puts ...\ntidy at ...")
}

// With one arena and no cache for each thread, an address that one thread frees goes straight to another.
func TestLeaksAmongThreads(t *testing.T) {
	t.Parallel()
	b := newBench(t, "gcc -g -w -fno-builtin -o handed handed.c")
	out := b.run("probescript leaks -- env GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1 ./handed 4 2000")
	b.is(blamed(out.stdout, "handed.c"), "2640 bytes in 80 blocks keep")
}

func TestLeaksInCPlusPlus(t *testing.T) {
	t.Parallel()
	for _, link := range []string{"-shared-libgcc", "-static-libstdc++"} {
		b := newBench(t, "g++ -g "+link+" -o errors errors.cc")
		b.is(blamed(b.run("probescript leaks -- ./errors").stdout, "errors.cc"), "20 bytes in 1 block keep")
	}
}

func TestLeaksSaysWhenItIsUnsure(t *testing.T) {
	t.Parallel()
	b := newBench(t, buildHeap+" && gcc -static -o static shop.c")
	out := b.join("probescript leaks --no-offload --buffer 1M -p $PID", "./heap 2000", syscall.SIGSTOP, syscall.SIGCONT)
	b.has(out.stdout, "unsure: ... events were lost, ...")
	b.has(b.run("probescript leaks -- ./static").stdout, "unsure: the C library's malloc was never called...")
	b.has(b.run("probescript leaks --backend tracefs -- ./heap").stdout, "unsure: 2 results of posix_memalign ...")
}

func TestLeaksForgetsFreedBlocks(t *testing.T) {
	t.Parallel()
	b := newBench(t, buildHeap)
	source, err := os.ReadFile("leaks.lua")
	b.must(err)
	const weigh = `on_exit(function() collectgarbage() printf("%d\n", math.floor(collectgarbage("count"))) end) `
	b.must(os.WriteFile(filepath.Join(b.dir, "weighed.lua"), append([]byte(weigh), source...), 0o600))
	kilobytes := func(rounds string) int {
		first, rest, _ := strings.Cut(b.run("probescript weighed.lua --no-offload -- ./heap "+rounds).stdout, "\n")
		if rest != "not freed: 0 bytes in 0 blocks\n" {
			t.Errorf("each block is freed, and the answer is:\n%s", rest)
		}
		n, err := strconv.Atoi(first)
		b.must(err)
		return n
	}
	// To keep only a small table for each block would take 4 MB.
	if few, many := kilobytes("500"), kilobytes("10000"); many > few+2048 {
		t.Errorf("the heap has %d KB after 500 rounds, and %d KB after 10,000", few, many)
	}
}
