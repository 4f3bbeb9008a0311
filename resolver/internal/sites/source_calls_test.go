package sites

import (
	"strings"
	"testing"
)

func TestCallsInText(t *testing.T) {
	for source, want := range map[string]int{
		"int f(int n);":                            0,
		"static int\nf(int n) {":                   0,
		"API(char *) f(void);":                     0,
		"  const Node *f(int n) const;":            0,
		"Node *Tree::f(int n) {":                   0,
		"/* f(1)\n f(2) */ // f(3)":                0,
		`  puts("f(1)"), off(2);`:                  0,
		"int f(int n) { return f(n) + f(n - 1); }": 2,
		"  f(1);":              1,
		"  else f (1);":        1,
		"  return n * f(1);":   1,
		"  x = n * f<int>(1);": 1,
		"  left->f();":         1,
		"#define G f(1)":       1,
	} {
		if got := len(scanText(strings.Split(source, "\n")).calls["f"]); got != want {
			t.Errorf("%q has %d calls of f, want %d", source, got, want)
		}
	}
}
