package elffile

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"probescript/internal/addr"
)

func TestSymbolsAreSortedStably(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		varying := random.Uint64() & random.Uint64() >> random.IntN(64) << random.IntN(64)
		got := make([]Symbol, random.IntN(300))
		for i := range got {
			got[i] = Symbol{Addr: addr.Link(random.Uint64()&varying | 0x400000), Size: uint64(i)}
		}
		want := slices.Clone(got)
		slices.SortStableFunc(want, func(a, b Symbol) int { return cmp.Compare(a.Addr, b.Addr) })
		if sortSymbols(got); !slices.Equal(got, want) {
			t.Fatalf("addresses that differ in %#x are sorted as %v", varying, got)
		}
	}
}
