// The program prints what a trace of it must print: "done" and the values of each call of an async fn that completes,
// and "line" and a number for each pass through a line that calls pass.
use std::future::Future;
use std::hint::black_box;
use std::pin::Pin;
use std::task::{Context, Poll, RawWaker, RawWakerVTable, Waker};

#[inline(never)]
fn pass(line: u32) -> u32 {
    println!("line {}", line);
    black_box(2)
}

struct Wait(u32);
impl Future for Wait {
    type Output = u32;
    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<u32> {
        if black_box(self.0) == 0 { return Poll::Ready(black_box(1)); }
        self.0 -= 1;
        Poll::Pending
    }
}

type Task<T> = Pin<Box<dyn Future<Output = T> + Send>>;

#[inline(never)]
fn task<T>(f: impl Future<Output = T> + Send + 'static) -> Task<T> { black_box(Box::pin(f)) }

#[inline(never)]
fn poll<T>(f: Pin<&mut (dyn Future<Output = T> + Send)>) -> Poll<T> {
    const TABLE: RawWakerVTable = RawWakerVTable::new(|p| RawWaker::new(p, &TABLE), |_| {}, |_| {}, |_| {});
    let waker = unsafe { Waker::from_raw(RawWaker::new(std::ptr::null(), &TABLE)) };
    black_box(f).poll(&mut Context::from_waker(&waker))
}

fn finish<T>(mut f: Task<T>) -> T {
    loop {
        if let Poll::Ready(output) = poll(f.as_mut()) { return output; }
    }
}

async fn number(id: u64, waits: u32) -> u64 { Wait(waits).await as u64 + id }
async fn at_once(id: u8) -> bool { id > 3 }
async fn nothing(_: u8, (a, b): (u32, u32), mut id: u64) { id += 1; Wait(a + b).await; black_box(id); }
async fn text(id: String) -> String { Wait(1).await; id + "!" }
async fn ratio(id: i32) -> f64 { Wait(1).await; id as f64 / 4.0 }
async fn generic<T>(id: T) -> T { Wait(1).await; id }
async fn fails(id: u32) -> u32 { Wait(1).await; if id == 0 { std::panic::resume_unwind(Box::new(())) } id }

async fn large(id: u64) -> u64 {
    Wait(1).await;
    black_box(&[id; 20000])[7]
}

async fn recursive(id: u32) -> u32 {
    Wait(1).await;
    if id == 0 { return 100; }
    let inner = again(id - 1).await;
    println!("done recursive {} {} {}", id - 1, inner, id + 1);
    inner + 1
}
fn again(id: u32) -> Task<u32> { task(recursive(id)) }

struct Store(u32);
impl Store {
    async fn get(&self, id: u32) -> u32 { Wait(1).await; self.0 + id }
}

async fn nested(id: u64) -> u64 { Wait(1).await; id * 2 }
async fn around(id: u64) -> u64 { nested(id + 1).await + 1 }

async fn inner_lines(n: u32) -> u32 {
    let a = Wait(pass(line!())).await;
    a + n + pass(line!())
}

// The future that it awaits is large, and has something to drop.
async fn holds(name: String) {
    black_box(Box::new(Ballast(Wait(pass(line!())), black_box([0; 99]), name))).0.await;
    black_box(Ballast(Wait(pass(line!())), black_box([0; 99]), String::from("x"))).await;
}

struct Ballast(Wait, [u64; 99], String);
impl Future for Ballast {
    type Output = u32;
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<u32> {
        black_box((&self.1, &self.2));
        Pin::new(&mut self.0).poll(cx)
    }
}

async fn lines(n: u32) -> u32 {
    let mut sum = pass(line!());
    sum += Wait(pass(line!())).await;
    sum += Wait(pass(line!())).await + Wait(3).await;
    for i in 0..n {
        sum += pass(line!());
        sum += Wait(pass(line!()) * (i % 2)).await;
        if i == 1 {
            sum += inner_lines(pass(line!())).await;
            continue;
        }
        sum += pass(line!());
    }
    sum += Wait(pass(line!()))
        .await;
    sum += async {
        Wait(pass(line!())).await
    }.await;
    while sum < 60 {
        sum += Wait(pass(line!())).await * 9;
    }
    sum + pass(line!())
}

fn main() {
    // Two at once, one of which moves to another thread.
    let (mut slow, quick) = (task(number(40, 3)), task(number(8, 1)));
    let _ = poll(slow.as_mut());
    println!("done number 8 {} 2", finish(quick));
    println!("done number 40 {} 4", std::thread::spawn(|| finish(slow)).join().unwrap());

    // One is dropped unfinished, and the next has its address. A third is never polled.
    let mut place = Box::pin(number(1, 5));
    let _ = (poll(place.as_mut()), poll(place.as_mut()));
    place.set(number(2, 0));
    println!("done number 2 {} 1", finish(place));
    drop(task(number(3, 0)));

    println!("done at_once 7 {} 1", finish(task(at_once(7))));
    finish(task(nothing(9, (1, 1), 5)));
    println!("done nothing 5 nil 3");
    println!("done text hello {} 2", finish(task(text("hello".to_string()))));
    println!("done ratio -3 {} 2", finish(task(ratio(-3))));
    println!("done generic 6 {} 2", finish(task(generic(6u16))));
    println!("done generic six {} 2", finish(task(generic("six"))));
    let _ = std::panic::catch_unwind(|| finish(task(fails(0))));
    println!("done fails 4 {} 2", finish(task(fails(4))));
    println!("done large 11 {} 2", finish(task(large(11))));
    println!("done recursive 2 {} 4", finish(again(2)));
    println!("done get 5 {} 2", finish(task(Store::get(&Store(30), 5))));
    let output = finish(task(around(20)));
    println!("done nested 21 {} 2\ndone around 20 {} 2", output - 1, output);

    let mut cancelled = task(holds(String::new()));
    let _ = (poll(cancelled.as_mut()), poll(cancelled.as_mut()), poll(cancelled.as_mut()));
    drop(cancelled);
    black_box((finish(task(lines(4))), finish(task(lines(0)))));
}
