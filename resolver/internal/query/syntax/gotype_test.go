package syntax

import "testing"

func TestCastsToGoTypes(t *testing.T) {
	for text, want := range map[string]string{
		"(net/http.Request *)p":            "net/http.Request",
		"(gopkg.in/yaml.v3.Node *)p":       "gopkg.in/yaml.v3.Node",
		"(example.com/go-kit/v2.Size)n":    "example.com/go-kit/v2.Size",
		"(main.Pair[int, [2]a/b.T] *)p":    "main.Pair[int,[2]a/b.T]",
		"(sync/atomic.Pointer[main.T] *)p": "sync/atomic.Pointer[main.T]",
		"(a.b[i])":                         "",
		"(a.b-c.d)":                        "",
	} {
		it, err := Parse(text)
		if cast, _ := it.X.(Cast); err != nil || cast.Type != want {
			t.Errorf("%s is %#v, %v; want a cast to %q", text, it.X, err, want)
		}
	}
}
