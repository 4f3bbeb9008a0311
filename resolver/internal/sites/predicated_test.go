package sites

import "testing"

// conditions says of each anchor whether it has a condition.
func conditions(f found) string {
	return f.each(func(a Anchor) string {
		if a.When != nil {
			return "conditional"
		}
		return "always"
	})
}

func TestIfConversion(t *testing.T) {
	check(t, "arm; unit gcc", conditions, []row{
		{"the body of an if", "t.c:12", "conditional", `
			func f 10; stmt 11:3; cmp r0, #0; stmt 12:5; addeq r1, r1, #1; stmt 13:3; bx lr`},
		{"the statement after it", "t.c:13", "always", `
			func f 10; stmt 11:3; cmp r0, #0; stmt 12:5; addeq r1, r1, #1; stmt 13:3; bx lr`},
		{"the else is on another line", "t.c:12", "conditional", `
			func f 10; stmt 11:3; cmp r0, #0; stmt 12:5; moveq r1, #1; stmt 14:5; movne r1, #2; stmt 15:3; bx lr`},
		{"both outcomes on the line", "t.c:12", "always", `
			func f 10; stmt 11:3; cmp r0, #0; stmt 12:3; moveq r1, #1; movne r1, #2; stmt 13:3; bx lr`},
		{"the test is on the line too", "t.c:12", "always", `
			func f 10; stmt 11:3; subs r0, r0, #1; stmt 12:3; stmt 12:12; addeq r1, r1, #1; stmt 13:3; bx lr`},
		{"the row lies on another line's instruction", "t.c:12", "always", `
			func f 10; stmt 11:3; cmp r0, #0; stmt 12:3; loc 13:9; addeq r1, r1, #1; stmt 14:3; bx lr`},
	})
}
