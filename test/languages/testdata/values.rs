#![allow(dead_code)]
use std::convert::Infallible;
use std::hint::black_box as keep;
use std::num::NonZeroU32;
use std::rc::Rc;
use std::sync::Arc;

#[derive(Clone, Copy)]
pub struct Point { x: i32, y: i32 }
pub struct User { name: String, age: u8, tags: Vec<&'static str> }
pub struct Meters(u32);
#[derive(Clone, Copy)]
pub enum Color { Red, Green = 200 }
pub enum Shape { Empty, Circle(u32), Rect { w: u16, h: u16 }, Label(String) }
pub enum List { Nil, Cons(i32, Box<List>) }

static LIMIT: u64 = 99;
static mut TITLE: &str = "global";

mod geo {
    use super::*;
    pub static ORIGIN: Point = Point { x: -1, y: 1 };
    pub trait Area { fn area(&self) -> i32; }

    impl Point {
        //> values::Point::shift
        //  self => {x=3, y=4}
        //  self.x => 3
        //  by => 10
        //> Point::shift%return
        //  $exit(self.x) => 13
        #[inline(never)]
        pub fn shift(&mut self, by: i32) { self.x += by; keep(self); }
    }

    impl Area for Point {
        //> Point::area%return
        //  *self => {x=13, y=4}
        //  $retval => 52
        //> <values::Point as values::geo::Area>::area
        //  self.y => 4
        #[inline(never)]
        fn area(&self) -> i32 { keep(self).x * self.y }
    }

    impl Area for Meters {
        //> area
        //  self => {x=13, y=4} | {6}
        //> Meters::area
        //  self.0 => 6
        #[inline(never)]
        fn area(&self) -> i32 { keep(self).0 as i32 }
    }

    //> values::geo::scalars
    //  a => -8
    //  b => 18446744073709551615
    //  c => 955
    //  d => true
    //  e => ~1.5
    //  f => -3
    //  color => Green
    //  LIMIT => 99
    //  TITLE => "global"
    //  geo::ORIGIN => {x=-1, y=1}
    //> geo::scalars%return
    //  $retval => -16
    #[inline(never)]
    pub fn scalars(a: i8, b: u64, c: char, d: bool, e: f64, f: i128, color: Color) -> i16 {
        keep((b, c, d, e, f, color));
        a as i16 * 2
    }
}

pub struct Stack<T> { items: Vec<T> }
impl<T> Stack<T> {
    //> Stack::push
    //  item => 7
    //> values::Stack::push%return
    //  $exit(self.items) => {7}
    #[inline(never)]
    fn push(&mut self, item: T) { self.items.push(item) }
}

//> values::same
//  v => 5 | "five"
//> same<u16>%return
//  $retval => 5
#[inline(never)]
fn same<T>(v: T) -> T { keep(v) }

//> strings
//  s => "héllo"
//  owned => "owned"
//  borrowed => "lent"
//  empty => ?""
//  s[:1] => "h"
//> strings%return
//  $retval => "owned!"
#[inline(never)]
fn strings(s: &str, mut owned: String, borrowed: &String, empty: &str) -> String {
    keep((s, borrowed, empty));
    owned.push('!');
    owned
}

//> lists
//  slice => {1, -2, 3}
//  slice[i] => -2
//  slice[:2] => {1, -2}
//  bytes => {104, 105}
//  bytes:string => "hi"
//  points => {{x=1, y=2}}
//  array => {7, 8, 9}
//  array[i] => 8
//> lists
//  names => {"a", "bc"}
//  names[1] => "bc"
//> lists%return {max_items = 2}
//  $retval => {1, -2, ...}
#[inline(never)]
fn lists(slice: &[i32], bytes: &[u8], points: Vec<Point>, names: &Vec<String>, array: &[u64; 3], i: usize) -> Vec<i32> {
    keep((bytes, &points, names, array, i));
    slice.to_vec()
}

//> structs
//  user => {name="ann", age=30, tags={"x", "y"}}
//  user.name => "ann"
//  boxed => {x=5, y=6}
//  boxed.y => 6
//  p => {x=1, y=2}
//  tuple => {1, "two", true}
//  tuple.1 => "two"
//> structs
//  *raw => {x=1, y=2}
//  *counted => {x=7, y=8}
//  shared.x => 9
#[inline(never)]
fn structs(user: &User, boxed: Box<Point>, p: Point, tuple: (u8, &str, bool), raw: *const Point, counted: Rc<Point>, shared: &Arc<Point>) {
    keep((user, boxed, p, &tuple, raw, counted, shared));
}

//> options
//  number => {4, variant=Some} | None
//  text => {"t", variant=Some} | None
//  reference => {{x=1, y=2}, variant=Some} | None
//  nonzero => {9, variant=Some} | None
//  nested => {{false, variant=Some}, variant=Some} | {None, variant=Some}
//  owned => {"o", variant=Some} | None
//  number.Some => 4 | <absent>
//  reference.Some.y => 2 | <absent>
#[inline(never)]
fn options(number: Option<i32>, text: Option<&str>, reference: Option<&Point>, nonzero: Option<NonZeroU32>, nested: Option<Option<bool>>, owned: Option<String>) {
    keep((number, text, reference, nonzero, nested, &owned));
}

#[repr(C)]
pub struct Triple { a: u64, b: u64, c: u64 }

//> foreign
//  t => {a=1, b=2, c=3}
#[inline(never)]
extern "C" fn foreign(t: Triple) -> u64 { keep(&t).a }

//> shapes
//  shape => Empty | {3, variant=Circle} | {variant=Rect, w=4, h=5} | {"l", variant=Label}
#[inline(never)]
fn shapes(shape: &Shape) { keep(shape); }

//> chain
//  list => {1, {2, Nil, variant=Cons}, variant=Cons}
#[inline(never)]
fn chain(list: &List) { keep(list); }

//> r_result%return
//  $retval => {1, variant=Ok} | {"zero", variant=Err}
//  $retval.Err => <absent> | "zero"
#[inline(never)]
fn r_result(n: u32) -> Result<u32, String> { if n > 0 { Ok(n) } else { Err("zero".to_string()) } }
//> r_small%return
//  $retval => {1, variant=Ok} | {Green, variant=Err}
#[inline(never)]
fn r_small(n: u32) -> Result<u32, Color> { if n > 0 { Ok(n) } else { Err(Color::Green) } }
//> r_either%return
//  $retval => {1, variant=Ok} | {-1, variant=Err}
#[inline(never)]
fn r_either(n: u32) -> Result<u32, i32> { if n > 0 { Ok(n) } else { Err(-1) } }
//> r_sixteen%return
//  $retval => {1, variant=Ok} | {Green, variant=Err}
#[inline(never)]
fn r_sixteen(n: u32) -> Result<u64, Color> { if n > 0 { Ok(n as u64) } else { Err(Color::Green) } }
//> r_option%return
//  $retval => {1, variant=Some} | None
#[inline(never)]
fn r_option(n: u32) -> Option<u64> { (n > 0).then_some(n as u64) }
//> r_niche%return
//  $retval => {"b", variant=Some} | None
#[inline(never)]
fn r_niche(n: u32) -> Option<&'static str> { (n > 0).then_some(keep("b")) }
//> r_str%return
//  $retval => "bc"
#[inline(never)]
fn r_str(s: &str) -> &str { &s[1..] }
//> r_tuple%return
//  $retval => {1, -1}
#[inline(never)]
fn r_tuple(n: u32) -> (u8, i64) { (n as u8, -(n as i64)) }
//> r_three%return
//  $retval => {1, 2, 3}
#[inline(never)]
fn r_three(n: u32) -> (u32, u32, u32) { (n, n + 1, n + 2) }
//> r_point%return
//  $retval => {x=1, y=2}
#[inline(never)]
fn r_point(n: i32) -> Point { Point { x: n, y: n + 1 } }
//> r_array%return
//  $retval => {1, 2, 3}
#[inline(never)]
fn r_array(n: u8) -> [u8; 3] { [n, n + 1, n + 2] }
//> r_box%return
//  $retval => {x=1, y=1}
#[inline(never)]
fn r_box(n: i32) -> Box<Point> { Box::new(Point { x: n, y: n }) }
//> r_bool%return
//  $retval => true | false
#[inline(never)]
fn r_bool(n: u32) -> bool { n > 0 }

//> r_unit%return
//  $retval => {{}, variant=Ok} | {{x=0, y=0}, variant=Err}
//  $retval.Ok => {} | <absent>
#[inline(never)]
fn r_unit(n: i32) -> Result<(), Box<Point>> { if n > 0 { Ok(()) } else { Err(r_boxed(n)) } }
fn r_boxed(n: i32) -> Box<Point> { Box::new(Point { x: n, y: n }) }
//> r_char%return
//  $retval => {98, variant=Some} | None
#[inline(never)]
fn r_char(n: u32) -> Option<char> { if n > 0 { char::from_u32(97 + n) } else { None } }
//> r_parsed%return
//  $retval => {12, variant=Ok} | {{kind=InvalidDigit}, variant=Err}
#[inline(never)]
fn r_parsed(s: &str) -> Result<i32, std::num::ParseIntError> { s.parse() }
//> r_order%return
//  $retval => {Greater, variant=Some} | {Less, variant=Some}
#[inline(never)]
fn r_order(n: u32) -> Option<std::cmp::Ordering> { (n as f32).partial_cmp(&0.5) }
//> r_mixed%return
//  $retval => {~0.5, 1}
#[inline(never)]
fn r_mixed(n: u32) -> (f64, u32) { (n as f64 / 2.0, n) }
//> r_wide%return
//  $retval => -1
#[inline(never)]
fn r_wide(n: i64) -> i128 { -(n as i128) }
//> r_maybe_point%return
//  $retval => {{x=1, y=1}, variant=Some} | None
#[inline(never)]
fn r_maybe_point(n: i32) -> Option<Point> { (n > 0).then_some(Point { x: n, y: n }) }
//> r_maybe_pair%return
//  $retval => {{1, 2}, variant=Some} | None
//  $retval.Some => {1, 2} | <absent>
#[inline(never)]
fn r_maybe_pair(n: u8) -> Option<(u8, u8)> { (n > 0).then_some((n, n + 1)) }
//> r_flagged%return
//  $retval => {{true, 1}, variant=Some} | None
#[inline(never)]
fn r_flagged(n: u64) -> Option<(bool, u64)> { (n > 0).then_some((n == 1, n)) }
//> r_duration%return
//  $retval => {secs=1, nanos=5}
#[inline(never)]
fn r_duration(n: u64) -> std::time::Duration { std::time::Duration::new(n, keep(5)) }

//> r_checked%return
//  $retval => {254, variant=Some} | None
#[inline(never)]
fn r_checked(n: u8) -> Option<u8> { n.checked_mul(254).filter(|_| n & 1 == 1) }
//> r_odd%return
//  $retval => {true, 255} | {false, 254}
#[inline(never)]
fn r_odd(n: u8) -> (bool, u8) { (n & 1 == 1, n) }

#[repr(i8)]
pub enum Signed { Low(u8) = -3, High = 4 }

//> corners
//  wide => {5, variant=Some}
//  nothing => None
//  signed => {{1, variant=Low}, High}
//  sure => {6, variant=Ok}
//  doomed => {7, variant=Err}
//  sure.Ok => 6
//  sure.Err => <absent>
#[inline(never)]
fn corners(wide: &Option<u128>, nothing: &Option<u128>, signed: &[Signed], sure: &Result<u8, Infallible>, doomed: &Result<Infallible, u8>) {
    keep((wide, nothing, signed, sure, doomed));
}

//> wrappers
//  path => "/etc"
//  text => "boxed"
//  cell => 3
//  atomic => 4
//  maybes => {None, {"m", variant=Some}}
//  cow => {"cow", variant=Borrowed}
//  **shared => "rc"
#[inline(never)]
fn wrappers(path: &std::path::Path, text: &Box<str>, cell: &std::cell::Cell<u8>, atomic: &std::sync::atomic::AtomicU32, maybes: &[Option<String>; 2], cow: &std::borrow::Cow<str>, shared: &Rc<String>) {
    keep((path, text, cell, atomic, maybes, cow, shared));
}

#[inline(never)]
fn mark() { keep(0); }

#[inline(never)]
fn locals(n: usize) {
    let text = "z".repeat(n);
    let numbers = vec![-1i64; n];
    let maybe = Some(n);
    let n = n + 1;
    keep((&text, &numbers, &maybe, &n));
    //> HERE
    //  text => "zz"
    //  numbers => {-1, -1}
    //  maybe => {2, variant=Some}
    //  n => 3 if !rust1_70
    //  n => ?3 if rust1_70
    mark();
    keep((&text, &numbers, &maybe, &n));
}

fn main() {
    use geo::Area;
    keep((&LIMIT, unsafe { std::ptr::addr_of_mut!(TITLE) }, &geo::ORIGIN));
    let mut p = Point { x: 3, y: 4 };
    keep(&mut p).shift(keep(10));
    keep((keep(&p).area(), keep(&Meters(6)).area()));
    keep(geo::scalars(keep(-8), keep(u64::MAX), keep('λ'), keep(true), keep(1.5), keep(-3), keep(Color::Green)));
    keep(&mut Stack { items: vec![] }).push(keep(7u8));
    keep((same(keep(5u16)), same(keep("five"))));
    keep(strings(keep("héllo"), keep("owned".into()), keep(&"lent".into()), keep("")));
    let p = Point { x: 1, y: 2 };
    keep(lists(keep(&[1, -2, 3]), keep(b"hi"), keep(vec![p]), keep(&vec!["a".into(), "bc".into()]), keep(&[7, 8, 9]), keep(1)));
    let user = User { name: "ann".into(), age: 30, tags: vec!["x", "y"] };
    structs(keep(&user), keep(Box::new(Point { x: 5, y: 6 })), keep(p), keep((1, "two", true)), keep(&p), keep(Rc::new(Point { x: 7, y: 8 })), keep(&Arc::new(Point { x: 9, y: 0 })));
    options(keep(Some(4)), keep(Some("t")), keep(Some(&p)), keep(NonZeroU32::new(9)), keep(Some(Some(false))), keep(Some("o".into())));
    options(keep(None), keep(None), keep(None), keep(None), keep(Some(None)), keep(None));
    for shape in [Shape::Empty, Shape::Circle(3), Shape::Rect { w: 4, h: 5 }, Shape::Label("l".into())] {
        shapes(keep(&shape));
    }
    chain(keep(&List::Cons(1, Box::new(List::Cons(2, Box::new(List::Nil))))));
    for n in [1, 0] {
        let _ = keep((r_result(keep(n)), r_small(keep(n)), r_either(keep(n)), r_sixteen(keep(n)), r_option(keep(n)), r_niche(keep(n)), r_bool(keep(n))));
        let _ = keep((r_unit(keep(n as i32)), r_char(keep(n)), r_parsed(keep(["x", "12"][n as usize])), r_order(keep(n))));
        keep((r_maybe_point(keep(n as i32)), r_maybe_pair(keep(n as u8)), r_flagged(keep(n as u64)), r_checked(keep(n as u8)), r_odd(keep(254 + n as u8))));
    }
    keep((r_str(keep("abc")), r_tuple(keep(1)), r_three(keep(1)), r_point(keep(1)), r_array(keep(1)), r_box(keep(1))));
    keep(keep(foreign as extern "C" fn(Triple) -> u64)(Triple { a: 1, b: 2, c: 3 }));
    keep((r_mixed(keep(1)), r_wide(keep(1)), r_duration(keep(1))));
    wrappers(keep("/etc".as_ref()), keep(&"boxed".into()), keep(&3.into()), keep(&4.into()), keep(&[None, Some("m".into())]), keep(&"cow".into()), keep(&Rc::new("rc".into())));
    corners(keep(&Some(5)), keep(&None), keep(&[Signed::Low(1), Signed::High]), keep(&Ok(6)), keep(&Err(7)));
    locals(keep(2));
}
