package lua

import (
	"fmt"
	"testing"

	"probescript/test/fixture"
)

// The script gets on_event under another name, so that a second handler can look at what was captured for the first.
func TestAListThatNoHandlerReadsIsNotWalked(t *testing.T) {
	program := fixture.C(t, "gcc -g", `struct node { int n; struct node *next; };
int f(struct node *list) { return 0; }
int main(void) { return f(&(struct node){7}); }`)
	for name, test := range map[string]struct {
		handler, more string
		want          string
	}{
		"another field":      {handler: "print(e.first)", want: "unsupported"},
		"that field":         {handler: "print(e.all)", want: "{7}"},
		"the whole event":    {handler: "print(e)", want: "{7}"},
		"a computed field":   {handler: "print(e[name])", want: "{7}"},
		"in a closure":       {handler: "after(1, function() print(e.first) end)", want: "{7}"},
		"on_event elsewhere": {handler: "print(e.first)", more: "function later() on_event(p, print) end", want: "{7}"},
		"code to be loaded":  {handler: "print(e.first)", more: "if false then dofile('more.lua') end", want: "{7}"},
	} {
		t.Run(name, func(t *testing.T) {
			source := fmt.Sprintf(`p = probe("f", {"first=list->n", "all=$walk(list, next)->n"}, function(e) %s end) %s
replace(p, function(e) got = why(e, "all") or tostring(e.all) end)
run() assert(got == %q, got) print("ok")`, test.handler, test.more, test.want)
			config := Config{Script: &Script{Name: name, Source: []byte(source)}, Command: []string{program}, Backend: "ptrace"}
			passes(t, config, func(s *session) { s.vm.L.SetGlobal("replace", s.vm.L.GetGlobal("on_event")) })
		})
	}
}
