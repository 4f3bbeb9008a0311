package signatures

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"

	"probescript/test/fixture"
)

type row struct{ language, toolchain, level, backend string }

func (r row) String() string {
	return r.language + "\t" + r.toolchain + "\t" + r.level + "\t" + r.backend
}

// tally counts verdicts by outcome: all of them, and those of values that cannot lie in a vector register.
type tally struct{ all, general [wrong + 1]int }

// share returns the percentage that is right, of the values that cannot lie in a vector register.
func (c tally) share() float64 {
	return 100 * float64(c.general[right]) / float64(c.general[right]+c.general[unread]+c.general[wrong])
}

func (c tally) plus(other tally) tally {
	for o := range c.all {
		c.all[o], c.general[o] = c.all[o]+other.all[o], c.general[o]+other.general[o]
	}
	return c
}

func (c tally) String() string {
	return fmt.Sprintf("%d\t%d\t%d\t%.1f%%", c.all[right], c.all[unread], c.all[wrong], c.share())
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
	fmt.Fprintln(w, "language\ttoolchain\tbuild\tback end\tright\tnil\twrong\tread, outside vector registers")
	totals := map[string]tally{}
	for _, r := range slices.SortedFunc(maps.Keys(s.rows), func(a, b row) int { return strings.Compare(a.String(), b.String()) }) {
		c := s.rows[r]
		totals[r.backend] = totals[r.backend].plus(c)
		fmt.Fprintf(w, "%v\t%v\n", r, c)
		if c.share() < least && r.backend != "tracefs" {
			t.Errorf("%v: %.1f%% were read, want %d%%", r, c.share(), least)
		}
	}
	for _, backend := range slices.Sorted(maps.Keys(totals)) {
		c := totals[backend]
		fmt.Fprintf(w, "total\t%d values\t\t%s\t%v\n", c.all[right]+c.all[unread]+c.all[wrong], backend, c)
	}
	fixture.Must(t, w.Flush())
	t.Log("\n" + text.String())
}
