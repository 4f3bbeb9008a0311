// Package suggest finds the names that a user may have meant, by edit distance. [Nearest] and [Among] return a hint
// that can be appended to an error message.
package suggest

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

const most = 3

// Nearest returns `; did you mean "a" or "b"?` for the candidates nearest to name, or "" if none is near.
func Nearest(name string, candidates []string) string {
	type scored struct {
		name  string
		score int
	}
	var near []scored
	lower, limit := strings.ToLower(name), 1+len(name)/4
	for _, c := range slices.Compact(slices.Sorted(slices.Values(candidates))) {
		other := strings.ToLower(c)
		score := limit + 1
		if gap := len(other) - len(lower); max(gap, -gap) <= limit {
			score = distance(lower, other)
		}
		switch {
		case c == name:
		case score <= limit && score < len(name):
			near = append(near, scored{c, score})
		case len(name) > 2 && strings.Contains(other, lower):
			near = append(near, scored{c, limit + len(c)})
		}
	}
	if len(near) == 0 {
		return ""
	}
	slices.SortStableFunc(near, func(a, b scored) int { return cmp.Compare(a.score, b.score) })
	var quoted []string
	for _, s := range near[:min(most, len(near))] {
		quoted = append(quoted, strconv.Quote(s.name))
	}
	return "; did you mean " + strings.Join(quoted, " or ") + "?"
}

// Among is Nearest, but lists the first few candidates if none is near.
func Among(name string, candidates []string) string {
	if near := Nearest(name, candidates); near != "" || len(candidates) == 0 {
		return near
	}
	return "; there is " + List(candidates)
}

// List joins the first few names.
func List(names []string) string {
	const shown = 12
	if len(names) > shown {
		return strings.Join(names[:shown], ", ") + " and " + strconv.Itoa(len(names)-shown) + " more"
	}
	return strings.Join(names, ", ")
}

// distance counts the insertions, deletions, replacements and swaps of neighbours that turn a into b.
func distance(a, b string) int {
	before, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range last {
		last[j] = j
	}
	for i := 1; i <= len(a); i++ {
		row[0] = i
		for j := 1; j <= len(b); j++ {
			row[j] = min(last[j], row[j-1], last[j-1]) + 1
			if a[i-1] == b[j-1] {
				row[j] = last[j-1]
			} else if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], before[j-2]+1)
			}
		}
		before, last, row = last, row, before
	}
	return last[len(b)]
}
