package resolver

import (
	"debug/elf"
	"os"
	"reflect"
	"runtime"
	"testing"
	"time"

	"probescript/internal/addr"
	"probescript/test/fixture"
)

const releasedSource = `package main
type apple struct{ seeds int }
//go:noinline
func f(x int, v any) { println(x, v) }
func main() { f(1, apple{2}) }`

// largeGo builds the program t, and pads it to count as large. It returns the inflated sizes of the sections too.
func largeGo(t *testing.T) (dir string, sizes map[string]int64) {
	dir = fixture.Dir(t, map[string]string{"t.go": releasedSource})
	fixture.Sh(t, dir, "go build -o t t.go && truncate -s 32M t")
	file, err := elf.Open(dir + "/t")
	fixture.Must(t, err)
	defer file.Close()
	sizes = map[string]int64{}
	for _, s := range file.Sections {
		sizes[s.Name] = int64(s.Size)
	}
	return dir, sizes
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func awaitRelease(r *Resolver) {
	for happened := false; !happened; time.Sleep(10 * time.Millisecond) {
		r.mu.Lock()
		happened = r.idle.happened
		r.mu.Unlock()
	}
}

func TestALargeFileIsReleasedButForWhatItsValuesNeed(t *testing.T) {
	dir, sizes := largeGo(t)
	held := map[string]int64{}
	for _, expr := range []string{"x", "x", "v", "$stack"} { // the first fills what all Resolvers share
		before, r := liveHeap(), New(Config{})
		q := Query{Spec: dir + "/t:main.f", Exprs: []string{expr}}
		first, err := r.Resolve(q)
		fixture.Must(t, err)
		awaitRelease(r)
		held[expr] = liveHeap() - before

		again, err := r.Resolve(q)
		fixture.Must(t, err)
		if a, b := first.Sites[0], again.Sites[0]; a.Address != b.Address || b.Line != 4 || !reflect.DeepEqual(a.Vars, b.Vars) {
			t.Errorf("%s: the site was %+v, and is %+v", expr, a, b)
		}
		r.idle.timer.Stop()
		r.opened = nil // a stopped timer may hold on to r for a while
	}
	// An interface needs only the unit that has the types, and Go's own table names the frames of a stack.
	if info := sizes[".debug_info"]; held["x"] > info || held["v"] > held["x"]+info || held["$stack"] > held["x"]+info/4 {
		t.Errorf("the bytes held are %v, with %d of DIEs", held, info)
	}
}

// descriptorOf returns the address of a Go type's descriptor, without a look-up in the Image.
func descriptorOf(t *testing.T, path, name string) addr.Link {
	img, err := New(Config{}).open(located([]File{{Path: path}})[0])
	fixture.Must(t, err)
	defer img.Close()
	return img.GoModule().Descriptors()[name][0]
}

func TestADynamicTypeComesFromTheFileThatWasProbed(t *testing.T) {
	dir, _ := largeGo(t)
	fixture.Sh(t, dir, "sed -i s/apple/grape/g t.go && go build -o other t.go")
	apple := descriptorOf(t, dir+"/t", "main.apple")
	for change, want := range map[string]string{"true": "main.apple", "cp other new; mv new copy": "main.apple", "cp other copy": "", ": >copy": ""} {
		fixture.Sh(t, dir, "rm -f copy; head -c 3M t >copy")
		r := New(Config{})
		_, err := r.Resolve(Query{Spec: dir + "/copy:main.f", Exprs: []string{"v"}})
		fixture.Must(t, err)
		r.release(0)
		fixture.Sh(t, dir, change)
		name, described, _ := r.opened[0].image.GoType(apple)
		if name != want || want != "" && described.Fields()[0].Name != "seeds" {
			t.Errorf("after %q the type is %q, %v; want %q", change, name, described, want)
		}
	}
}

func TestWhatADynamicTypeNeedsOutlastsTheDWARF(t *testing.T) {
	dir, _ := largeGo(t)
	apple, r := descriptorOf(t, dir+"/t", "main.apple"), New(Config{})
	_, err := r.Resolve(Query{Spec: dir + "/t:main.f", Exprs: []string{"v", "$stack"}})
	fixture.Must(t, err)
	awaitRelease(r)
	img := r.opened[0].image
	file, err := os.OpenFile(dir+"/t", os.O_WRONLY, 0)
	fixture.Must(t, err)
	defer file.Close()
	for _, s := range img.Sections {
		if s.IsCompressed() {
			_, err = file.WriteAt(make([]byte, s.Size), int64(s.Offset))
			fixture.Must(t, err)
		}
	}
	_, described, _ := img.GoType(apple)
	if seeds := described.Fields()[0]; seeds.Name != "seeds" || seeds.Type.String() != "int" || img.Err() != nil {
		t.Errorf("the field is %s %v; %v", seeds.Name, seeds.Type, img.Err())
	}
}

func TestAFileThatWasCutShortIsNotReleased(t *testing.T) {
	dir, _ := largeGo(t)
	fixture.Sh(t, dir, "truncate -s 3M t") // too small for the timer
	r := New(Config{})
	_, err := r.Resolve(Query{Spec: dir + "/t:main.f", Exprs: []string{"x"}})
	fixture.Must(t, err)
	fixture.Sh(t, dir, ": >t")
	r.release(0)
	if data := r.opened[0].image.DWARF(); len(data.Types(func(name string) bool { return name == "main.apple" })) == 0 {
		t.Errorf("its types are gone: %v", data.Err())
	}
}
