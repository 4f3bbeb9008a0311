// Package cfi reads call frame information from .eh_frame and .debug_frame (DWARF 5, section 6.4; LSB Core,
// "Exception Frames").
//
// A Table finds the FDE, the description of one function, that covers an address. Running the FDE's program gives a
// Row for each range of code: how to compute the CFA, and where the caller's registers are. Expressions are given as
// bytes. A Table is safe for concurrent use, for as long as its files are open.
package cfi

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"probescript/internal/addr"
	"probescript/internal/arch"
	"probescript/resolver/internal/format/elffile"
)

// ErrNoFrame says that no FDE covers an address.
var ErrNoFrame = errors.New("no call frame information")

// FDE describes the frames of one function, or of one part of it.
type FDE struct {
	Range addr.Range
	// Signal marks a signal trampoline: the address that it returns to is not one after a call.
	Signal bool
	// ReturnAddress is the column whose rule gives the return address.
	ReturnAddress arch.Reg

	cie *cie
	// start and end bound its instructions in the section.
	start, end uint64
}

// Table is the call frame information of one program or library.
type Table struct {
	sections []func() (*section, error)
}

// New returns the table of a file and its separate debug files. Nothing is read until it is needed. Where several
// sections cover an address, .eh_frame comes before .debug_frame.
func New(files ...*elffile.File) *Table {
	t := &Table{}
	for _, open := range []func(*elffile.File) (*section, error){openEHFrame, openDebugFrame} {
		for _, f := range files {
			t.sections = append(t.sections, sync.OnceValues(func() (*section, error) { return open(f) }))
		}
	}
	return t
}

// FDEAt returns the FDE that covers a. The error wraps ErrNoFrame, or tells of damage.
func (t *Table) FDEAt(a addr.Link) (FDE, error) {
	for _, open := range t.sections {
		s, err := open()
		if err != nil {
			return FDE{}, err
		}
		if fde, found, err := s.find(a); found || err != nil {
			return fde, s.wrap(err)
		}
	}
	return FDE{}, fmt.Errorf("%w for %v", ErrNoFrame, a)
}

// RowAt returns the rules that hold before the instruction at a runs. Its errors are those of FDEAt.
func (t *Table) RowAt(a addr.Link) (Row, error) {
	fde, err := t.FDEAt(a)
	if err != nil {
		return Row{}, err
	}
	var found Row
	err = fde.run(func(row Row) bool {
		found = row
		return !row.Range.Contains(a)
	})
	return found, err
}

func byStart(a, b FDE) int { return cmp.Compare(a.Range.Low, b.Range.Low) }

// Rows returns the rows of an FDE that a Table gave, by address. Together they cover its Range.
func (f FDE) Rows() ([]Row, error) {
	var rows []Row
	err := f.run(func(row Row) bool {
		row.Rules = slices.Clone(row.Rules)
		rows = append(rows, row)
		return true
	})
	return rows, err
}
