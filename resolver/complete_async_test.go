package resolver

import (
	"slices"
	"testing"

	"probescript/test/fixture"
)

func TestCompletionAtTheReturnOfAnAsyncFn(t *testing.T) {
	dir := fixture.Dir(t, map[string]string{"t.rs": `struct Row { key: u64 }
async fn fetch(id: u64) -> Row { let local = id + 1; Row { key: local } }
fn main() { std::hint::black_box(Box::new(fetch(1)) as Box<dyn std::future::Future<Output = Row>>); }`})
	fixture.Sh(t, dir, "rustc --edition 2021 -g t.rs")
	c := New(Config{}).Completer()
	for text, want := range map[string]string{"": "id", "$po": "$polls", "$retval.": "key"} {
		if got := c.Expr(text, Query{Spec: dir + "/t:t::fetch%return"}).Names; !slices.Equal(got, []string{want}) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}
