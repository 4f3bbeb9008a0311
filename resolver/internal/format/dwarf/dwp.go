package dwarf

import (
	"sync"

	"probescript/resolver/internal/format/wire"
)

// packageColumns maps the DW_SECT numbers of each version of a package's index to the sections that are read.
var packageColumns = map[uint16]map[uint32]sectionID{
	2: {1: secInfo, 2: secTypes, 3: secAbbrev, 4: secLine, 5: secLoc, 6: secStrOffsets},
	5: {1: secInfo, 3: secAbbrev, 4: secLine, 5: secLoclists, 6: secStrOffsets, 8: secRnglists},
}

// packageContributions returns a file for each row of a .dwp file's index (DWARF 5, section 7.3.5), whose sections are that
// unit's parts of f's.
func (f *file) packageContributions(index string) []*file {
	const maxColumns = 8
	c := wire.At(index, f.load(index), 0)
	if !c.More() {
		return nil
	}
	version := c.U16()
	c.Skip(2)
	columns, rows, slots := c.Uint(4), c.Uint(4), c.Uint(4)
	if packageColumns[version] == nil || columns > maxColumns || columns == 0 && rows > 0 {
		c.Failf("an index of version %d with %d columns", version, columns)
	}
	c.Skip(12 * slots) // the hash table: each unit has its id too
	header, offsets, sizes := c.Sub(4*columns), c.Sub(4*columns*rows), c.Sub(4*columns*rows)
	if !f.check(c.Err()) {
		return nil
	}
	var shares []*file
	var unitBytes uint64
	caches := map[[2]uint64]*abbrevCache{}
	for range rows {
		share := &file{data: f.data, object: f.object, split: true, sections: f.sections, abbrevs: f.abbrevs}
		share.sections[secInfo].data, share.sections[secTypes].data = noBytes, noBytes
		for kinds := header; kinds.More(); {
			id, known := packageColumns[version][kinds.U32()]
			offset, size := offsets.Uint(4), sizes.Uint(4)
			if !known {
				continue
			}
			share.sections[id].data = f.part(id, offset, size)
			switch key := [2]uint64{offset, size}; id {
			case secInfo, secTypes:
				unitBytes += size
			case secAbbrev:
				if caches[key] == nil {
					caches[key] = newAbbrevCache()
				}
				share.abbrevs = caches[key]
			}
		}
		shares = append(shares, share)
	}
	if unitBytes > uint64(len(f.sections[secInfo].data())+len(f.sections[secTypes].data())) {
		f.check(wire.Errorf(index, 0, "its units overlap"))
		return nil
	}
	return shares
}

func noBytes() []byte { return nil }

func (f *file) part(id sectionID, offset, size uint64) func() []byte {
	return sync.OnceValue(func() []byte {
		c := f.cursor(id, offset)
		data := c.Bytes(size)
		f.check(c.Err())
		return data
	})
}
