package debugfile

import (
	"testing"

	"probescript/resolver/internal/format/elffile"
	"probescript/test/fixture"
)

// BenchmarkLookUp opens a file, and finds a function with its inlined calls and their lines.
func BenchmarkLookUp(b *testing.B) {
	for name, path := range map[string]string{
		"_PyObject_MakeTpCall": "/usr/bin/python3.11d",
		"_Py_NewRef":           "/usr/bin/python3.11d",
		"tcache_get":           "/lib/x86_64-linux-gnu/libc.so.6",
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				lookUp(b, path, name)
			}
		})
	}
}

func lookUp(b *testing.B, path, name string) {
	f, err := elffile.Open(path)
	if err != nil {
		fixture.Lacks(b, "%v", err)
	}
	defer f.Close()
	in := Find(f, Options{})
	defer in.Close()
	d, err := in.DWARF()
	if d == nil {
		fixture.Lacks(b, "needs the debug information of %s (%v)", path, err)
	}
	found := d.Functions(func(s string) bool { return s == name })
	for _, function := range found {
		function.Unit().Lines()
	}
	if len(found) == 0 {
		b.Fatalf("%s has no %s (%v)", path, name, d.Err())
	}
	b.ReportMetric(float64(len(found)), "copies")
}
