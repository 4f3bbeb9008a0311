package main

import (
	"strings"
	"testing"
)

func TestCheckers(t *testing.T) {
	three := func(parse format) checker { return eachCall(parse, 1, 3, itsWord) }
	for name, test := range map[string]struct {
		check  checker
		output string
		want   tally
	}{
		"all there":         {three(tabbed), "1\tbravo\n2\tcharlie\n3\tdelta\n", tally{}},
		"one lost":          {three(tabbed), "1\tbravo\n3\tdelta\n", tally{lost: 1}},
		"one twice":         {three(tabbed), "1\tbravo\n1\tbravo\n2\tcharlie\n3\tdelta\n", tally{wrong: 1}},
		"not passed":        {three(tabbed), "0\talpha\nnil\tbravo\n4\talpha\n", tally{wrong: 3}},
		"another's string":  {three(tabbed), "1\tbravo\n2\tbravo\n3\t\n", tally{wrong: 2}},
		"bpftrace's notice": {three(bpftraceLine), "1\tbravo\nLost 2 events\n\n\n", tally{lost: 2}},
		"ltrace's exit":     {three(ltraceLine), "f(1, \"bravo\") = 3\n+++ exited (status 0) +++\n", tally{lost: 2}},
		"perf's string":     {three(perfLine), "tst 7 [0] 1.5: b:f: (55d1) x=2 s=\"charlie\"\n", tally{lost: 2}},
		"perf's stale slot": {eachCall(perfLine, 2, 3, noWord), "(55d1) x=1\n(55d1) x=2\n", tally{wrong: 1}},

		"our sum":        {sumOf(3, 5), "total: 12\n", tally{}},
		"bpftrace's sum": {sumOf(3, 5), "\n\n@total: 12\n", tally{}},
		"a short sum":    {sumOf(3, 5), "total: 9\n", tally{wrong: 1}},
		"no sum":         {sumOf(3, 5), "", tally{wrong: 1}},

		"our buckets":        {histogramOf(5), "took: count 5, sum 20\n  [2, 4)  3 |###\n  [4, 8)  2 |##\n  p50 3\n", tally{}},
		"bpftrace's buckets": {histogramOf(5), "@took:\n[1K, 2K)   4 |@@@@  |\n[2K, 4K)   0 |      |\n", tally{lost: 1}},
		"too many values":    {histogramOf(5), "  [2, 4)  7 |###\n", tally{wrong: 2}},

		"our counts":          {countsOf(ourCount, 2), "calls:\n  2  fn_1\n  1  fn_0\n", tally{}},
		"counts swapped":      {countsOf(ourCount, 2), "calls:\n  2  fn_0\n  1  fn_1\n", tally{wrong: 2}},
		"a function twice":    {countsOf(ourCount, 2), "calls:\n  1  fn_0\n  1  fn_0\n", tally{wrong: 1}},
		"no name from us":     {countsOf(ourCount, 1), "calls:\n  1  0x1120\n", tally{wrong: 1}},
		"a function left out": {countsOf(bpftraceCount, 2), "@[fn_1]: 2\n", tally{lost: 1}},
		"addresses":           {countsOf(bpftraceCount, 2), "@[0x1130]: 2\n@[0x1120]: 1\n", tally{}},
		"addresses swapped":   {countsOf(bpftraceCount, 2), "@[0x1130]: 1\n@[0x1120]: 2\n", tally{wrong: 2}},
	} {
		if got, err := test.check(strings.NewReader(test.output)); got != test.want || err != nil {
			t.Errorf("%s: %+v, %v; want %+v", name, got, err, test.want)
		}
	}
}
