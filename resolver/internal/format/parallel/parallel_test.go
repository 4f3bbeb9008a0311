package parallel

import (
	"os"
	"slices"
	"testing"

	"probescript/resolver/internal/format/elffile"
	"probescript/test/fixture"
)

func TestTheFaultOfAFileCutShortReachesTheCaller(t *testing.T) {
	path := fixture.C(t, "gcc", "char too_large_to_copy[2 << 20] = {1}; int main(void) {}")
	f, err := elffile.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	got := make([]byte, 4)
	read := func() { Each([]int{0, 1, 2, 3}, func(i int) { got[i] = f.Image()[i] }) }
	if read(); !slices.Equal(got, []byte("\x7fELF")) {
		t.Errorf("got %q", got)
	}
	if err := os.Truncate(path, 0); err != nil {
		t.Fatal(err)
	}
	defer func() {
		if _, isFault := recover().(interface{ Addr() uintptr }); !isFault {
			t.Error("no fault came out")
		}
	}()
	read()
}
