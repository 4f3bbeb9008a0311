// Package dwarf reads DWARF 2 to 5 in place, from the sections of an elffile.File.
//
// New decodes the header and root of every unit, and replaces skeletons by their split units. The rest is
// decoded when it is asked for. Look-ups start at Data: Functions, Variables and Types by name, UnitAt and ScopesAt
// by address. They give a DIE, a small handle whose Attr gives a Value. Ranges and Locations decode the lists that a
// DIE points to, and Unit.Lines its unit's line table. Tags and attributes are the constants of debug/dwarf.
//
// Accessors return no errors. On damage they give zero values, and Data.Err reports the first cause: ask it before
// trusting an absence. Everything is safe for concurrent use. Byte slices are valid until the files are closed.
// Data.Release frees what has been decoded, until it is next needed.
package dwarf

import (
	"debug/elf"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"probescript/internal/addr"
	"probescript/resolver/internal/format/elffile"
	"probescript/resolver/internal/format/lazy"
	"probescript/resolver/internal/format/parallel"
)

// Companions says where the files are that a program's DWARF refers to.
type Companions struct {
	// Alternate is the file that AlternateLink names, or nil. The caller keeps it open and closes it.
	Alternate *elffile.File
	// Packages are the paths at which a .dwp file may be.
	Packages []string
	// Dirs are searched for a .dwo file that is not where its skeleton says.
	Dirs []string
	// Open opens those files. Nil means elffile.Open.
	Open func(path string) (*elffile.File, error)
}

// Data is the DWARF of one program or library.
type Data struct {
	root            lazy.Value[string]
	main, alternate *file
	// alternateName is what the main file calls its alternate file.
	alternateName string
	// lowestCode is the first address of code. What lies below belongs to sections that the linker discarded.
	lowestCode addr.Link

	units      []*Unit // of compilation
	searched   []*Unit // of all kinds
	signatures map[uint64]*Unit
	opened     []*elffile.File
	missing    []string
	size       uint64

	indexed     [nameKinds]lazy.Value[struct{}]
	prefiltered atomic.Int32
	byWord      sync.Map // the results of unitsNaming
	byFile      sync.Map // the results of UnitsWithFile
	byAddress   func() spans[*Unit]
	idle        atomic.Bool // stops the read-ahead
	err         atomic.Pointer[error]
}

// Present reports whether f has DWARF of its own.
func Present(f *elffile.File) bool { return f.Has(".debug_info") }

// New reads the units of f, which must stay open while the Data is used.
func New(f *elffile.File, companions Companions) (*Data, error) {
	if f.Type == elf.ET_REL && !f.IsLinked() && (f.Has(".rela.debug_info") || f.Has(".rel.debug_info")) {
		return nil, fmt.Errorf("%s is not linked, so its DWARF has no addresses yet; use the program that it is part of", f.Name)
	}
	d := &Data{lowestCode: lowestCode(f), signatures: map[uint64]*Unit{}}
	d.byAddress = sync.OnceValue(d.indexAddresses)
	var err error
	if d.alternateName, _, err = AlternateLink(f); err != nil {
		return nil, err
	}
	d.main = d.newFile(f, "")
	files := []*file{d.main}
	if companions.Alternate != nil {
		d.alternate = d.newFile(companions.Alternate, "")
		files = append(files, d.alternate)
	}
	for _, file := range files {
		file.inflateAhead(secInfo+1, secLoclists)
	}
	for _, file := range files {
		file.readUnits()
	}
	for _, file := range files {
		parallel.Each(file.units, (*Unit).readRoot)
	}
	d.joinSplitUnits(companions)
	d.followImports()
	for _, file := range files {
		d.register(file)
	}
	for _, u := range d.searched {
		d.size += u.end - u.start
	}
	if err := d.Err(); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// register makes the units of f known to look-ups.
func (d *Data) register(f *file) {
	for _, u := range f.units {
		u = u.full()
		if u.isType() {
			if d.signatures[u.id] != nil {
				continue
			}
			d.signatures[u.id] = u
		} else if !u.partial && f == d.main {
			d.units = append(d.units, u)
		}
		if f != d.alternate || u.imported {
			d.searched = append(d.searched, u)
		}
	}
}

func lowestCode(f *elffile.File) addr.Link {
	var lowest addr.Link
	for _, s := range f.Sections {
		if s.Flags&elf.SHF_EXECINSTR != 0 && (lowest == 0 || s.Addr < lowest) {
			lowest = s.Addr
		}
	}
	return max(lowest, 1)
}

// Units returns the compilation units, in the file's order. The slice is shared: do not change it.
func (d *Data) Units() []*Unit { return d.units }

// Missing returns the paths at which split units were looked for in vain. Unit.Missing says it for one unit.
func (d *Data) Missing() []string { return d.missing }

// Err returns the first damage that any accessor has met, or the first use of an alternate file that is missing.
func (d *Data) Err() error {
	if err := d.err.Load(); err != nil {
		return *err
	}
	return nil
}

func (d *Data) fail(err error) { d.err.CompareAndSwap(nil, &err) }

// Close closes the .dwo and .dwp files that New opened.
func (d *Data) Close() error {
	d.StopReadAhead()
	var errs []error
	for _, f := range d.opened {
		errs = append(errs, f.Close())
	}
	return errors.Join(errs...)
}
