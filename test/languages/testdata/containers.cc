#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <optional>
#include <queue>
#include <set>
#include <stack>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <variant>
#include <vector>
#if __cplusplus > 201703
#include <span>
#endif

#ifdef __clang__
#define FN __attribute__((noinline))
#else
#define FN __attribute__((noipa))
#endif
#define KEEP(x) __asm__ volatile("" : : "g"(x) : "memory")

struct Point {
	int x, y;
	bool operator<(const Point &o) const { return x < o.x; }
};
struct alignas(64) Aligned { int n; };
struct Empty {};

struct Trees {
	Trees() {
		for (int i = 0; i < 3000; i++) many[i * 7 % 3000] = i * 7 % 3000 + 1;
	}
	std::map<std::string, int> stock{{"plum", 8}, {"a name that lies on the heap", 3}};
	std::multimap<int, char> twice{{1, 'a'}, {1, 'b'}};
	std::set<int> seen{9, 2, 5, 7, 1}, none;
	std::multiset<short, std::greater<short>> down{1, 3, 3};
	std::map<Point, Aligned> compound{{{1, 2}, {3}}};
	std::map<int, std::set<int>> nested{{1, {2, 3}}, {4, {}}};
	std::map<int, int> many;
};

//> trees if !tracefs
//  t.stock => {["a name that lies on the heap"]=3, plum=8}
//  t.stock["plum"] => 8
//  t.stock["plu"] => <absent>
//  t.stock[key] => 8
//  t.twice => {{key=1, value=97}, {key=1, value=98}}
//  t.seen => {1, 2, 5, 7, 9}
//  t.seen[3] => 7
//  t.none => {}
//  t.down => {3, 3, 1}
//  t.compound => {{key={x=1, y=2}, value={n=3}}}
//  t.nested => {[1]={2, 3}, [4]={}}
//  t.nested[1][1] => 3
//  $len(t.many) => 3000
//  t.many[2999] => 3000
//  t.many[3000] => <absent>
//  t.many[:2] => {[0]=1, [1]=2}
//  null->seen => <null>
FN void trees(Trees &t, const std::string &key, Trees *null) { KEEP(&t); KEEP(&key); KEEP(null); }

struct Hashes {
	std::unordered_map<int, std::string> names{{20, "twenty"}};
	std::unordered_map<std::string, long double> wide{{"a", 1.5}, {"b", 2.5}};
	std::unordered_multimap<long, long> twice{{1, 2}, {1, 2}};
	std::unordered_set<std::string> words{"one"}, none;
	std::unordered_multiset<char> same{4, 4, 4};
};

//> hashes if !tracefs
//  h.names => {[20]="twenty"}
//  h.names[2] => <absent>
//  h.wide["a"] => 1.5
//  h.wide["b"] => 2.5
//  $len(h.wide) => 2
//  h.twice => {{key=1, value=2}, {key=1, value=2}}
//  h.words => {"one"}
//  h.none => {}
//  h.same => {4, 4, 4}
//> hashes if tracefs
//  h.names => <unsupported>
//  $len(h.wide) => 2
FN void hashes(Hashes &h) { KEEP(&h); }

struct Lists {
	Lists() {
		for (int i = 0; i < 1500; i++) both.push_back(i), both.push_front(-i - 1);
		for (int i = 1; i <= 3; i++) stack.push(i), queue.push(i);
		heap.push(1), heap.push(5);
		texts.push_front("zero");
		bits[1] = bits[69] = true;
	}
	std::list<Point> points{{1, 2}, {3, 4}};
	std::list<Aligned> aligned{{5}, {6}};
	std::list<int> none;
	std::forward_list<std::string> forward{"a", "b", "c"};
	std::deque<int> both, empty;
	std::deque<std::string> texts{"one"};
	std::stack<int> stack;
	std::queue<int, std::list<int>> queue;
	std::priority_queue<int> heap;
	std::vector<bool> few{true, false, true}, bits = std::vector<bool>(70);
};

//> lists if !tracefs
//  l.points => {{x=1, y=2}, {x=3, y=4}}
//  l.points[:2].y => {2, 4}
//  l.aligned => {{n=5}, {n=6}}
//  l.none => {}
//  l.forward => {"a", "b", "c"}
//  $len(l.forward) => 3
//  l.both[:2] => {-1500, -1499}
//  l.both[2999] => 1499
//  $len(l.both) => 3000
//  l.empty => {}
//  l.texts => {"zero", "one"}
//> lists if !tracefs
//  l.stack => {1, 2, 3}
//  $len(l.stack) => 3
//  l.queue => {1, 2, 3}
//  l.queue[0] => 1
//  l.heap => {5, 1}
//  l.few => {true, false, true}
//  l.bits[68] => false
//  l.bits[69] => true
//  $len(l.bits) => 70
FN void lists(Lists &l) { KEEP(&l); }

struct Thrower { Thrower() { throw 1; } ~Thrower() { KEEP(this); } Thrower(const Thrower &) {} };

struct Sums {
	Sums() {
		gone.reset(), no_list.reset();
		try { valueless.emplace<1>(); } catch (int) {}
	}
	std::optional<Point> some = Point{1, 2}, gone = Point{3, 4};
	std::optional<std::vector<int>> list = std::vector<int>{5, 6}, no_list = std::vector<int>{7};
	std::variant<int, std::string, Point> text = "hello", point = Point{8, 9};
	std::variant<int, Thrower> valueless;
	std::tuple<int, Empty, std::string, char> four{1, {}, "two", 'c'};
	std::vector<std::optional<int>> maybe{1, std::nullopt, 3};
	std::vector<std::tuple<int, const char *>> rows{{1, "a"}, {2, "b"}};
	std::atomic<int> level{1};
	std::atomic<bool> flag{true};
	std::atomic<double> ratio{0.5};
	std::atomic<Point> whole{Point{6, 7}};
	std::atomic<Point *> pointer{&*some};
};

//> sums
//  s.some => {x=1, y=2}
//  s.some->y => 2
//  *s.some => {x=1, y=2}
//  s.gone => <absent>
//  s.gone->y => <absent> if !tracefs
//  s.list => {5, 6}
//  s.list[s.level] => 6
//  $len(s.list) => 2
//  $len(s.no_list) => <absent> if !tracefs
//  s.text => "hello"
//  s.point => {x=8, y=9}
//  s.point.2.y => 9
//  s.point.0 => <absent> if !tracefs
//  s.valueless => <absent>
//> sums
//  s.four => {1, {}, "two", 99}
//  s.four.2 => "two"
//  $len(s.four) => 4
//  s.maybe => {1, <absent>, 3}
//  s.level => 1
//  s.flag => true
//  s.ratio => 0.5
//  s.whole.y => 7
//  s.pointer->x => 1
//  s.rows => {{1, "a"}, {2, "b"}}
FN void sums(Sums &s) { KEEP(&s); }

//> by_value
//  some => 4
//  none => <absent>
//> by_value%return
//  $retval => 5
FN std::optional<int> by_value(std::optional<int> some, std::optional<int> none) { KEEP(&some); KEEP(&none); return *some + 1; }

#if __cplusplus > 201703
//> spans if cxx20
//  any => {2, 3}
//  any[1] => 3
//  fixed => {1, 2, 3}
FN void spans(std::span<const int> &any, std::span<int, 3> &fixed) { KEEP(&any); KEEP(&fixed); }
#else
FN void spans() { KEEP(0); }
#endif

struct Wide {
	std::wstring brief = L"Zoë", lengthy = L"too long to lie in the object";
	std::u16string city = u"Köln";
	std::u32string_view view = U"Ærø";
	std::map<std::wstring, int> ages{{L"ann", 7}};
	decltype(+u8"") narrow = u8"é"; // of char8_t since C++20
	std::array<int, 0> none;
};

//> wide if !tracefs
//  w.brief => "Zoë"
//  w.lengthy => "too long to lie in the object"
//  w.city => "Köln"
//  w.view => "Ærø"
//  w.ages => {ann=7}
//  w.narrow => "é"
//  w.none => {}
FN void wide(Wide &w) { KEEP(&w); }

template <class T, unsigned N = 2> struct Box { T x[N]; };

//> casts
//  *(std::vector<unsigned long> *)ids => {7, 8}
//  *(vector<uint64_t>*)ids => {7, 8}
//  (*(std::map<std::string, int> *)stock)["plum"] => 8
//  ((Box<int, 3> *)box)->x => {1, 2, 3}
//  ((const Box< int,2 > *)box)->x => {1, 2}
//  ((Box<int> *)box)->x => {1, 2} if gcc
FN void casts(void *ids, void *stock, void *box) { KEEP(ids); KEEP(stock); KEEP(box); }

Box<int> two;

int main() {
	Trees t;
	trees(t, "plum", nullptr);
	Hashes h;
	hashes(h);
	Lists l;
	lists(l);
	Sums s;
	sums(s);
	Wide w;
	wide(w);
	volatile int four = 4;
	KEEP(*by_value(int(four), four ? std::nullopt : std::optional<int>(1)));
	Box<int, 3> box = {{1, 2, 3}};
#if __cplusplus > 201703
	std::span<const int> any(box.x + 1, 2);
	std::span<int, 3> fixed(box.x);
	spans(any, fixed);
#else
	spans();
#endif
	std::vector<uint64_t> ids = {7, 8};
	casts(&ids, &t.stock, &box);
}
