package tracer

import (
	"maps"
	"slices"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
	"probescript/runtime/internal/procfs"
)

// handleRequest carries out a request from probescript.
func (t *tracer) handleRequest(r *Request) error {
	if r.Follow != 0 {
		return t.follow(r.Follow)
	}
	t.releaseHolds(r.Release)
	t.verifyAllWritable()
	maps.Copy(t.segments, r.Segments)
	for i := range r.Attach {
		p := &r.Attach[i]
		if t.points[p.File] == nil {
			t.points[p.File] = map[addr.Offset][]*Point{}
		}
		t.points[p.File][p.Offset] = append(t.points[p.File][p.Offset], p)
		t.noteOriginal(p.File, p.Offset, p.Original)
		if p.AtReturn {
			t.returnPoints++
		}
		if t.whyUnprobed != "" {
			t.markInexact(p.ID, t.whyUnprobed)
		}
	}
	if r.Detach != nil {
		t.detachPoints(r.Detach)
	}
	if r.Attach != nil || r.Detach != nil {
		t.findSelfChecks()
		t.updateAll()
	}
	return nil
}

func (t *tracer) noteOriginal(file procfs.FileID, offset addr.Offset, o Original) {
	if t.originals[file] == nil {
		t.originals[file] = map[addr.Offset]Original{}
	}
	t.originals[file][offset] = o
}

// detachPoints forgets some points. Their breakpoints stay until the next update.
func (t *tracer) detachPoints(ids []backend.PointID) {
	gone := map[backend.PointID]bool{}
	for _, id := range ids {
		gone[id] = true
	}
	goes := func(p *Point) bool {
		if gone[p.ID] && p.AtReturn {
			t.returnPoints--
		}
		return gone[p.ID]
	}
	for _, inFile := range t.points {
		for offset, points := range inFile {
			inFile[offset] = slices.DeleteFunc(points, goes)
			if len(inFile[offset]) == 0 {
				delete(inFile, offset)
			}
		}
	}
	for _, th := range t.threads {
		maps.DeleteFunc(th.slots, func(site backend.PointID, _ plan.Slots) bool { return gone[site] })
		th.pendingReturns = slices.DeleteFunc(th.pendingReturns, func(c pendingReturn) bool { return gone[c.point.ID] })
	}
}

// updateAll updates each address space once.
func (t *tracer) updateAll() {
	done := map[*addressSpace]bool{}
	for _, th := range t.threads {
		if !done[th.space] && !th.exiting {
			done[th.space] = t.update(th)
		}
	}
}
