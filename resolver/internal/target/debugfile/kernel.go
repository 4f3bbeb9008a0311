package debugfile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"probescript/resolver/internal/format/dwarf"
	"probescript/resolver/internal/format/elffile"
)

// Whole finds a file that holds its own DWARF, as vmlinux does, when only its build id is known: at one of the paths,
// by the id, or on a debuginfod server. Any file will do for a nil id. The name serves in messages. Without one it
// returns where it looked, as Info.Missing does. The caller closes the file.
func Whole(name string, id []byte, paths []string, opts Options) (*elffile.File, []string) {
	in := &Info{file: &elffile.File{Path: name, Name: name}, dirs: append(slices.Clone(opts.Dirs), systemDir), servers: debuginfodFromEnv(opts.Progress)}
	verify := func(candidate *elffile.File) error {
		switch {
		case id != nil && !bytes.Equal(id, candidate.BuildID):
			return fmt.Errorf("its build id is %x, not %x", candidate.BuildID, id)
		case !dwarf.Present(candidate):
			return errors.New("it has no DWARF") // errSymbolsOnly would keep it as a fallback
		}
		return nil
	}
	f := in.first(slices.Concat(paths, in.byBuildID(id), in.servers.cached(id)), verify)
	if f == nil {
		f = in.download(id, verify)
	}
	return f, in.Missing()
}

// linked lays a module's debug file out as the module is. Damage is kept for DWARF to report.
func (in *Info) linked(separate *elffile.File) *elffile.File {
	if separate == nil || !in.file.IsLinked() {
		return separate
	}
	separate, in.damage = separate.Link(in.file.Layout())
	return separate
}
