// A store that serves 100 requests at once on tokio's threads. Timers stand in for its database.
use std::collections::{HashMap, VecDeque};
use std::time::Duration;
use tokio::time::{sleep, timeout};

async fn lookup(table: &str, ms: u64) -> Result<u64, String> {
    sleep(Duration::from_millis(ms)).await;
    if table == "orders" { Ok(ms) } else { Err(format!("no table {table}")) }
}

async fn serve(id: u64) {
    let _ = lookup("orders", 20).await;
    if id % 4 == 0 {
        let _ = lookup("users", 200).await;
    }
    let _ = timeout(Duration::from_millis(5), lookup("archive", 60_000)).await;
}

trait Discount {
    fn apply(&self, price: u32) -> u32;
}

struct Percent {
    off: u32,
}

impl Discount for Percent {
    fn apply(&self, price: u32) -> u32 {
        price - price * self.off / 100
    }
}

fn total(prices: &HashMap<&str, u32>, cart: &VecDeque<&str>, discount: &dyn Discount) -> u32 {
    discount.apply(cart.iter().map(|item| prices[item]).sum())
}

fn main() {
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_time().build().unwrap();
    for task in (0..100).map(|id| runtime.spawn(serve(id))).collect::<Vec<_>>() {
        runtime.block_on(task).unwrap();
    }
    let prices = HashMap::from([("fig", 30), ("plum", 20)]);
    println!("{}", total(&prices, &VecDeque::from(["fig", "fig", "plum"]), &Percent { off: 10 }));
}
