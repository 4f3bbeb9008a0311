package suggest

import "testing"

func TestNearest(t *testing.T) {
	names := []string{"request", "parse_request", "malloc", "x", "y"}
	for name, want := range map[string]string{
		"reqest": `; did you mean "request"?`,
		"mlaloc": `; did you mean "malloc"?`,
		"parse":  `; did you mean "parse_request"?`,
		"z":      "",
		"socket": "",
	} {
		if got := Nearest(name, names); got != want {
			t.Errorf("Nearest(%q) = %q, want %q", name, got, want)
		}
	}
	if got := Among("z", names[3:]); got != "; there is x, y" {
		t.Errorf("Among = %q", got)
	}
}
