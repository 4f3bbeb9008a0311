//go:build toolchains

package containers

import (
	"slices"
	"strconv"
	"testing"

	"probescript/test/fixture"
	"probescript/test/toolchain"
)

// unfinishedStates has the containers that publish an entry before they have written it. Nothing in memory tells that state from a finished one.
var unfinishedStates = map[string]int{"list_deque": 20, "list_single": 20}

func isUnfinished(entry string) bool {
	key, _ := strconv.Atoi(entry)
	return key%1000 != 1
}

// The test turns off malloc's cache for each thread. That writes a secret number into a block three instructions before the link by
// which the block is known to be free.
func TestNoEntryIsInventedWhereverAWriterIsPreempted(t *testing.T) {
	fixture.NeedRoot(t)
	for family, compiler := range map[toolchain.Family]string{toolchain.GCC: "g++", toolchain.Clang: "clang++ -stdlib=libc++"} {
		for _, tc := range append(toolchain.Of(family), toolchain.Toolchain{Family: family}) {
			t.Run(tc.String(), func(t *testing.T) {
				t.Parallel()
				dir := fixture.Dir(t, map[string]string{"step.cc": contents(t, "testdata", "step.cc"), "trace.lua": contents(t, "testdata", "trace.lua")})
				fixture.Sh(t, dir, tc.Command(t, compiler+" -std=c++17 -g -O2 -o t step.cc"))
				fixture.Sh(t, dir, "GLIBC_TUNABLES=glibc.malloc.tcache_count=0 "+fixture.Command(t)+" --backend bpf -o events trace.lua '' 'map set list' c -- ./t")
				read := parse(t, contents(t, dir, "events"))
				for name, most := range unfinishedStates {
					before := len(read)
					read = slices.DeleteFunc(read, func(l listing) bool { return l.name == name && slices.ContainsFunc(l.entries, isUnfinished) })
					if count := before - len(read); count > most {
						t.Errorf("%s shows an unfinished entry after %d instructions; want at most %d", name, count, most)
					}
				}
				program{}.checkNoneInvented(t, read)
			})
		}
	}
}
