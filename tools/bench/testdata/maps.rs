// tst.c, with maps of 16 integers for a probe to read.
use std::collections::{BTreeMap, HashMap};
use std::hint::black_box;

struct Maps {
    table: HashMap<i32, i32>,
    tree: BTreeMap<i32, i32>,
}

#[inline(never)]
fn g(x: i32, maps: &Maps) -> i32 { black_box((x, maps)).0 + 1 }

// It keeps x across a call, so it starts by saving a register.
#[inline(never)]
fn f(x: i32, maps: &Maps) -> i32 { g(x, maps) + x }

fn main() {
    let entries = || (1..=16).map(|i| (i, 3 * i));
    let maps = Maps { table: entries().collect(), tree: entries().collect() };
    let calls: i32 = std::env::args().nth(1).unwrap().parse().unwrap();
    let start = std::time::Instant::now();
    for x in 1..=calls {
        black_box(f(x, &maps));
    }
    println!("loop took {} ns", start.elapsed().as_nanos());
}
