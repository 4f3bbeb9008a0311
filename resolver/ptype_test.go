package resolver

import (
	"path/filepath"
	"testing"

	"probescript/test/fixture"
)

func TestATypeSaysWhatItIsShownAs(t *testing.T) {
	t.Parallel()
	dir := fixture.Dir(t, map[string]string{"t.cc": `#include <map>
#include <optional>
typedef std::map<int, char> Map; typedef std::optional<long> Maybe; struct Plain { int n; };
Map map; Maybe maybe; Plain plain;
int main() {}`})
	fixture.Sh(t, dir, "g++ -std=c++17 -g -o t t.cc")
	r := New(Config{})
	for name, want := range map[string]string{"Map": "a map from const int to char", "Maybe": "long int, or nil", "Plain": ""} {
		if got, err := r.Type(Query{Spec: filepath.Join(dir, "t") + ":" + name}); err != nil || got.Contents != want {
			t.Errorf("%s is shown as %q, want %q: %v", name, got.Contents, want, err)
		}
	}
}
