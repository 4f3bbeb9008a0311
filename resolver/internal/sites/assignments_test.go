package sites

import "testing"

func TestWhatAssignsAName(t *testing.T) {
	for line, want := range map[string]bool{
		"n = 1;": true, "if (x) n += 2;": true, "else n <<= 1;": true, "m = n = 0;": true, "f(n++);": true, "--n;": true,
		"x = *n++;": true, "case 1: n = 2;": true, "n =": true,
		"if (n == 1)": false, "n <= 1": false, "n != 1": false, "int n = 1;": false, "s.n = 1;": false, "p->n++;": false,
		"*n = 1;": false, "n[0] = 1;": false, "++n->count;": false, "len = n;": false,
	} {
		if got := assigns(line, "n"); got != want {
			t.Errorf("%q: %v", line, got)
		}
	}
}
