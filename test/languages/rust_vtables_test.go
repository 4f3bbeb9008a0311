package languages

import (
	"fmt"
	"strings"
	"testing"

	"probescript/test/fixture"
	"probescript/test/toolchain"
)

// A trait object has its own type or none, whatever has become of its vtable. Those of the standard library's strings have one.
func TestRustVtables(t *testing.T) {
	const source = `use std::{any::Any, error::Error, hint::black_box, io, panic::catch_unwind};
trait Id { fn id(&self) -> u32; }
struct A(u32);
struct B(u32);
impl Id for A { fn id(&self) -> u32 { self.0 } }
impl Id for B { fn id(&self) -> u32 { self.0 } }
#[inline(never)] fn id(x: &&dyn Id, want: &&str) { black_box((x, want, 1)); }
#[inline(never)] fn send(x: &&dyn Send, want: &&str) { black_box((x, want, 2)); }
#[inline(never)] fn boxed(x: &Box<dyn Error>) { black_box((x, 3)); }
#[inline(never)] fn io_error(x: &io::Error) { black_box((x, 4)); }
#[inline(never)] fn payload(x: &Box<dyn Any + Send>) { black_box((x, 5)); }
#[inline(never)] fn item(x: &&dyn Fn() -> u32) { black_box((x, 6)); }
fn seven() -> u32 { 7 }
fn main() {
    for (x, want) in [(&A(1) as &dyn Id, "t::A"), (&B(2), "t::B")] { id(black_box(&x), black_box(&want)); }
    for (x, want) in [(&A(1) as &dyn Send, "t::A"), (&1f32, "f32")] { send(black_box(&x), black_box(&want)); }
    boxed(black_box(&"a str".into()));
    boxed(black_box(&String::from("a String").into()));
    io_error(black_box(&io::Error::new(io::ErrorKind::Other, "custom")));
    std::panic::set_hook(Box::new(|_| {}));
    payload(black_box(&catch_unwind(|| panic!("literal")).unwrap_err()));
    payload(black_box(&catch_unwind(|| panic!("number {}", black_box(1))).unwrap_err()));
    item(black_box(&(black_box(&seven) as _)));
}`
	const script = `for _, name in ipairs({"id", "send"}) do
  probe("t:t::" .. name, {"kind=$type(x)", "want"}, function(e) print(e.want, e.kind == nil or e.kind == e.want) end)
end
for _, name in ipairs({"boxed", "io_error", "payload"}) do
  probe("t:t::" .. name, {"x:text"}, function(e) print(e.x) end)
end
probe("t:t::item", {"x"}, function(e) print(e.x and e.x.type) end)`
	const common = "t::A\ttrue\nt::B\ttrue\nt::A\ttrue\nf32\ttrue\na str\na String\ncustom\nliteral\nnumber 1\n"
	for _, tc := range toolchain.Of(toolchain.Rust) {
		for flags, want := range map[string]string{
			"-C opt-level=0": common + "fn() -> u32\n",
			"-O -C link-arg=-fuse-ld=lld -C link-arg=-Wl,--icf=all,--ignore-data-address-equality": common + "nil\n", // its methods are folded
		} {
			t.Run(tc.String()+" "+flags, func(t *testing.T) {
				fixture.NeedRoot(t)
				dir := fixture.Dir(t, map[string]string{"t.rs": source, "trace.lua": script})
				fixture.Sh(t, dir, tc.Command(t, "rustc --edition 2021 -g t.rs "+flags))
				if got := fixture.Sh(t, dir, fmt.Sprintf("%q -o events trace.lua -- ./t 2>log || cat log; cat events", fixture.Command(t))); got != want {
					t.Errorf("got\n%s\nwant\n%s", got, want)
				}
			})
		}
	}
}

// Only the vtable of A is described. The optimizer may merge those of constants with it, and the linker that of another crate.
func TestRustVtablesWithoutDebugInformation(t *testing.T) {
	files := map[string]string{
		"plain.rs": `pub trait Id { fn id(&self) -> u32; }
pub struct Hidden(u32);
impl Id for Hidden { fn id(&self) -> u32 { self.0 } }
#[inline(never)] pub fn make() -> Box<dyn Id> { Box::new(Hidden(4)) }`,
		"t.rs": `use {plain::Id, std::hint::black_box};
struct A(u32);
struct B(u32);
impl Id for A { fn id(&self) -> u32 { self.0 } }
impl Id for B { fn id(&self) -> u32 { self.0 } }
const CONSTANT: &dyn Id = &B(2);
static STATIC: &(dyn Id + Sync) = &B(3);
#[inline(never)] fn id(x: &&dyn Id) { black_box(x); }
fn main() {
    for x in [&A(black_box(1)), CONSTANT, *black_box(&STATIC), &*plain::make()] { id(black_box(&x)); }
}`,
		"trace.lua": `probe("t:t::id", {"x", "kind=$type(x)"}, function(e) print(e.kind, e.x and e.x.type) end)`,
	}
	const own, unknown = "t::A\tt::A\n", "nil\tnil\n"
	for _, tc := range toolchain.Of(toolchain.Rust) {
		for flags, first := range map[string]string{
			"": own, "-C link-arg=-fuse-ld=lld -C link-arg=-Wl,--icf=all,--ignore-data-address-equality": unknown,
		} {
			t.Run(tc.String()+" "+flags, func(t *testing.T) {
				fixture.NeedRoot(t)
				dir := fixture.Dir(t, files)
				fixture.Sh(t, dir, tc.Command(t, "rustc --edition 2021 -O --crate-type rlib plain.rs"))
				fixture.Sh(t, dir, tc.Command(t, "rustc --edition 2021 -O -g -L . --extern plain t.rs "+flags))
				got := fixture.Sh(t, dir, fmt.Sprintf("%q -o events trace.lua -- ./t 2>log || cat log; cat events", fixture.Command(t)))
				if want := first + strings.Repeat(unknown, 3); got != want {
					t.Errorf("got\n%s\nwant\n%s", got, want)
				}
			})
		}
	}
}
