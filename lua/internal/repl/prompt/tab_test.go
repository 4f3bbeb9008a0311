package prompt

import (
	"slices"
	"strings"
	"testing"
)

func TestColumns(t *testing.T) {
	for _, c := range []struct {
		names []string
		width int
		want  string
	}{
		{[]string{"a", "bb", "c"}, 80, "a   bb  c\n"},
		{[]string{"a", "bb", "c"}, 8, "a   c\nbb\n"},
		{[]string{"wider than it", "b"}, 8, "wider than it\nb\n"},
		{slices.Repeat([]string{"ab"}, 100), 8, strings.Repeat("ab  ab\n", 12) + "and 76 more\n"},
	} {
		if got := columns(c.names, c.width); got != c.want {
			t.Errorf("%q in %d columns: got %q, want %q", c.names, c.width, got, c.want)
		}
	}
}
