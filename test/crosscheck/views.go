package crosscheck

import (
	"debug/elf"
	"encoding/binary"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
)

// gdb knows nothing of location views, so at an address with several statements it reads what holds after the last.
// To make it read what holds at one, it is given a copy of the program in which the entries that hold at that view
// end a byte later. readelf says which they are.

var viewedEntry = regexp.MustCompile(`(?m)^ +(\w+) v(\w+) v(\w+) views at \w+ for:\n +(\w+) (\w+) `)

// atView writes such a copy of a build, and returns its name.
func (s *subject) atView(b build, at, view uint64) (string, error) {
	listing, _, err := run(s.dir, "readelf", "--debug-dump=loc", b.String())
	if err != nil {
		return "", err
	}
	path := filepath.Join(s.dir, b.String())
	f, err := elf.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	for _, match := range viewedEntry.FindAllStringSubmatch(listing, -1) {
		var n [5]uint64
		for i := range n {
			n[i], _ = strconv.ParseUint(match[1+i], 16, 64)
		}
		offset, lowView, highView, low, high := n[0], n[1], n[2], n[3], n[4]
		if high != at || view >= highView || low == at && lowView > view {
			continue
		}
		if b.dwarf == 5 {
			lengthen(data[f.Section(".debug_loclists").Offset+offset:], wordSize(f))
		} else {
			end := data[f.Section(".debug_loc").Offset+offset+wordSize(f):]
			binary.LittleEndian.PutUint32(end, binary.LittleEndian.Uint32(end)+1)
		}
	}
	return b.String() + "-view", os.WriteFile(path+"-view", data, 0o755)
}

func wordSize(f *elf.File) uint64 { return 4 * uint64(f.Class) }

// lengthen adds one to the end of a DW_LLE_offset_pair or a DW_LLE_start_length (DWARF 5, section 7.7.3), unless
// that would take another byte.
func lengthen(entry []byte, word uint64) {
	const offsetPair = 4
	end := entry[1+word:]
	if entry[0] == offsetPair {
		_, size := binary.Uvarint(entry[1:])
		end = entry[1+size:]
	}
	n, size := binary.Uvarint(end)
	if longer := binary.AppendUvarint(nil, n+1); len(longer) == size {
		copy(end, longer)
	}
}

// witnessViews returns what gdb reads at the views of the markers of mark n at which it has events.
func (s *subject) witnessViews(b build, rows *table, n int, events []event) ([]event, error) {
	var all []event
	for _, row := range rows.lines[s.marks[n].line] {
		if !slices.ContainsFunc(events, func(e event) bool { return e.at == row.at }) {
			continue
		}
		name, err := s.atView(b, rows.origin+uint64(row.at), row.view)
		if err != nil {
			return nil, err
		}
		instructions := make([][]int64, len(s.marks))
		instructions[n] = []int64{row.at}
		_, witnessed, err := s.debug(name, instructions)
		if err != nil {
			return nil, err
		}
		all = append(all, witnessed[n]...)
	}
	return all, nil
}
