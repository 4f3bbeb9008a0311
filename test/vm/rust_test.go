//go:build vm && vmfull

package vm

import (
	"fmt"
	"strings"
	"testing"

	"probescript/resolver"
	"probescript/test/fixture"
)

// Without types, only its code shows that a function builds a future. Its return must not pass for the end of the call.
func TestUntypedAsyncFnsOnARM64(t *testing.T) {
	const source = `use std::{future::{pending, Future}, hint::black_box, pin::Pin};
type Task = Pin<Box<dyn Future<Output = u64>>>;
#[inline(never)] async fn inner(id: u64) -> u64 { pending::<u64>().await + id }
#[inline(never)] fn boxes(id: u64) -> Task { Box::pin(async move { inner(id).await + 1 }) }
fn main() { drop(black_box(black_box(boxes as fn(u64) -> Task)(2))); }`
	const marked = "timed only until it has built it"
	dir, environment := fixture.Dir(t, map[string]string{"t.rs": source}), crossEnvironment(t)
	for flags, functions := range map[string]map[string]string{
		"-C debuginfo=0":    {"inner": "t::inner only builds a future", "boxes": marked},
		"-C debuginfo=0 -O": {"inner": marked, "boxes": marked},
	} {
		fixture.Sh(t, dir, environment+" rustc --edition 2021 t.rs "+flags)
		for name, want := range functions {
			result, err := resolver.New(resolver.Config{}).Resolve(resolver.Query{Spec: dir + "/t:t::" + name + "%return"})
			got := fmt.Sprint(err)
			if err == nil {
				got = result.Sites[0].Bound.Why
			}
			if !strings.Contains(got, want) {
				t.Errorf("%s: %s: got %q, want %q", flags, name, got, want)
			}
		}
	}
}
