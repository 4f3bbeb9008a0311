package tracer

import "testing"

func TestRepeatedHits(t *testing.T) {
	outer, inHandler := frameLocation{inProgram, 0x2000}, frameLocation{inProgram, 0x1000}
	for name, c := range map[string]struct {
		// The events are h for a hit at outer, f for a fault there, r for a sigreturn to it, and i for a hit in a handler.
		events string
		// counted has the hits that are not repeats.
		counted string
	}{
		"a loop":                               {"hhh", "hhh"},
		"a retry after a handler":              {"hfrh", "h"},
		"a retry with no handler":              {"hfh", "h"},
		"a loop after a retry":                 {"hfrhh", "hh"},
		"two faults":                           {"hfrhfrh", "h"},
		"the handler runs the same code":       {"hfirh", "hi"},
		"the handler leaves by longjmp":        {"hfih", "hih"},
		"a signal just before the instruction": {"hrh", "hh"},
	} {
		var r retries
		counted := ""
		for _, event := range c.events {
			switch {
			case event == 'f':
				r.suspendAt(outer)
			case event == 'r':
				r.returnedTo(outer)
			case event == 'h' && !r.isRepeat(outer), event == 'i' && !r.isRepeat(inHandler):
				counted += string(event)
			}
		}
		if counted != c.counted {
			t.Errorf("%s: counted %q, want %q", name, counted, c.counted)
		}
	}
}
