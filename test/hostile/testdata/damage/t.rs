#![no_std]
pub enum Kind { Leaf, Pair(u8, i64) }
pub struct Node<'a> { key: i32, name: &'a str, kind: Kind, next: Option<&'a Node<'a>> }
#[inline(always)]
fn note(n: &Node) -> i32 { n.key ^ n.name.len() as i32 ^ matches!(n.kind, Kind::Leaf) as i32 }
#[no_mangle]
pub fn walk(mut n: Option<&Node>, rest: &[u16], depth: i32) -> i32 {
    let mut sum = rest.len() as i32;
    while let Some(node) = n {
        sum += note(node) * depth;
        n = node.next;
    }
    sum
}
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }
