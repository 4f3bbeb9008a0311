package cases

import "testing"

func TestJudge(t *testing.T) {
	const expected, live, said = "1 2?\n3 4\n", "tracing 1 site\n", "done\n"
	for name, test := range map[string]struct {
		traced Outcome
		want   Verdict
	}{
		"all there":                 {Outcome{0, said, live, "1\t2\n3\t4\n"}, Right},
		"an optional nil":           {Outcome{0, said, live, "1 nil\n3 4\n"}, Right},
		"a nil":                     {Outcome{0, said, live, "1 2\nnil 4\n"}, Incomplete},
		"a refusal":                 {Outcome{1, "", "trace.lua:1: no\n", ""}, Incomplete},
		"a handler that meets nil":  {Outcome{1, "", live + "trace.lua:1: attempt to index a nil value\n", ""}, Incomplete},
		"a wrong value":             {Outcome{0, said, live, "1 2\n3 5\n"}, Wrong},
		"a wrong optional value":    {Outcome{0, said, live, "1 0\n3 4\n"}, Wrong},
		"a wrong value after a nil": {Outcome{0, said, live, "nil 2\n3 5\n"}, Wrong},
		"an extra event":            {Outcome{0, said, live, "1 2\n3 4\n3 4\n"}, Wrong},
		"a missing event":           {Outcome{0, said, live, "1 2\n"}, Wrong},
		"no event":                  {Outcome{0, said, live, ""}, Wrong},
		"events out of order":       {Outcome{0, said, live, "3 4\n1 2\n"}, Wrong},
		"values on other lines":     {Outcome{0, said, live, "1\n2 3 4\n"}, Wrong},
		"other output":              {Outcome{0, "", live, "1 2\n3 4\n"}, Wrong},
		"another status":            {Outcome{139, said, live, "1 2\n3 4\n"}, Wrong},
		"a failure once live":       {Outcome{1, "", live + "trace.lua:1: no\n", ""}, Wrong},
		"a silent failure":          {Outcome{1, "", "", ""}, Wrong},
		"a panic":                   {Outcome{2, "", "panic: nil map\n", ""}, Wrong},
	} {
		if got, cause := judge(expected, Outcome{Stdout: said}, test.traced); got != test.want {
			t.Errorf("%s: %s (%s); want %s", name, got, cause, test.want)
		}
	}
}
