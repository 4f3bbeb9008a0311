// The program prints what a trace of it must print: "done", a name, an argument and the number of polls when an async fn
// completes, and "step" and a number for each call of step. The order shows where each call ends. With optimization, most of
// the functions are inlined into the code that awaits them.
use std::future::Future;
use std::hint::black_box;
use std::pin::Pin;
use std::task::{Context, Poll, RawWaker, RawWakerVTable, Waker};

#[inline(never)]
fn step(n: u64) -> u64 {
    println!("step {}", n);
    black_box(n)
}

#[inline(never)]
fn done(name: &str, id: u64, polls: u32) { println!("done {} {} {}", name, id, polls); }

struct Wait(u32);
impl Future for Wait {
    type Output = ();
    #[inline(never)]
    fn poll(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<()> {
        if black_box(self.0) == 0 { return Poll::Ready(()); }
        self.0 -= 1;
        Poll::Pending
    }
}

type Task<'a> = Pin<Box<dyn Future<Output = u64> + 'a>>;

#[inline(never)]
fn poll(f: Pin<&mut dyn Future<Output = u64>>) -> Poll<u64> {
    const TABLE: RawWakerVTable = RawWakerVTable::new(|p| RawWaker::new(p, &TABLE), |_| {}, |_| {}, |_| {});
    let waker = unsafe { Waker::from_raw(RawWaker::new(std::ptr::null(), &TABLE)) };
    black_box(f).poll(&mut Context::from_waker(&waker))
}

fn finish(mut f: Pin<&mut dyn Future<Output = u64>>) {
    while poll(f.as_mut()).is_pending() {}
}

async fn first(id: u64, waits: u32) -> u64 {
    Wait(waits).await;
    step(id)
}

async fn branches(id: u64) -> u64 {
    if step(id) % 2 == 0 {
        return id;
    }
    Wait(1).await;
    let name = format!("{}", step(id + 100));
    Wait(2).await;
    step(name.len() as u64)
}

async fn innermost(id: u64) -> u64 {
    Wait(1).await;
    if id == 99 { std::panic::resume_unwind(Box::new(())) }
    step(id)
}

async fn middle(id: u64) -> u64 {
    let n = innermost(id + 1).await;
    done("innermost", id + 1, 2);
    Wait(1).await;
    step(n + 1)
}

async fn outer(id: u64, waits: u32) -> u64 {
    let mut sum = first(id, waits).await;
    done("first", id, waits + 1);
    for i in id..id + black_box(3) {
        sum += branches(i).await;
        done("branches", i, if i % 2 == 0 { 1 } else { 4 });
        step(1000);
    }
    sum += middle(id).await;
    done("middle", id, 3);
    sum
}

async fn forever(id: u64) -> u64 {
    if step(id) > 0 { std::future::pending::<()>().await }
    id
}

// Two copies of one function poll the same future.
async fn shared(id: u64) -> u64 {
    Wait(1).await;
    id
}

struct Turns<F>(F, bool);
impl<F: Future<Output = u64>> Future for Turns<F> {
    type Output = u64;
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<u64> {
        let this = unsafe { self.get_unchecked_mut() };
        let inner = unsafe { Pin::new_unchecked(&mut this.0) };
        this.1 = !this.1;
        if this.1 { inner.poll(cx) } else { poll(unsafe { std::mem::transmute(inner as Pin<&mut dyn Future<Output = u64>>) }) }
    }
}

// The first poll of the second future is inlined, and has no switch on the state, so that its start is not seen.
async fn unseen(id: u64, flag: u8) -> u64 {
    Wait(1).await;
    id + flag as u64
}

#[inline(never)]
fn reuse_unseen(cx: &mut Context<'_>) {
    let mut place = Box::pin(unseen(black_box(1), 0));
    let _ = poll(place.as_mut());
    place.set(unseen(black_box(2), 0));
    let _ = place.as_mut().poll(cx);
    finish(place.as_mut());
}

// What #[async_trait] makes of a method.
trait Store { fn get(&self, id: u64) -> Task<'_>; }
struct Memory(u64);
impl Store for Memory {
    fn get(&self, id: u64) -> Task<'_> {
        Box::pin(async move {
            Wait(2).await;
            step(self.0 + id)
        })
    }
}

fn opaque(id: u64) -> impl Future<Output = u64> {
    async move {
        Wait(3).await;
        step(id)
    }
}

fn main() {
    // A future is dropped while its inlined part waits, and another takes its place.
    let mut place = Box::pin(outer(black_box(10), 5));
    let _ = (poll(place.as_mut()), poll(place.as_mut()));
    place.set(outer(black_box(20), black_box(1)));
    finish(place.as_mut());
    place.set(outer(black_box(98), 0));
    let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| finish(place.as_mut())));
    place.set(outer(black_box(31), 0));
    finish(place.as_mut());

    let mut place = Box::pin(Turns(shared(black_box(1)), black_box(true)));
    let _ = poll(place.as_mut());
    for (id, turn) in [(2, false), (3, true)] {
        place.set(Turns(shared(black_box(id)), black_box(turn)));
        finish(place.as_mut());
        done("shared", id, 2);
    }

    let mut task = Box::pin(async { forever(black_box(1)).await + 1 });
    let _ = (poll(task.as_mut()), poll(task.as_mut()));

    finish(Box::pin(std::future::poll_fn(|cx| { reuse_unseen(cx); Poll::Ready(0) })).as_mut());

    let store: &'static dyn Store = black_box(&Memory(5));
    let mut task = store.get(7);
    step(0);
    finish(task.as_mut());
    done("get", 7, 3);
    finish(Box::pin(opaque(black_box(8))).as_mut());
    done("opaque", 8, 4);
}
