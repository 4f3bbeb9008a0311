package bpf

import (
	"fmt"
	"slices"

	"probescript/internal/plan"
	"probescript/runtime/internal/backend"
)

const (
	// maxOwners is how many probes of one Attach get bundles of their own. Past it they share, and an instruction goes on
	// trapping until the last point of its bundle is detached.
	maxOwners = 8
	// maxWeight bounds a bundle's code, in rough instructions. The verifier's time grows faster than a program does.
	maxWeight = 30000
)

// bundle is the instructions that one program serves, by their variant of its code. They lie in one file, agree in
// atReturn, and are placed and removed together.
type bundle [][]*instruction

func (b bundle) first() *instruction          { return b[0][0] }
func (b bundle) instructions() []*instruction { return slices.Concat(b...) }

func (b bundle) mustBeConfined() bool {
	return slices.ContainsFunc(b.instructions(), func(in *instruction) bool {
		return slices.ContainsFunc(in.Points, func(p backend.Point) bool { return p.MustConfine })
	})
}

// bundles sorts instructions in files into few bundles.
func bundles(all []*instruction) (sorted []bundle) {
	type key struct {
		file     plan.Inode
		atReturn bool
		owners   string
	}
	apart := len(groupBy(all, (*instruction).owners)) <= maxOwners
	for _, together := range groupBy(all, func(in *instruction) key {
		// A semaphore changes what the program does, so it must drop with its own probe.
		if apart || in.Semaphore != 0 {
			return key{in.Inode, in.AtReturn, in.owners()}
		}
		return key{in.Inode, in.AtReturn, ""}
	}) {
		room := 0
		for _, variant := range byCode(together) {
			weight := variant[0].weight()
			if room -= weight; room < 0 {
				sorted, room = append(sorted, nil), maxWeight-weight
			}
			sorted[len(sorted)-1] = append(sorted[len(sorted)-1], variant)
		}
	}
	return sorted
}

// owners spells the probes that have points at the instruction.
func (in *instruction) owners() string {
	var probes []backend.PointID
	for _, p := range in.Points {
		probes = append(probes, p.Probe)
	}
	slices.Sort(probes)
	return fmt.Sprint(slices.Compact(probes))
}

// weight estimates the length of the instruction's code.
func (in *instruction) weight() (weight int) {
	const perPlan, perRecord, perCapture, perNode = 20, 80, 20, 6
	for _, p := range in.plans() {
		if weight += perPlan + perCapture*(len(p.Captures)+len(p.Updates)); p.Emit {
			weight += perRecord
		}
		for _, root := range p.Exprs() {
			plan.Any(root, func(plan.Expr) bool {
				weight += perNode
				return false
			})
		}
	}
	return weight
}
