use std::panic::{catch_unwind, panic_any, resume_unwind};

fn check(n: u32) { panic!("order {} is too large", n) }
fn take() { panic!("no stock") }

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    for _ in 0..3 {
        let _ = catch_unwind(|| check(7));
    }
    let _ = catch_unwind(|| resume_unwind(catch_unwind(take).unwrap_err()));
    let _ = catch_unwind(|| panic_any("any str"));
    let _ = catch_unwind(|| panic_any((1u64, 2u64)));
}
