package sites

import (
	"fmt"
	"testing"
)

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

func TestReachingAssignments(t *testing.T) {
	assignments := func(f found) string { return fmt.Sprint(f.anchors[0].Assignments("n")) }
	const listing = "unit gcc; func f 1; stmt 4:3; ret\n"
	check(t, listing, assignments, []row{
		{"only those above", "t.c:4", "[2]", `source
			void f(int n) {
				n = 1;
				other = 2;
				use(n);
				n = 3;
			}`},
		{"those in a loop with the line", "t.c:4", "[5]", `source
			void f(int n) {
				other = 2;
				while (more()) {
					use(n);
					n--;
				}
				n = 3;
			}`},
		{"all, if there is a goto", "t.c:4", "[5]", `source
			void f(int n) {
			again:
				other = 2;
				use(n);
				n = 3;
				goto again;
			}
			void g(int n) { n = 4; }`},
		{"none without the source", "t.c:4", "[]", ""},
	})
}
