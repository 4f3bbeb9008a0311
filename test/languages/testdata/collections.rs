#![allow(dead_code)]
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::hint::black_box as keep;
use std::num::NonZeroU128;
use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard, RwLock, RwLockReadGuard};

#[derive(PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(align(64))]
pub struct Wide(u8);

//> hashes
//  one => {fig=3}
//  one["fig"] => 3
//  one["fog"] => <absent>
//  one[key] => 3
//  none => {}
//  set => {-5}
//  $len(big) => 1500
//  big[2998] => 1499
//  big[2999] => <absent>
//> hashes
//  units => {{key={}, value={9}}}
//  marks[4] => {}
//  marks[5] => <absent>
//  nested => {a={1, 2}}
//  nested["a"][1] => 2
#[inline(never)]
fn hashes(one: &HashMap<String, u32>, key: &str, none: &HashMap<u8, u8>, set: &HashSet<i16>, big: &HashMap<u64, u16>, units: &HashMap<(), Wide>, marks: &HashMap<u8, ()>, nested: &HashMap<&str, VecDeque<u8>>) {
    keep((one, key, none, set, big, units, marks, nested));
}

#[derive(PartialEq, Eq, Hash)]
#[repr(i8)]
pub enum Colour { Red = -1, Green = 3, Blue }

//> other_keys
//  colours["Red"] => 1
//  colours["Blue"] => 2
//  colours["Green"] => <absent>
//  ports[80] => 3
//  paths => {["/etc"]=4}
//  paths["/etc"] => 4
#[inline(never)]
fn other_keys(colours: &HashMap<Colour, u8>, ports: &BTreeMap<std::num::NonZeroU16, u8>, paths: &HashMap<std::path::PathBuf, u8>) {
    keep((colours, ports, paths));
}

//> trees
//  names => {a=1, b=2}
//  none => {}
//  set => {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19}
//  set[17] => 17
//  big[2999] => -2999
//  big[3000] => <absent>
//  big[:2] => {[0]=0, [1]=-1}
//  wide => {{key={1}, value={}}, {key={2}, value={}}}
#[inline(never)]
fn trees(names: &BTreeMap<&str, u8>, none: &BTreeMap<u8, u8>, set: &BTreeSet<u8>, big: &BTreeMap<u16, i64>, wide: &BTreeMap<Wide, ()>) {
    keep((names, none, set, big, wide));
}

//> queues
//  ring => {1, 2, 3}
//  ring[2] => 3
//  ring[3] => <absent>
//  units => {{}, {}}
//  list => {"a", "b"}
//  heap[0] => 9
#[inline(never)]
fn queues(ring: &VecDeque<u32>, units: &VecDeque<()>, list: &LinkedList<&str>, heap: &BinaryHeap<u8>) {
    keep((ring, units, list, heap));
}

//> counted
//  names => {a={b=1}}
//  names["a"]["b"] => 1
//  wide => {{3}, {4}}
//  pair[1] => 6
#[inline(never)]
fn counted(names: &HashMap<Arc<str>, HashMap<Rc<str>, u8>>, wide: &Rc<[Wide]>, pair: &Arc<[u8; 2]>) { keep((names, wide, pair)); }

pub struct State { data: u8, counts: BTreeMap<u8, u8> }

//> locks
//  shared.counts[1] => 2
//  shared.data => 7
//  read[1] => 2
//  $len(cell) => 2
//  cell[1] => 6
//  **reading => {[1]=2}
//> locks
//  held[1] => <unreadable>
//  $len(held) => 1
//  held.data[1] => 2
//  guard[1] => 2
//  written[1] => <unreadable>
#[inline(never)]
fn locks(shared: &Arc<Mutex<State>>, read: &RwLock<BTreeMap<u8, u8>>, reading: &RwLockReadGuard<BTreeMap<u8, u8>>, cell: &Rc<RefCell<Vec<u8>>>, held: &Mutex<BTreeMap<u8, u8>>, guard: &MutexGuard<BTreeMap<u8, u8>>, written: &RwLock<BTreeMap<u8, u8>>) {
    keep((shared, read, reading, cell, held, guard, written));
}

pub struct User { id: u32 }
pub enum Message { Quit, Ping, Text(String), Move { x: u8 }, Pair(u8, u8) }

//> variants
//  user.Some.id => 7 | <absent>
//  user.None => <absent> | None
//  result.Ok => {} | <absent>
//  result.Err => <absent> | -1
//  pair.Some => {1, 2} | <absent>
//  nested.Some.Some => false | <absent>
//  wide.Some:x64 => 0x0 | <absent>
//> variants
//  message.Text => "hi" | <absent>
//  message.Move.x => <absent> | 4
//  message.Pair => <absent> | <absent>
//  all[:3].Some => {1, <absent>} | {1, <absent>}
#[inline(never)]
fn variants(user: Option<&User>, result: &Result<(), i32>, pair: Option<(u8, u8)>, nested: &Option<Option<bool>>, wide: &Option<NonZeroU128>, message: &Message, all: &[Option<u8>]) {
    keep((user, result, pair, nested, wide, message, all));
}

pub enum List { Nil, Cons(u8, Box<List>) }
pub struct Node { n: u8, next: Option<Box<Node>> }
pub enum Expr { Num(i64), Neg(Box<Expr>), Add(Box<Expr>, Box<Expr>), Mul(Box<Expr>, Box<Expr>) }
pub enum Json { Null, Text(String), Array(Vec<Json>), Object(BTreeMap<String, Json>) }
pub struct Ring { n: u8, next: &'static Ring }
static RING: Ring = Ring { n: 1, next: &RING };

//> recursive
//  list => {1, {2, {3, {4, {5, {6, {7, Nil, variant=Cons}, variant=Cons}, variant=Cons}, variant=Cons}, variant=Cons}, variant=Cons}, variant=Cons}
//  list.Cons.1.Cons.1.Cons.0 => 3
//  node => {n=1, next={{n=2, next=None}, variant=Some}}
//  expr => {{{{{1, variant=Num}, variant=Neg}, {2, variant=Num}, variant=Add}, variant=Neg}, {3, variant=Num}, variant=Mul}
//> recursive
//  json => {{Null, {{k={{{"t", variant=Text}}, variant=Array}}, variant=Object}, Null}, variant=Array}
//> recursive {max_items = 2}
//  expr => {{<truncated>, variant=Neg}, <truncated>, variant=Mul}
//  ring => {n=1, next={n=1, next={n=1, next={n=1, next={n=1, next={n=1, next=<truncated>}}}}}}
#[inline(never)]
fn recursive(list: &List, node: &Node, expr: &Expr, json: &Json, ring: &Ring) { keep((list, node, expr, json, ring)); }

fn main() {
    other_keys(keep(&[(Colour::Red, 1), (Colour::Blue, 2)].into()), keep(&[(80.try_into().unwrap(), 3)].into()), keep(&[("/etc".into(), 4)].into()));
    let mut big: HashMap<u64, u16> = (0..3000).map(|i| (i, i as u16 / 2)).collect();
    big.retain(|k, _| k % 2 == 0);
    hashes(keep(&[("fig".into(), 3)].into()), keep("fig"), keep(&HashMap::new()), keep(&[-5].into()), keep(&big), keep(&[((), Wide(9))].into()), keep(&[(4, ())].into()), keep(&[("a", [1, 2].into())].into()));
    trees(keep(&[("b", 2), ("a", 1)].into()), keep(&BTreeMap::new()), keep(&(0..20).collect()), keep(&(0..3000).map(|i| (i, -(i as i64))).collect()), keep(&[(Wide(2), ()), (Wide(1), ())].into()));
    let mut ring = VecDeque::with_capacity(4);
    ring.extend([2, 3]);
    ring.push_front(1);
    queues(keep(&ring), keep(&[(), ()].into()), keep(&["a", "b"].into()), keep(&[1, 9, 5].into()));

    counted(keep(&[("a".into(), [("b".into(), 1)].into())].into()), keep(&vec![Wide(3), Wide(4)].into()), keep(&Arc::new([5, 6])));

    let counts = || BTreeMap::from([(1, 2)]);
    let (read, held, written) = (RwLock::new(counts()), Mutex::new(counts()), RwLock::new(counts()));
    let _writing = written.write();
    locks(keep(&Arc::new(Mutex::new(State { data: 7, counts: counts() }))), keep(&read), keep(&read.read().unwrap()), keep(&Rc::new(vec![5, 6].into())), keep(&held), keep(&held.lock().unwrap()), keep(&written));

    let all = [Some(1), None];
    variants(keep(Some(&User { id: 7 })), keep(&Ok(())), keep(Some((1, 2))), keep(&Some(Some(false))), keep(&NonZeroU128::new(1 << 64)), keep(&Message::Text("hi".into())), keep(&all));
    variants(keep(None), keep(&Err(-1)), keep(None), keep(&Some(None)), keep(&None), keep(&Message::Move { x: 4 }), keep(&all));

    use Expr::*;
    let b = Box::new;
    let list = (1..8).rev().fold(List::Nil, |rest, n| List::Cons(n, Box::new(rest)));
    let node = Node { n: 1, next: Some(Box::new(Node { n: 2, next: None })) };
    let expr = Mul(b(Neg(b(Add(b(Neg(b(Num(1)))), b(Num(2)))))), b(Num(3)));
    let object = Json::Object([("k".into(), Json::Array(vec![Json::Text("t".into())]))].into());
    recursive(keep(&list), keep(&node), keep(&expr), keep(&Json::Array(vec![Json::Null, object, Json::Null])), keep(&RING));
}
