package sites

import (
	"cmp"
	"testing"
)

// restartLabels shows where the function of each anchor starts over.
func restartLabels(f found) string {
	return f.each(func(a Anchor) (text string) {
		for _, at := range a.Restarts {
			text += f.Label(at)
		}
		return cmp.Or(text, "none")
	})
}

func TestRestartAtTheFirstStatement(t *testing.T) {
	check(t, "unit gcc", restartLabels, []row{
		{"the first statement runs again", "t.c:12", "B", `
			func f 10; stmt 11:3; je C; stmt 12:3; A: call ext; stmt 11:3; B: jne A; C: ret`},
		{"no loop", "t.c:12", "none", `
			func f 10; stmt 11:3; je C; stmt 12:3; A: call ext; C: ret`},
		{"a label in the source", "t.c:12", "none", `
			func f 10 label=11; stmt 11:3; je C; stmt 12:3; A: call ext; stmt 11:3; B: jne A; C: ret`},
		{"a do loop", "t.c:12", "none", `
			func f 10; stmt 11:3; inc %eax; stmt 12:5; A: call ext; stmt 11:3; B: jne A; ret`},
		{"an if, which has code of its own", "t.c:12", "B", `
			func f 10; stmt 11:3; loc 11:7; je C; stmt 12:5; A: call ext; stmt 11:3; B: jne A; C: ret`},
		{"control comes back from after the block", "t.c:12", "B", `
			func f 10; stmt 11:3; inc %eax; stmt 12:5; A: call ext; stmt 14:3; stmt 11:3; B: jne A; ret`},
		{"the test of a while loop", "t.c:12", "none", `
			func f 10; stmt 11:10; je C; stmt 12:5; A: call ext; stmt 11:10; B: jne A; C: ret`},
		{"the guard of a local static", "t.c:12", "none", `
			func f 10; stmt 11:3; inc %eax; stmt 11:3; B: call ext; stmt 12:3; ret`},
	})
}
