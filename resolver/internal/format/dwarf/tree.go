package dwarf

import (
	"bytes"
	"debug/dwarf"
	"iter"
	"sort"
)

// maxDepth bounds the nesting of DIEs, so that callers may recurse over children.
const maxDepth = 4096

// scope is a DIE that has children, and the offset at which they end.
type scope struct {
	offset, end uint64
	parent      int // an index, or -1
}

// scan visits the unit's DIEs without decoding their attributes. It visits the end of each list of children too, with a
// nil abbrev, the offset that follows, and the depth of the parent. The root has depth 0.
func (u *Unit) scan(visit func(offset uint64, a *abbrev, depth int)) {
	u.abbrevs.once.Do(u.abbrevs.decode)
	data := u.bytes()
	for offset, depth := u.root, 0; offset-u.start < uint64(len(data)); {
		a, end := skipQuickly(data, u.abbrevs.dense, offset-u.start)
		next := u.start + end
		if end == 0 {
			c := u.cursor(offset)
			if a = u.readAbbrev(&c); a != nil {
				u.skipDIE(&c, a)
			}
			if next = c.Pos(); !u.file.check(c.Err()) {
				return
			}
		}
		if a != nil {
			if visit(offset, a, depth); a.children {
				depth++
			}
		} else if depth > 0 {
			depth--
			visit(next, nil, depth)
		}
		if depth > maxDepth {
			u.failf(offset, "DIEs are nested more than %d deep", maxDepth)
		}
		if offset = next; depth == 0 || depth > maxDepth {
			return
		}
	}
}

// skipQuickly is the fast path of scan. It returns the abbreviation of the DIE at an offset in data, and the offset of the next
// DIE. For a rare or damaged DIE, next is 0 and the caller must use a cursor.
func skipQuickly(data []byte, dense []abbrev, offset uint64) (a *abbrev, next uint64) {
	code := int(data[offset])
	if code == 0 {
		return nil, offset + 1
	}
	if code >= 0x80 || code > len(dense) {
		return nil, 0
	}
	a = &dense[code-1]
	next = offset + 1 + uint64(a.size)
	for _, f := range a.fields[a.fixed:] {
		switch {
		case f.size != varies:
			next += uint64(f.size)
		case next >= uint64(len(data)):
			return nil, 0
		case f.form.isLEB128():
			for next < uint64(len(data)) && data[next] >= 0x80 {
				next++
			}
			next++
		case f.form == formString:
			length := bytes.IndexByte(data[next:], 0)
			if length < 0 {
				return nil, 0
			}
			next += uint64(length) + 1
		case f.form == formBlock1, f.form == formExprloc && data[next] < 0x80:
			next += 1 + uint64(data[next])
		default:
			return nil, 0
		}
	}
	if next > uint64(len(data)) {
		return nil, 0
	}
	return a, next
}

// scopes returns the unit's DIEs that have children, by offset.
func (u *Unit) scopes() []scope {
	return u.tree.Get(func() (scopes []scope) {
		open := -1
		u.scan(func(offset uint64, a *abbrev, _ int) {
			if a == nil {
				scopes[open].end, open = offset, scopes[open].parent
			} else if a.children {
				scopes = append(scopes, scope{offset, u.end, open})
				open = len(scopes) - 1
			}
		})
		return scopes
	})
}

// lastScopeBefore returns an index into scopes, or -1.
func lastScopeBefore(scopes []scope, offset uint64) int {
	return sort.Search(len(scopes), func(i int) bool { return scopes[i].offset >= offset }) - 1
}

// Parent returns the DIE that holds d. A root has none, not even that of a partial unit.
func (d DIE) Parent() DIE {
	if !d.Valid() {
		return DIE{}
	}
	scopes := d.unit.scopes()
	for i := lastScopeBefore(scopes, d.offset); i >= 0; i = scopes[i].parent {
		if d.offset < scopes[i].end {
			return DIE{d.unit, scopes[i].offset}
		}
	}
	return DIE{}
}

// Children yields d's children in order. Those of a root are followed by those of the partial units that it uses.
func (d DIE) Children() iter.Seq[DIE] {
	return func(yield func(DIE) bool) {
		if d.Valid() && d.offset == d.unit.root {
			d.unit.topLevel(map[*Unit]bool{}, yield)
		} else {
			d.ownChildren(yield)
		}
	}
}

func (u *Unit) topLevel(seen map[*Unit]bool, yield func(DIE) bool) bool {
	seen[u] = true
	for child := range u.Root().ownChildren {
		if child.Tag() != dwarf.TagImportedUnit && !yield(child) {
			return false
		}
	}
	for _, partial := range u.uses {
		if !seen[partial] && !partial.topLevel(seen, yield) {
			return false
		}
	}
	return true
}

func (d DIE) ownChildren(yield func(DIE) bool) {
	a, u := d.abbrev(), d.unit
	if a == nil || !a.children {
		return
	}
	c := u.cursor(d.offset)
	u.skipDIE(&c, u.readAbbrev(&c))
	for c.More() {
		child := DIE{u, c.Pos()}
		if a = u.readAbbrev(&c); a == nil || !yield(child) {
			break
		}
		if !a.children {
			u.skipDIE(&c, a)
			continue
		}
		scopes := u.scopes()
		if i := lastScopeBefore(scopes, child.offset+1); i >= 0 && scopes[i].offset == child.offset {
			c.MoveTo(scopes[i].end)
		} else {
			c.Failf("a reference leads into the middle of a DIE")
		}
	}
	u.file.check(c.Err())
}

// CallSites yields the DW_TAG_call_site and DW_TAG_GNU_call_site entries of a function, with those in its blocks and
// inlined calls.
func (d DIE) CallSites() iter.Seq[DIE] {
	return func(yield func(DIE) bool) { d.callSites(yield) }
}

func (d DIE) callSites(yield func(DIE) bool) bool {
	for child := range d.ownChildren {
		switch tag := child.Tag(); {
		case tag == dwarf.TagCallSite || tag == TagGNUCallSite:
			if !yield(child) {
				return false
			}
		case isBlock(tag) && !child.callSites(yield):
			return false
		}
	}
	return true
}

// isBlock reports whether the tag is that of a scope inside a function.
func isBlock(tag Tag) bool {
	return tag == dwarf.TagLexDwarfBlock || tag == dwarf.TagInlinedSubroutine || tag == dwarf.TagTryDwarfBlock || tag == dwarf.TagCatchDwarfBlock
}
