package dwarf

import (
	"cmp"
	"debug/dwarf"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/format/parallel"
)

// splitFinder finds the split units of skeletons (DWARF 5, section 3.1.3, and GNU's extension of DWARF 4).
type splitFinder struct {
	data *Data
	// units are the split compilation units that were read so far, by id.
	units map[uint64]*Unit
	// tried has why each path failed, or nil.
	tried map[string]error
	open  func(path string) (*elffile.File, error)
}

// joinSplitUnits ties each skeleton to its split unit, or notes where that was looked for.
func (d *Data) joinSplitUnits(companions Companions) {
	finder := splitFinder{d, map[uint64]*Unit{}, map[string]error{}, companions.Open}
	if finder.open == nil {
		finder.open = elffile.Open
	}
	reported := map[string]bool{}
	for _, u := range d.main.units {
		root := u.Root()
		name := root.Own(dwarf.AttrDwoName).or(root.Own(attrGNUDwoName)).Text()
		if name == "" {
			continue
		}
		u.Missing = finder.join(u, slices.Concat(companions.Packages, splitPaths(name, u.CompDir, companions.Dirs)))
		for _, path := range u.Missing {
			if !reported[path] {
				reported[path] = true
				d.missing = append(d.missing, path)
			}
		}
	}
}

func splitPaths(name, compDir string, dirs []string) []string {
	paths := []string{name}
	if !filepath.IsAbs(name) {
		paths[0] = filepath.Join(compDir, name)
	}
	for _, dir := range dirs {
		for _, path := range []string{filepath.Join(dir, name), filepath.Join(dir, filepath.Base(name))} {
			if !slices.Contains(paths, path) {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// join looks for the split unit in each path. If none has it, it returns them, each with the reason if it exists.
func (s *splitFinder) join(skeleton *Unit, paths []string) (missing []string) {
	for _, path := range paths {
		err, tried := s.tried[path]
		if !tried {
			err = s.read(path)
			s.tried[path] = err
		}
		if u := s.units[skeleton.id]; u != nil && u.skeleton == nil {
			skeleton.split, u.skeleton = u, skeleton
			u.rangesBase = skeleton.Root().Own(attrGNURangesBase).number
			u.Name, u.CompDir = cmp.Or(u.Name, skeleton.Name), cmp.Or(skeleton.CompDir, u.CompDir)
			return nil
		}
		switch {
		case err == nil:
			missing = append(missing, fmt.Sprintf("%s (of another build)", path))
		case errors.Is(err, fs.ErrNotExist):
			missing = append(missing, path)
		default:
			missing = append(missing, err.Error())
		}
	}
	return missing
}

// read takes in the units of a .dwo or .dwp file.
func (s *splitFinder) read(path string) error {
	obj, err := s.open(path)
	if err != nil {
		return err
	}
	d := s.data
	d.opened = append(d.opened, obj)
	whole := d.newFile(obj, ".dwo")
	files := []*file{whole}
	if obj.Has(".debug_cu_index") {
		files = append(whole.packageContributions(".debug_cu_index"), whole.packageContributions(".debug_tu_index")...)
	}
	var units []*Unit
	for _, f := range files {
		f.readUnits()
		units = append(units, f.units...)
	}
	parallel.Each(units, (*Unit).readRoot)
	compDir := ""
	for _, u := range units {
		if !u.isType() {
			s.units[u.id], compDir = u, u.CompDir
		}
	}
	for _, u := range units {
		if u.isType() && d.signatures[u.id] == nil {
			u.CompDir = cmp.Or(u.CompDir, compDir)
			d.signatures[u.id] = u
			d.searched = append(d.searched, u)
		}
	}
	return nil
}
