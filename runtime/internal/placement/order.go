package placement

import (
	"cmp"
	"fmt"
	"slices"

	"probescript/internal/addr"
	"probescript/internal/plan"
)

func inSourceOrder(a, b *Point) int {
	return cmp.Or(cmp.Compare(a.Own, b.Own), cmp.Compare(a.Rank, b.Rank))
}

// turn puts the return probes of kernel functions first. Later kprobes fire first, so a probe at the same entry then
// sees the return address before it is replaced.
func turn(p *Point) int {
	if p.Source.InKernel() && p.AtReturn {
		return 0
	}
	return 1
}

// moveBack undoes the moves that the resolver made only because an instruction takes no uprobe.
func moveBack(points []*Point) {
	for _, pt := range points {
		if code := pt.UserCode(); code != nil && code.Unmoved != nil {
			pt.MoveTo(code.Unmoved)
			pt.Own, pt.Rank = pt.Address, code.Unmoved.Rank
		}
	}
}

// moveToCheaper moves fresh points to instructions that the kernel emulates, which costs a fraction of a single step. A point
// stays where it is if it would pass another, whose events must come after its own.
func (p *Policy) moveToCheaper(fresh, live []*Point) {
	isFresh, inodes, byFile := map[*Point]bool{}, map[string]plan.Inode{}, map[plan.Inode][]*Point{}
	for i, pt := range slices.Concat(fresh, live) {
		code := pt.UserCode()
		if code == nil {
			continue
		}
		inode, known := inodes[code.File.Path]
		if !known {
			inode, _ = code.File.Inode() // the back end reports a file that has gone
			inodes[code.File.Path] = inode
		}
		isFresh[pt], byFile[inode] = i < len(fresh), append(byFile[inode], pt)
	}
	for _, inFile := range byFile {
		p.moveInFile(inFile, isFresh)
	}
}

func (p *Policy) moveInFile(points []*Point, isFresh map[*Point]bool) {
	slices.SortStableFunc(points, inSourceOrder)
	// The points that draw a sample at one instruction must stay together.
	stays := map[addr.Link]bool{}
	for _, pt := range points {
		stays[pt.Own] = stays[pt.Own] || pt.Samples && pt.UserCode().Cheaper == nil
	}
	var next *Point // the first to run of those that are to come after the one in hand
	for _, pt := range slices.Backward(points) {
		move := pt.UserCode().Cheaper
		keepsOrder := move != nil && (!pt.Samples || !stays[pt.Own]) && (pt.AtReturn || next == nil || move.Address <= next.Address)
		if isFresh[pt] && keepsOrder && (!move.AtCall || !p.Kernel.HasShadowStacks()) {
			pt.MoveTo(move)
			p.Explain(fmt.Sprintf("probe %s: the point at %v is placed at %v, which the kernel emulates", pt.Name, pt.Own, pt.Address))
		}
		if pt.AtReturn {
			continue
		}
		if next != nil && pt.Address > next.Address && isFresh[next] && pt.Plan.Emit && next.Plan.Emit {
			p.Warn(fmt.Sprintf("an event of %s may come just before the one of %s that it follows; to keep their order, make both before the trace is live",
				next.Name, pt.Name))
		}
		if next == nil || pt.Address <= next.Address {
			next = pt
		}
	}
}
