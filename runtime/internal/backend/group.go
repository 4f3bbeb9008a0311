package backend

import (
	"fmt"

	"probescript/internal/addr"
	"probescript/internal/plan"
	"probescript/tracefs"
)

// Group is the points of one Attach that fire together, and so can share a probe of the kernel.
type Group struct {
	// Source and AtReturn are those of the first point.
	Source   plan.Source
	AtReturn bool
	// Points are in the order that they were given.
	Points []Point
	// Inode is that of the file, for user code. Semaphore is the offset there of the word that the kernel is to raise, or 0.
	Inode     plan.Inode
	Semaphore addr.Offset
}

// GroupBySource returns the groups of some points, in the order of their first points. One file may have several paths.
func GroupBySource(points []Point) (groups []*Group, err error) {
	type key struct {
		inode    plan.Inode
		offset   addr.Offset
		other    plan.Source
		atReturn bool
	}
	inodes, byKey := map[string]plan.Inode{}, map[key]*Group{}
	for _, p := range points {
		at, semaphore := key{other: p.Source, atReturn: p.AtReturn}, plan.Semaphore{}
		if code := p.UserCode(); code != nil {
			if _, known := inodes[code.File.Path]; !known {
				if inodes[code.File.Path], err = code.File.Inode(); err != nil {
					return nil, fmt.Errorf("cannot probe a file: %w", err)
				}
			}
			at.inode, at.offset, at.other, semaphore = inodes[code.File.Path], code.Offset, nil, code.Semaphore
		}
		g := byKey[at]
		if g == nil {
			g = &Group{Source: p.Source, AtReturn: p.AtReturn, Inode: at.inode}
			byKey[at], groups = g, append(groups, g)
		}
		g.Points = append(g.Points, p)
		if semaphore.Offset == 0 || semaphore.Ambiguous {
			continue
		}
		if g.Semaphore != 0 && g.Semaphore != semaphore.Offset {
			return nil, fmt.Errorf("cannot probe %v: it has two semaphores, at %v and %v, and the kernel allows one",
				g.Source, g.Semaphore, semaphore.Offset)
		}
		g.Semaphore = semaphore.Offset
	}
	return groups, nil
}

// Probe returns the uprobe or kprobe of a group that is at an instruction, with no fetch arguments.
func (g *Group) Probe() tracefs.Probe {
	probe := tracefs.Probe{AtReturn: g.AtReturn}
	switch code := g.Source.(type) {
	case *plan.UserCode:
		probe.Path, probe.Name, probe.Offset, probe.Semaphore = code.File.Path, code.File.Name, code.Offset, g.Semaphore
	case plan.KernelCode:
		probe.Kernel = &code
	}
	return probe
}
