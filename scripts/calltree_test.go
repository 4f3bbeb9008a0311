package scripts_test

import (
	"regexp"
	"strings"
	"testing"
)

func TestCalltreeWithoutStacks(t *testing.T) {
	t.Parallel()
	b := newBench(t, "g++ -g -O2 -o unwound unwound.cc && gcc -g -O2 -o fibers fibers.c && go build -o recovers recovers.go")
	const sleeps = "-> v_sleep\n  -> u_leaf\n  <- u_leaf = 20\n<- v_sleep = 20\n"
	for line, want := range map[string]string{
		"'u_*' u_leaf v_sleep -- ./unwound": `
-> u_top
  -> u_tail
    -> u_leaf
    <- u_leaf = 2
  <- u_tail = 2
  -> u_guarded
    -> u_throw
    -> u_leaf
    <- u_leaf = 5
  -> u_leaf
  <- u_leaf = 5
  -> u_jump
  -> u_leaf
  <- u_leaf = 5
<- u_top = 8
` + sleeps,
		"'f_*' -- ./fibers": `
-> f_top
  -> f_jump
  -> f_leaf
  <- f_leaf = 1
-> f_fiber
  -> f_leaf
  <- f_leaf = 10
-> f_fiber
  -> f_leaf
  <- f_leaf = 20
  -> f_leaf
  <- f_leaf = 2
  -> f_leaf
  <- f_leaf = 11
<- f_fiber = 10
  -> f_leaf
  <- f_leaf = 21
<- f_fiber = 20
  -> f_raise
    -> f_leaf
    <- f_leaf = 3
  <- f_raise = 0
  -> f_raise
    -> f_leaf
    <- f_leaf = 3
  -> f_leaf
  <- f_leaf = 4
<- f_top = 5
`,
		"'main.step*' -- ./recovers": `
-> main.stepTop
  -> main.stepThrough
    -> main.stepPanics
      -> main.stepLeaf
      <- main.stepLeaf
  -> main.stepLeaf
  <- main.stepLeaf
<- main.stepTop
`,
		"--depth=1 'u_*' v_sleep -- ./unwound":   "\n-> u_top\n<- u_top = 8\n-> v_sleep\n<- v_sleep = 20\n",
		"'u_*' v_sleep --slower 1h -- ./unwound": "",
		"v_sleep --slower 9ms -- ./unwound":      "\n-> v_sleep\n<- v_sleep = 20\n",
	} {
		out := b.run("probescript --explain calltree " + line)
		if got := strings.Join(trees(out.stdout), "and"); got != want || strings.Contains(out.stderr, "stack (stack)") {
			t.Errorf("%s: got:%swant:%sand no stack in:\n%s", line, got, want, out.stderr)
		}
	}
	// The call sleeps for 20 ms, and may be late by any amount.
	timed := b.run("probescript calltree --time v_sleep -- ./unwound").stdout
	if !regexp.MustCompile(`<- v_sleep = 20 \((([2-9]\d|\d{3})(\.\d)? ms|[\d.]+ s)\)\n$`).MatchString(timed) {
		t.Errorf("--time gives:\n%s", timed)
	}
}
