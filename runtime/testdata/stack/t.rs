use std::hint::black_box;

#[inline(never)]
fn leaf(n: usize) -> usize {
    black_box(n)
}

struct Cart(usize);

impl Cart {
    #[inline(always)]
    fn add(&self) -> usize {
        leaf(self.0) + 1
    }

    #[inline(never)]
    fn fill(&self) -> usize {
        black_box(self.add())
    }
}

fn main() {
    black_box(Cart(std::env::args().count()).fill());
}
