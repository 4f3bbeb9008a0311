use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, LinkedList, VecDeque};
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::Mutex;

struct Dice(u64);

impl Dice {
    fn below(&mut self, n: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % n
    }
}

// Rust shares a container between threads only behind a lock, which the probe does not take.
macro_rules! show {
    ($name:ident, $container:ty, $key:ty) => {
        #[inline(never)]
        fn $name(c: &Mutex<$container>, key: $key) { black_box((c, key, stringify!($name))); }
    };
}

show!(show_map_hash, HashMap<i64, i64>, i64);
show!(show_map_tree, BTreeMap<i32, i64>, i64);
show!(show_map_strings, HashMap<String, i32>, &str);
show!(show_set_hash, HashSet<i32>, i64);
show!(show_set_tree, BTreeSet<i64>, i64);
show!(show_list_ring, VecDeque<i32>, usize);
show!(show_list_linked, LinkedList<i64>, usize);

// Every container has an entry for each of the keys.
#[derive(Default)]
struct All {
    hash: Mutex<HashMap<i64, i64>>,
    tree: Mutex<BTreeMap<i32, i64>>,
    strings: Mutex<HashMap<String, i32>>,
    unordered: Mutex<HashSet<i32>>,
    ordered: Mutex<BTreeSet<i64>>,
    ring: Mutex<VecDeque<i32>>,
    linked: Mutex<LinkedList<i64>>,
}

macro_rules! held { ($m:expr) => { $m.lock().unwrap() }; }

impl All {
    fn insert(&self, keys: &mut Vec<i64>, key: i64, dice: &mut Dice) {
        if held!(self.hash).insert(key, 3 * key).is_some() { return; }
        keys.push(key);
        held!(self.tree).insert(key as i32, 3 * key);
        held!(self.strings).insert(format!("key{key}"), 3 * key as i32);
        held!(self.unordered).insert(key as i32);
        held!(self.ordered).insert(key);
        if dice.below(2) == 0 { held!(self.ring).push_back(key as i32) } else { held!(self.ring).push_front(key as i32) }
        held!(self.linked).push_back(key);
    }

    fn remove(&self, keys: &mut Vec<i64>, dice: &mut Dice) {
        let key = keys.swap_remove(dice.below(keys.len()));
        held!(self.hash).remove(&key);
        held!(self.tree).remove(&(key as i32));
        held!(self.strings).remove(&format!("key{key}"));
        held!(self.unordered).remove(&(key as i32));
        held!(self.ordered).remove(&key);
        if dice.below(2) == 0 { held!(self.ring).pop_back() } else { held!(self.ring).pop_front() };
        held!(self.linked).pop_front();
    }

    fn show(&self, key: i64, i: usize) {
        show_map_hash(&self.hash, black_box(key));
        show_map_tree(&self.tree, black_box(key));
        show_set_hash(&self.unordered, 0);
        show_set_tree(&self.ordered, 0);
        show_list_ring(&self.ring, black_box(i));
        show_list_linked(&self.linked, black_box(i));
    }
}

fn print<T: ToString>(name: &str, found: String, entries: impl Iterator<Item = T>) {
    let entries: Vec<String> = entries.map(|entry| entry.to_string()).collect();
    println!("{name}\t{}\t{found}\t{}", entries.len(), entries.join(" "));
}

fn or_absent<T: ToString>(found: Option<T>) -> String { found.map_or("absent".into(), |value| value.to_string()) }

fn pair<K: std::fmt::Display, V: std::fmt::Display>((key, value): (K, V)) -> String { format!("{key}={value}") }

fn main() {
    let args: Vec<String> = std::env::args().collect();
    let (all, mut keys, mut dice) = (All::default(), Vec::new(), Dice(args[2].parse().unwrap()));
    if args[1] == "race" {
        (0..30).for_each(|i| all.insert(&mut keys, 1 + 1000 * i, &mut dice));
        let (done, changes) = (AtomicBool::new(false), AtomicUsize::new(0));
        return std::thread::scope(|scope| {
            scope.spawn(|| while !done.load(Relaxed) {
                let key = 1 + 1000 * dice.below(100) as i64;
                if keys.len() > dice.below(60) { all.remove(&mut keys, &mut dice) } else { all.insert(&mut keys, key, &mut dice) }
                changes.fetch_add(1, Relaxed);
                let longest = 1 << dice.below(16);
                (0..dice.below(longest)).for_each(|i| { black_box(i); });
            });
            (0..args[3].parse().unwrap()).for_each(|_: u32| all.show(7001, 0));
            while changes.load(Relaxed) < 200 { all.show(7001, 0) }
            done.store(true, Relaxed);
        });
    }
    for size in [0, 1, 3, 11, 12, 16, 129, 0, 3, dice.below(150), 1000 + dice.below(3000), 5000, 40] {
        while keys.len() != size {
            let key = dice.below(2000000) as i64 - 1000000;
            if !keys.is_empty() && (keys.len() > size) == (dice.below(4) > 0) { all.remove(&mut keys, &mut dice) } else { all.insert(&mut keys, key, &mut dice) }
        }
        let (key, i) = if size > 0 && dice.below(3) > 0 { (keys[dice.below(size)], dice.below(size)) } else { (1 << 21, size) };
        all.show(key, i);
        show_map_strings(&all.strings, black_box(&format!("key{key}")));
        let (hash, tree, strings, ring, linked) = (held!(all.hash), held!(all.tree), held!(all.strings), held!(all.ring), held!(all.linked));
        print("map_hash", or_absent(hash.get(&key)), hash.iter().map(pair));
        print("map_tree", or_absent(tree.get(&(key as i32))), tree.iter().map(pair));
        print("set_hash", "-".into(), held!(all.unordered).iter());
        print("set_tree", "-".into(), held!(all.ordered).iter());
        print("list_ring", or_absent(ring.get(i)), ring.iter());
        print("list_linked", or_absent(linked.iter().nth(i)), linked.iter());
        print("map_strings", or_absent(strings.get(&format!("key{key}"))), strings.iter().map(pair));
    }
}
