package rooted

import (
	"os"
	"testing"

	"probescript/test/fixture"
)

func TestNoLinkLeadsOut(t *testing.T) {
	dir := fixture.Dir(t, map[string]string{"file": "outer", "root/file": "inner"})
	fixture.Sh(t, dir, `ln -s /file root/absolute; ln -s ../../file root/relative; ln -s "$PWD/file" root/out`)
	root := Root(dir + "/root")
	for _, path := range []string{"/file", "/absolute", "/relative", "/../file"} {
		if text, err := Use(root, path, os.ReadFile); string(text) != "inner" || root.Real(path) != "/file" {
			t.Errorf("%s is %s, and holds %q, %v", path, root.Real(path), text, err)
		}
	}
	if text, err := Use(root, "/out", os.ReadFile); !os.IsNotExist(err) {
		t.Errorf("a link out of the root gave %q, %v", text, err)
	}
}
