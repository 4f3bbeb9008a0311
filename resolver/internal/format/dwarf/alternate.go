package dwarf

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/format/parallel"
	"probescript/resolver/internal/format/wire"
)

// AlternateLink returns the path and id of the file in which dwz put what f shares with others, from .gnu_debugaltlink
// or .debug_sup. The path is "" if there is none, and may be relative to f's folder.
func AlternateLink(f *elffile.File) (path string, id []byte, err error) {
	data, err := f.Section(".gnu_debugaltlink")
	if err != nil {
		return "", nil, err
	}
	if data == nil {
		return readSup(f)
	}
	c := wire.At(".gnu_debugaltlink", data, 0)
	path, id = string(c.CString()), bytes.Clone(c.Bytes(c.Left()))
	return path, id, inFile(f, c.Err())
}

// AlternateID returns the id by which other files name f as their alternate file.
func AlternateID(f *elffile.File) []byte {
	if path, id, err := readSup(f); err == nil && path == "" && len(id) > 0 {
		return id
	}
	return f.BuildID
}

// readSup decodes .debug_sup (DWARF 5, section 7.3.6). In the supplementary file itself, the path is "".
func readSup(f *elffile.File) (path string, id []byte, err error) {
	data, err := f.Section(".debug_sup")
	if data == nil {
		return "", nil, err
	}
	c := wire.At(".debug_sup", data, 3) // past the version and is_supplementary
	path, id = string(c.CString()), bytes.Clone(c.Bytes(c.ULEB()))
	return path, id, inFile(f, c.Err())
}

func inFile(f *elffile.File, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", f.Name, err)
}

// followImports finds the partial units that this program uses, since an alternate file holds those of other programs
// too. It gives each the language and the producer that dwz leaves out.
func (d *Data) followImports() {
	if d.alternate == nil && !slices.ContainsFunc(d.main.units, func(u *Unit) bool { return u.partial }) {
		return
	}
	users := slices.DeleteFunc(slices.Clone(d.main.units), func(u *Unit) bool { return u.partial })
	for len(users) > 0 {
		parallel.Each(users, (*Unit).findPartialUnits)
		var reached []*Unit
		for _, u := range users {
			for _, target := range u.uses {
				if !target.imported {
					target.imported = true
					target.Language, target.Producer = cmp.Or(target.Language, u.Language), cmp.Or(target.Producer, u.Producer)
					reached = append(reached, target)
				}
			}
		}
		users = reached
	}
}

// findPartialUnits follows all references, and not only imports, since dwz does not import every partial unit that it
// refers to.
func (u *Unit) findPartialUnits() {
	seen := map[*Unit]bool{}
	u.scan(func(offset uint64, a *abbrev, _ int) {
		if a == nil || !a.leavesUnit {
			return
		}
		c := u.cursor(offset)
		c.ULEB()
		for _, f := range a.fields {
			v := Value{unit: u}
			if v.form, v.number, _ = f.form.read(&c, u.Encoding); !v.form.leavesUnit() || c.Err() != nil {
				continue
			}
			if target := v.Ref().unit; target != nil && target.partial && !seen[target] {
				seen[target] = true
				u.uses = append(u.uses, target)
			}
		}
	})
}
