package dwarf

import (
	"bytes"
	"cmp"
	"debug/dwarf"
	"fmt"

	"probescript/resolver/internal/object"
	"probescript/resolver/internal/wire"
)

// AlternateLink returns the path and id of the file in which dwz put what f shares with others, from .gnu_debugaltlink
// or .debug_sup. The path is "" if there is none, and may be relative to f's folder.
func AlternateLink(f *object.File) (path string, id []byte, err error) {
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
func AlternateID(f *object.File) []byte {
	if path, id, err := readSup(f); err == nil && path == "" && len(id) > 0 {
		return id
	}
	return f.BuildID
}

// readSup decodes .debug_sup (DWARF 5, section 7.3.6). In the supplementary file itself, the path is "".
func readSup(f *object.File) (path string, id []byte, err error) {
	data, err := f.Section(".debug_sup")
	if data == nil {
		return "", nil, err
	}
	c := wire.At(".debug_sup", data, 3) // past the version and is_supplementary
	path, id = string(c.CString()), bytes.Clone(c.Bytes(c.ULEB()))
	return path, id, inFile(f, c.Err())
}

func inFile(f *object.File, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", f.Path, err)
}

// followImports marks the partial units that this program imports, since an alternate file has other programs' too,
// and gives them what dwz leaves out.
func (d *Data) followImports() {
	var queue []*Unit
	for _, u := range d.main.units {
		if !u.partial {
			queue = append(queue, u)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		u := queue[0]
		for child := range u.Root().ownChildren {
			if child.Tag() != dwarf.TagImportedUnit {
				break // dwz puts them first
			}
			v := child.Own(dwarf.AttrImport)
			if d.alternate == nil && v.form != formRefAddr {
				continue
			}
			if target := v.Ref().unit; target != nil && target.partial && !target.imported {
				target.imported = true
				target.Language, target.Producer = cmp.Or(target.Language, u.Language), cmp.Or(target.Producer, u.Producer)
				queue = append(queue, target)
			}
		}
	}
}
