package runtime

import (
	"cmp"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"
)

// economize moves points to their cheaper instructions. One stays where it is if it would pass another, whose events
// must come after its own. It sorts the points so that those of one instruction are in the order of the source.
func (t *Trace) economize(points []*point) {
	for _, pt := range points {
		if code := pt.UserCode(); code != nil && code.Unmoved != nil && t.backendName == byPtrace {
			pt.MoveTo(code.Unmoved)
			pt.own, pt.Rank = pt.Address, code.Unmoved.Rank
		}
	}
	slices.SortStableFunc(points, inSourceOrder)
	if t.backendName == byPtrace {
		return
	}
	all := slices.Clone(points)
	for _, p := range t.probes {
		all = append(all, p.placed...)
	}
	type file struct{ device, inode uint64 }
	files, byFile := map[string]file{}, map[file][]*point{}
	for _, pt := range all {
		if pt.UserCode() == nil {
			continue
		}
		if _, known := files[pt.UserCode().File.Path]; !known {
			var info unix.Stat_t
			_ = unix.Stat(pt.UserCode().File.Path, &info) // the back end reports a file that has gone
			files[pt.UserCode().File.Path] = file{info.Dev, info.Ino}
		}
		if pt.UserCode() != nil {
			byFile[files[pt.UserCode().File.Path]] = append(byFile[files[pt.UserCode().File.Path]], pt)
		}
	}
	for _, inFile := range byFile {
		t.economizeFile(inFile)
	}
}

func inSourceOrder(a, b *point) int {
	return cmp.Or(cmp.Compare(a.own, b.own), cmp.Compare(a.Rank, b.Rank))
}

func (t *Trace) economizeFile(points []*point) {
	slices.SortStableFunc(points, inSourceOrder)
	var next *point // the first to run of those that are to come after the one in hand
	for _, pt := range slices.Backward(points) {
		isNew := int(pt.ID) >= len(t.points)
		if move := pt.UserCode().Cheaper; isNew && move != nil && (pt.AtReturn || next == nil || move.Address <= next.Address) && (!move.AtCall || !hasShadowStacks()) {
			pt.MoveTo(move)
			t.explain(fmt.Sprintf("probe %s: the point at %v is placed at %v, which the kernel emulates", pt.probe.Name, pt.own, pt.Address))
		}
		if pt.AtReturn {
			continue
		}
		if next != nil && pt.Address > next.Address && int(next.ID) >= len(t.points) && pt.Plan.Emit && next.Plan.Emit {
			t.warn(fmt.Sprintf("an event of %s may come just before the one of %s that it follows; to keep their order, make both before the trace is live",
				next.probe.Name, pt.probe.Name))
		}
		if next == nil || pt.Address <= next.Address {
			next = pt
		}
	}
}
