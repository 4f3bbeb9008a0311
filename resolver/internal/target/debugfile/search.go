package debugfile

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"path/filepath"
	"strings"

	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/format/wire"
)

// check says why a file is not the one that is wanted, or returns nil.
type check func(*elffile.File) error

// errSymbolsOnly says that a candidate is the right debug file, but has no DWARF. It is used if no better one is found.
var errSymbolsOnly = errors.New("it has no DWARF")

// first returns the first file that passes the check, or nil. If none does, it lists the paths as missing.
func (in *Info) first(paths []string, verify check) *elffile.File {
	var fallback *elffile.File
	var missing []string
	for root, path := range in.inRoots(unique(paths)) {
		f, err := root.Object(path)
		if err == nil {
			if err = verify(f); err == nil {
				in.own(f.Close)
				return f
			}
			if errors.Is(err, errSymbolsOnly) && fallback == nil {
				fallback = f
				in.own(f.Close)
			} else {
				f.Close()
			}
		}
		missing = append(missing, withReason(path, err))
	}
	in.setMissing(unique(missing))
	return fallback
}

func withReason(path string, err error) string {
	if errors.Is(err, fs.ErrNotExist) {
		return path
	}
	return fmt.Sprintf("%s (%s)", path, strings.TrimPrefix(err.Error(), path+": "))
}

// separateCandidates returns the paths at which the debug file may be, as gdb's manual has them under "Debugging
// Information in Separate Files", and then the plain names in the user's directories.
func (in *Info) separateCandidates() []string {
	program := in.realPath(in.file)
	folder, base := filepath.Split(program)
	paths := in.byBuildID(in.file.BuildID)
	names := []string{base + ".debug", base}
	if link, _, ok := debugLink(in.file); ok {
		names = append([]string{link}, names...)
		paths = append(paths, filepath.Join(folder, link), filepath.Join(folder, ".debug", link))
		for _, dir := range in.dirs {
			paths = append(paths, filepath.Join(dir, folder, link))
		}
	}
	for _, dir := range in.dirs[:len(in.dirs)-1] {
		for _, name := range names {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	var others []string
	for _, path := range append(paths, in.servers.cached(in.file.BuildID)...) {
		if !in.isFile(path) {
			others = append(others, path)
		}
	}
	return others
}

func (in *Info) byBuildID(id []byte) (paths []string) {
	if len(id) < 2 {
		return nil
	}
	for _, dir := range in.dirs {
		paths = append(paths, filepath.Join(dir, ".build-id", hex.EncodeToString(id[:1]), hex.EncodeToString(id[1:])+".debug"))
	}
	return paths
}

// debugLink decodes .gnu_debuglink: a file's name, padding to four bytes, and its CRC-32.
func debugLink(f *elffile.File) (name string, crc uint32, ok bool) {
	data, _ := f.Section(".gnu_debuglink")
	c := wire.At(".gnu_debuglink", data, 0)
	name = filepath.Base(string(c.CString()))
	c.Skip(-c.Pos() % 4)
	return name, c.U32(), c.Err() == nil
}

// hasDWARFOfFile checks a candidate for the debug file. The build id takes precedence over the CRC, which tools such as
// dwz invalidate.
func (in *Info) hasDWARFOfFile(candidate *elffile.File) error {
	_, crc, linked := debugLink(in.file)
	switch id := in.file.BuildID; {
	case candidate.CPU != in.file.CPU:
		return fmt.Errorf("it is for %s", candidate.CPU.Name)
	case id != nil && candidate.BuildID != nil:
		if !bytes.Equal(id, candidate.BuildID) {
			return fmt.Errorf("its build id is %x, not %x", candidate.BuildID, id)
		}
	case !linked:
		return errors.New("no build id or .gnu_debuglink ties it to the program")
	default:
		if actual := crc32.ChecksumIEEE(candidate.Image()); actual != crc {
			return fmt.Errorf("its CRC is %08x, not %08x", actual, crc)
		}
	}
	if !dwarf.Present(candidate) {
		return errSymbolsOnly
	}
	return nil
}

// findAlternate returns the alternate file of holder, or nil if it names none.
func (in *Info) findAlternate(holder *elffile.File) (*elffile.File, error) {
	name, id, err := dwarf.AlternateLink(holder)
	if name == "" || err != nil {
		return nil, err
	}
	paths := []string{name}
	if !filepath.IsAbs(name) {
		paths = []string{filepath.Join(filepath.Dir(in.realPath(holder)), name), filepath.Join(filepath.Dir(absolute(holder.Name)), name)}
	}
	paths = append(paths, in.byBuildID(id)...)
	for _, dir := range in.dirs[:len(in.dirs)-1] {
		if inside, ok := strings.CutPrefix(name, systemDir+"/"); ok { // a debug package that was unpacked elsewhere
			paths = append(paths, filepath.Join(dir, inside))
		}
		paths = append(paths, filepath.Join(dir, filepath.Base(name)))
	}
	paths = append(paths, filepath.Join(filepath.Dir(in.realPath(holder)), filepath.Base(name)))
	verify := func(candidate *elffile.File) error {
		if actual := dwarf.AlternateID(candidate); !bytes.Equal(actual, id) {
			return fmt.Errorf("its build id is %x, not %x", actual, id)
		}
		return nil
	}
	alternate := in.first(append(paths, in.servers.cached(id)...), verify)
	if alternate == nil {
		alternate = in.download(id, verify)
	}
	if alternate == nil {
		return nil, fmt.Errorf("%s keeps part of its debug information in another file; looked for %s; install it, or name its folder with --debug-dir",
			holder.Name, strings.Join(in.Missing(), ", "))
	}
	return alternate, nil
}

// download returns the file with this id from a debuginfod server, or nil. It adds what fails to the missing.
func (in *Info) download(id []byte, verify check) *elffile.File {
	f, failures := in.servers.fetch(id, in.file.Name, verify)
	if f == nil {
		in.setMissing(append(in.Missing(), failures...))
		return nil
	}
	in.own(f.Close)
	return f
}
