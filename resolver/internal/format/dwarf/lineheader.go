package dwarf

import (
	"bytes"
	"debug/dwarf"
	"path"
	"slices"
	"strings"
	"sync"

	"probescript/resolver/internal/format/parallel"
	"probescript/resolver/internal/format/wire"
)

// maxPath is Linux's PATH_MAX. It bounds what one entry of a file table can make us allocate.
const maxPath = 4096

// lineHeader is the header of a line program (DWARF 5, section 6.2.4).
type lineHeader struct {
	Encoding
	unit                  *Unit
	minLength             uint64
	defaultIsStmt         bool
	lineBase              int
	lineRange, opcodeBase uint8
	operandCounts         []byte
	dirs, files           []string
	program               wire.Cursor
}

// Files returns the paths of the unit's source files, indexed as DW_AT_decl_file counts them; before DWARF 5 the first
// is "". They are cleaned, and relative only if CompDir is. It decodes no rows. The slice is shared.
func (u *Unit) Files() []string {
	if h := u.lineHeader(); h != nil {
		return h.files
	}
	return nil
}

// lineHeader returns nil if the unit has no line table, or a damaged one.
func (u *Unit) lineHeader() *lineHeader {
	if u.skeleton != nil {
		return u.skeleton.lineHeader()
	}
	return u.header.Get(func() *lineHeader { return u.readLineHeader((*lineHeader).addDir, (*lineHeader).addFile) })
}

// UnitsWithFile returns the units that may have a source file of this base name. It makes no path of any file, which in
// a large program is most of the cost of Unit.Files. The slice is shared.
func (d *Data) UnitsWithFile(base string) []*Unit {
	if units, ok := d.byFile.Load(base); ok {
		return units.([]*Unit)
	}
	var wanted sync.Map
	suffix := []byte(base)
	parallel.Each(d.units, func(u *Unit) {
		u.linked().readLineHeader(func(*lineHeader, *wire.Cursor, []byte, uint64) {}, func(_ *lineHeader, _ *wire.Cursor, name []byte, _ uint64) {
			if bytes.HasSuffix(name, suffix) {
				wanted.Store(u, true)
			}
		})
	})
	var units []*Unit
	for _, u := range d.units {
		if _, ok := wanted.Load(u); ok {
			units = append(units, u)
		}
	}
	d.byFile.Store(base, units)
	return units
}

// tableVisitor takes an entry of a table of directories or files. Only a file has the index of a directory.
type tableVisitor func(h *lineHeader, c *wire.Cursor, name []byte, dir uint64)

func (u *Unit) readLineHeader(onDir, onFile tableVisitor) *lineHeader {
	v := u.Root().Own(dwarf.AttrStmtList)
	if !v.Present() {
		return nil
	}
	length := u.file.cursorReaching(secLine, v.number, 4) // that of 64-bit DWARF reads as the longest
	section := u.file.cursorReaching(secLine, v.number, 4+length.Uint(4))
	h := &lineHeader{unit: u, Encoding: u.Encoding}
	h.program, h.OffsetSize = section.Record()
	if !u.file.check(h.read(onDir, onFile)) {
		return nil
	}
	return h
}

func (h *lineHeader) read(onDir, onFile tableVisitor) error {
	if h.Version = int(h.program.U16()); h.Version < 2 || h.Version > 5 {
		h.program.Failf("a line table has version %d; probescript reads 2 to 5", h.Version)
	}
	if h.Version >= 5 {
		h.program.Skip(2) // the sizes of an address and of a segment selector
	}
	c := h.program.Sub(h.program.Uint(h.OffsetSize))
	h.minLength = c.Uint(1)
	if h.Version >= 4 {
		c.Skip(1) // operations in an instruction, which only VLIW has several of
	}
	h.defaultIsStmt, h.lineBase, h.lineRange, h.opcodeBase = c.U8() != 0, int(c.Int(1)), c.U8(), c.U8()
	if h.lineRange == 0 || h.opcodeBase == 0 {
		c.Failf("a line table has a line range or opcode base of 0")
	}
	h.operandCounts = c.Bytes(uint64(h.opcodeBase - 1))
	if h.Version >= 5 {
		h.readEntries(&c, onDir)
		h.readEntries(&c, onFile)
		return c.Err()
	}
	onDir(h, &c, []byte(h.unit.CompDir), 0)
	for name := c.CString(); len(name) > 0; name = c.CString() {
		onDir(h, &c, name, 0)
	}
	h.files = []string{""}
	for name := c.CString(); len(name) > 0; name = c.CString() {
		onFile(h, &c, name, readOldFile(&c))
	}
	return c.Err()
}

// readOldFile reads what follows a file's name before DWARF 5, and returns the index of its directory.
func readOldFile(c *wire.Cursor) uint64 {
	dir, _, _ := c.ULEB(), c.ULEB(), c.ULEB()
	return dir
}

// readEntries reads a table of directories or files of DWARF 5.
func (h *lineHeader) readEntries(c *wire.Cursor, add tableVisitor) {
	const contentPath, contentDirectory = 1, 2
	type column struct {
		content uint64
		form    form
	}
	columns := make([]column, c.U8())
	for i := range columns {
		columns[i] = column{c.ULEB(), form(c.ULEB())}
	}
	for count := c.ULEB(); count > 0 && c.Err() == nil; count-- {
		start, name, dir := c.Pos(), []byte(nil), uint64(0)
		for _, col := range columns {
			v := Value{unit: h.unit}
			v.form, v.number, v.data = col.form.read(c, h.Encoding)
			switch col.content {
			case contentPath:
				name = v.text()
			case contentDirectory:
				dir = v.number
			}
		}
		if c.Pos() == start {
			c.Failf("a file table has empty entries")
		}
		add(h, c, name, dir)
	}
}

// addDir takes the first directory as that of the compilation, and the others as relative to it.
func (h *lineHeader) addDir(c *wire.Cursor, text []byte, _ uint64) {
	base, name := h.unit.CompDir, string(text)
	if len(h.dirs) > 0 {
		base = h.dirs[0]
	} else if name == base {
		base = ""
	}
	dir := joinPath(c, base, name)
	if len(h.dirs) == 0 && !path.IsAbs(dir) {
		dir = joinPath(c, h.unit.file.data.buildRoot(), dir)
	}
	h.dirs = append(h.dirs, dir)
}

// buildRoot returns the folder that -fdebug-prefix-map replaced by ".", or "". gcc maps the paths in the units that it
// compiles, but not in those that it makes at link time, so without this one file would have two names.
func (d *Data) buildRoot() string {
	return d.root.Get(func() string {
		i := slices.IndexFunc(d.Units(), func(u *Unit) bool { return u.Name == "<artificial>" && path.IsAbs(u.CompDir) })
		if i < 0 {
			return ""
		}
		linked := d.Units()[i].CompDir
		root := linked
		for _, u := range d.Units() {
			if above, ok := strings.CutSuffix(linked, "/"+path.Clean(u.CompDir)); ok && len(above) < len(root) {
				root = above
			}
		}
		return root
	})
}

func (h *lineHeader) addFile(c *wire.Cursor, name []byte, dir uint64) {
	h.files = append(h.files, h.filePath(c, string(name), dir))
}

func (h *lineHeader) filePath(c *wire.Cursor, name string, dir uint64) string {
	if dir < uint64(len(h.dirs)) {
		return joinPath(c, h.dirs[dir], name)
	}
	if dir > 0 {
		c.Failf("a file is in directory %d of %d", dir, len(h.dirs))
	}
	return joinPath(c, "", name)
}

func joinPath(c *wire.Cursor, dir, name string) string {
	switch {
	case len(dir)+len(name) > 2*maxPath:
		c.Failf("a path is too long")
		return ""
	case path.IsAbs(name):
		return path.Clean(name)
	}
	return path.Join(dir, name)
}
