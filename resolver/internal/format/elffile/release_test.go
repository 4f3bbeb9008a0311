package elffile

import (
	"bytes"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"probescript/test/fixture"
)

// mappedPair returns a mapped library with a compressed section, and its folder. The file "other" there is laid out alike, but
// has another build id and other text in that section.
func mappedPair(t *testing.T) (f *File, dir string) {
	dir = fixture.Dir(t, nil)
	fixture.Sh(t, dir, `id=1
		for name in t other; do
			echo '.section .debug_str; .fill 1000, 1, '$((64 + id)) |
				gcc -shared -nostdlib -x assembler -o $name - -Wl,--compress-debug-sections=zlib,--build-id=0x0000000$id
			truncate -s 2M $name; id=2
		done`)
	f, err := Open(dir + "/t")
	fixture.Must(t, err)
	t.Cleanup(func() { f.Close() })
	return f, dir
}

func TestAReleasedSectionIsNotReadFromAnotherFile(t *testing.T) {
	for change, want := range map[string]string{
		"touch t": "", "mv other t": "", "rm t": "", "cp other t": "has been overwritten", ": >t": "cut short",
	} {
		f, dir := mappedPair(t)
		section := f.SectionHeader(".debug_str")
		_, err := section.Data()
		fixture.Must(t, err)
		section.Release()
		f.Release(f.Image())
		fixture.Sh(t, dir, change)
		got, err := section.Data()
		if want == "" && !bytes.Equal(got, bytes.Repeat([]byte("A"), 1000)) || want != "" && (got != nil || !strings.Contains(fmt.Sprint(err), want)) {
			t.Errorf("after %q: got %.10q, %v", change, got, err)
		}
		ran := false
		if intact := f.ReadIntact(func() { ran = true }); intact != (want == "") || ran != intact {
			t.Errorf("after %q: intact is %t, and ran %t", change, intact, ran)
		}
	}
}

func TestAFileThatIsOverwrittenWhileItIsReadIsNotIntact(t *testing.T) {
	for _, change := range []string{"cp other t", ": >t"} {
		f, dir := mappedPair(t)
		if f.ReadIntact(func() { fixture.Sh(t, dir, change); bytes.Count(f.Image(), []byte("A")) }) {
			t.Errorf("it is intact after %q", change)
		}
	}
}

func TestRelocationsTakeLittleMemory(t *testing.T) {
	const count = 100_000
	f, err := Open(fixture.C(t, "gcc -pie -fPIE", fmt.Sprintf("static int n; int *all[] = {[0 ... %d] = &n}; int main(void) {}", count-1)))
	fixture.Must(t, err)
	defer f.Close()
	allocated := func(work func()) uint64 {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		work()
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	if got := allocated(func() { _, err = f.Relocations() }); got > count || err != nil {
		t.Errorf("Relocations allocated %d bytes for pointers that it leaves out (%v)", got, err)
	}
	var pointers Pointers
	if got := allocated(func() { _, _ = f.Pointers(); pointers, err = f.Pointers() }); got > 40*count || err != nil {
		t.Errorf("Pointers allocated %d bytes (%v)", got, err)
	}
	if got, _ := pointers.At(symbol(t, f, "all", "").Addr + 8*(count-1)); got != symbol(t, f, "n", "").Addr {
		t.Errorf("the last pointer leads to %v", got)
	}
}
