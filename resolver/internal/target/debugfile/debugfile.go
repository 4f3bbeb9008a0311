// Package debugfile finds the debug information of an ELF file, wherever it is.
//
// Find looks on this machine, in this order: in the file; by build id under each debug directory; by .gnu_debuglink;
// directly in a debug directory; in debuginfod's cache. A candidate counts only if its build id, or else its CRC, is
// right. That is cheap, and enough for Info.Symbols and Info.Frames. Info.DWARF does the rest: it asks the debuginfod
// servers, if there are any, and finds the alternate file of dwz and the split units. Info.Missing lists the paths
// and URLs that were tried without success.
package debugfile

import (
	"errors"
	"path/filepath"
	"slices"
	"sync"

	"probescript/resolver/internal/format/cfi"
	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/target/rooted"
)

// systemDir is where distributions install debug files.
const systemDir = "/usr/lib/debug"

// Options say where to look.
type Options struct {
	// Dirs are searched before /usr/lib/debug.
	Dirs []string
	// Progress, if set, is given a line without a newline when a download starts, each second of it, and at its end.
	// It must not call the Info.
	Progress func(line string)
	// Root is the root folder of the file's process. Each candidate is tried there, and then here only if it is in a debug directory.
	Root rooted.Root
	// Candidates are further paths at which the debug file may be.
	Candidates []string
}

// Info is the debug information of one file. It is safe for concurrent use.
type Info struct {
	file    *elffile.File
	root    rooted.Root
	dirs    []string
	servers *debuginfod // nil unless DEBUGINFOD_URLS is set
	dwarf   func() (*dwarf.Data, error)
	// damage is why a module's debug file could not be linked.
	damage error

	mu sync.Mutex
	// separate is the separate debug file, or nil.
	separate *elffile.File
	symbols  func() ([]elffile.Symbol, error)
	frames   *cfi.Table
	missing  []string
	closers  []func() error
}

// Find looks for f's debug file on this machine. It reads no DWARF and makes no request. f must stay open while the
// Info is used.
func Find(f *elffile.File, opts Options) *Info {
	in := &Info{file: f, root: opts.Root, dirs: append(slices.Clone(opts.Dirs), systemDir), servers: debuginfodFromEnv(opts.Progress)}
	in.dwarf = sync.OnceValues(in.readDWARF)
	var separate *elffile.File
	if !dwarf.Present(f) {
		separate = in.first(append(opts.Candidates, in.separateCandidates()...), in.hasDWARFOfFile)
	}
	in.use(in.linked(separate))
	return in
}

// use makes separate, which may be nil, the debug file.
func (in *Info) use(separate *elffile.File) {
	files := []*elffile.File{in.file}
	if separate != nil {
		files = append(files, separate)
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.separate, in.frames = separate, cfi.New(files...)
	in.symbols = sync.OnceValues(func() ([]elffile.Symbol, error) { return mergeSymbols(files) })
}

// Files returns the file, and after it its separate debug file if one was found.
func (in *Info) Files() []*elffile.File {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.separate == nil {
		return []*elffile.File{in.file}
	}
	return []*elffile.File{in.file, in.separate}
}

// Symbols returns those of the file, its debug file and its MiniDebugInfo, as elffile.File.Symbols does. There may be
// more once DWARF has downloaded a debug file.
func (in *Info) Symbols() ([]elffile.Symbol, error) {
	in.mu.Lock()
	symbols := in.symbols
	in.mu.Unlock()
	return symbols()
}

// Source returns the path of a copy of a source file from debuginfod, or "".
func (in *Info) Source(file string) string { return in.servers.source(in.file.BuildID, file) }

// Frames returns the call frame information of the file and its debug file.
func (in *Info) Frames() *cfi.Table {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.frames
}

// ReleaseFrames frees what has been decoded of the call frame information, until it is next needed.
func (in *Info) ReleaseFrames() {
	files := in.Files()
	for _, f := range files {
		if s := f.SectionHeader(".debug_frame"); s != nil {
			s.Release()
		}
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.frames = cfi.New(files...)
}

// DWARF returns the file's DWARF, or nil and no error if it has none anywhere. The first call may block on a download.
// A missing alternate file is an error, since names and types are in it. A missing split unit is not: see Missing.
func (in *Info) DWARF() (*dwarf.Data, error) { return in.dwarf() }

// Missing returns the paths and URLs that were tried for each file that has not been found, in order. Where there is
// more to say than that nothing is there, the reason follows in parentheses.
func (in *Info) Missing() []string {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Clone(in.missing)
}

// Close closes the files that the Info opened, but not the one given to Find.
func (in *Info) Close() error {
	in.mu.Lock()
	defer in.mu.Unlock()
	var errs []error
	for _, closer := range in.closers {
		errs = append(errs, closer())
	}
	in.closers = nil
	return errors.Join(errs...)
}

func (in *Info) own(closer func() error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closers = append(in.closers, closer)
}

func (in *Info) setMissing(paths []string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.missing = paths
}

func (in *Info) readDWARF() (*dwarf.Data, error) {
	files := in.Files()
	holder := files[len(files)-1]
	if !dwarf.Present(holder) {
		if holder = in.linked(in.download(in.file.BuildID, in.hasDWARFOfFile)); holder == nil {
			return nil, in.damage
		}
		in.use(holder)
	}
	alternate, err := in.findAlternate(holder)
	if err != nil {
		return nil, err
	}
	program, debug := in.realPath(in.file), in.realPath(holder)
	packages := []string{program + ".dwp", absolute(in.file.Name) + ".dwp", debug + ".dwp"}
	for _, dir := range in.dirs {
		packages = append(packages, filepath.Join(dir, filepath.Base(program)+".dwp"))
	}
	data, err := dwarf.New(holder, dwarf.Companions{
		Alternate: alternate,
		Open:      in.openSplit,
		Packages:  unique(packages),
		Dirs:      unique(append([]string{filepath.Dir(program), filepath.Dir(debug)}, in.dirs...)),
	})
	if err != nil {
		return nil, err
	}
	in.own(data.Close)
	in.setMissing(data.Missing())
	return data, nil
}

func absolute(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

func unique(paths []string) (kept []string) {
	for _, path := range paths {
		if !slices.Contains(kept, path) {
			kept = append(kept, path)
		}
	}
	return kept
}
