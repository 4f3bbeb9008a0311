package signatures

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"

	"probescript/internal/fixture"
)

type row struct{ toolchain, level, backend string }

func (r row) String() string { return r.toolchain + "\t" + r.level + "\t" + r.backend }

// tally counts verdicts by outcome: all of them, and those of values that cannot lie in a vector register.
type tally struct{ all, general [wrong + 1]int }

// share returns the percentage that is right, of the values that cannot lie in a vector register.
func (c tally) share() float64 {
	return 100 * float64(c.general[right]) / float64(c.general[right]+c.general[unread]+c.general[wrong])
}

// summary adds up the verdicts of tests that run side by side.
type summary struct {
	mu   sync.Mutex
	rows map[row]tally
}

func (s *summary) add(r row, verdicts []verdict) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rows == nil {
		s.rows = map[row]tally{}
	}
	c := s.rows[r]
	for _, v := range verdicts {
		c.all[v.outcome]++
		if !v.vector {
			c.general[v.outcome]++
		}
	}
	s.rows[r] = c
}

// report logs the table, and fails the test where too little was read. tracefs has room for less, and may give nil.
func (s *summary) report(t *testing.T) {
	const least = 90
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "toolchain\tbuild\tback end\tright\tnil\twrong\tread, outside vector registers")
	for _, r := range slices.SortedFunc(maps.Keys(s.rows), func(a, b row) int { return strings.Compare(a.String(), b.String()) }) {
		c := s.rows[r]
		fmt.Fprintf(w, "%v\t%d\t%d\t%d\t%.1f%%\n", r, c.all[right], c.all[unread], c.all[wrong], c.share())
		if c.share() < least && r.backend != "tracefs" {
			t.Errorf("%v: %.1f%% were read, want %d%%", r, c.share(), least)
		}
	}
	fixture.Must(t, w.Flush())
	t.Log("\n" + text.String())
}
