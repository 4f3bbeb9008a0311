package main

import (
	"debug/elf"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"text/tabwriter"
	"time"

	"probescript/tools/guest"
)

// Each library is a pattern for its path.
const (
	// rados is optimized C++, with its DWARF compressed in a separate file.
	rados = "/usr/lib/*/librados.so.2"
	// pythonRelease is C that was optimized at link time, with its DWARF compressed in a separate file.
	pythonRelease = "/usr/lib/*/libpython3.11.so.1.0"
	// pythonDebug holds its own DWARF, uncompressed.
	pythonDebug = "/usr/lib/*/libpython3.11d.so.1.0"
	// vmlinux is no pattern: it stands for the kernel of the guests.
	vmlinux = "vmlinux"
)

// lookups are points that both tools spell alike. The line numbers are those of Debian 12's packages.
var lookups = []struct{ library, point, kind string }{
	{rados, "__glibcxx_rwlock_rdlock", "inlined"},
	{rados, "librados_cxx.cc:1240", "line"},
	{pythonRelease, "dictkeys_decref", "inlined"},
	{pythonRelease, "listobject.c:160", "line"},
	{pythonDebug, "_Py_NewRef", "inlined"},
	{pythonDebug, "listobject.c:160", "line"},
	{vmlinux, "vfs_read:11", "line"},
}

// defineRow is what one tool made of one lookup.
type defineRow struct {
	took    series // milliseconds
	peak    series // MB resident
	offsets map[string]bool
	lines   int // more than the offsets where one is named twice
}

func (b *bench) defineTable() error {
	fmt.Printf("\nMilliseconds to print a point's definitions: median (range) of %d runs, after one that warms the page cache.\n"+
		"The ratio is probescript's time over perf's, where perf finds a site. Sites are distinct places. MB is the peak resident size.\n\n", b.runs)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "library\tDWARF\tpoint\tkind\tprobescript define\tperf probe -D\tratio\tMB\tperf's\tlines\tsites\tperf's\tin both")
	for _, lookup := range lookups {
		pattern := lookup.library
		if pattern == vmlinux {
			dir, err := guest.AMD64.Debug() // the first call downloads it
			if err != nil {
				return err
			}
			pattern = dir + "/boot/vmlinux-*"
		}
		paths, _ := filepath.Glob(pattern) // only a malformed pattern fails
		if len(paths) == 0 {
			return fmt.Errorf("there is no %s; install the packages that .ci/packages lists for bench", lookup.library)
		}
		size, err := dwarfSize(paths[0])
		if err != nil {
			return err
		}
		ours, perf, err := b.measureDefine(paths[0], lookup.point)
		if err != nil {
			return err
		}
		both, ratio := 0, "-"
		for offset := range ours.offsets {
			if perf.offsets[offset] {
				both++
			}
		}
		if len(perf.offsets) > 0 {
			ratio = fmt.Sprintf("%.2f", ours.took.median()/perf.took.median())
		}
		fmt.Fprintf(table, "%s\t%.1f MB\t%s\t%s\t%v\t%v\t%s\t%.0f\t%.0f\t%d\t%d\t%d\t%d\n", filepath.Base(paths[0]), float64(size)/1e6,
			lookup.point, lookup.kind, ours.took, perf.took, ratio, ours.peak.median(), perf.peak.median(), ours.lines, len(ours.offsets), len(perf.offsets), both)
	}
	return nil
}

// noSuchPoint is how perf says that it finds no site, which is a result and no failure.
var noSuchPoint = regexp.MustCompile(`Probe point '.*' not found`)

func (b *bench) measureDefine(library, point string) (ours, perf defineRow, err error) {
	file := "-x"
	if strings.HasPrefix(filepath.Base(library), vmlinux) {
		file = "-k"
	}
	for range 1 + b.runs {
		if err := ours.measure(b, b.probescript, "define", library+":"+point); err != nil {
			return ours, perf, err
		}
		err := perf.measure(b, "perf", "probe", "--max-probes", "4096", file, library, "-D", point)
		if err != nil && !noSuchPoint.MatchString(err.Error()) {
			return ours, perf, err
		}
	}
	ours.took, perf.took = ours.took[1:], perf.took[1:]
	return ours, perf, nil
}

func (r *defineRow) measure(b *bench, argv ...string) error {
	start := time.Now()
	out, peak, err := b.outputAndPeak(argv...)
	r.peak = append(r.peak, float64(peak)/1e6)
	r.took, r.offsets = append(r.took, time.Since(start).Seconds()*1000), offsets(out)
	r.lines = len(find(definition, out))
	return err
}

var definition = regexp.MustCompile(`(?m)^p:\S+ (?:\S+:)?(0x[0-9a-f]{1,16}|[\w.]+\+\d+)\b`)

// offsets returns the places that definitions name: offsets in a file, or in a symbol of the kernel.
func offsets(definitions string) map[string]bool {
	set := map[string]bool{}
	for _, place := range find(definition, definitions) {
		set[place] = true
	}
	return set
}

// dwarfSize adds up the uncompressed DWARF sections of a file, or of the debug file that its build id names.
func dwarfSize(path string) (size uint64, err error) {
	file, err := elf.Open(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	for _, section := range file.Sections {
		if strings.HasPrefix(section.Name, ".debug_") {
			size += section.Size
		}
	}
	const header = 16 // of a note, with the name "GNU"
	note := file.Section(".note.gnu.build-id")
	if size > 0 || note == nil || note.Size <= header || filepath.Ext(path) == ".debug" {
		return size, nil
	}
	data, err := note.Data()
	if err != nil {
		return 0, err
	}
	return dwarfSize(fmt.Sprintf("/usr/lib/debug/.build-id/%02x/%x.debug", data[header], data[header+1:]))
}
