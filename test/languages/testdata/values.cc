#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#ifdef __clang__
#define FN __attribute__((noinline))
#else
#define FN __attribute__((noipa))
#endif
#define KEEP(x) __asm__ volatile("" : : "g"(x) : "memory")

FN void sink(const void *p) { KEEP(p); }

struct Point { int x, y; };
enum class Mode : unsigned char { Off, On = 200 };

namespace geo {
int count = 3;
namespace { volatile int secret = 4; }

struct Base { int id = 1; int shadowed = 2; };
struct Named { const char *label = "shape"; };

class Shape : public Base, public Named {
public:
	//> geo::Shape::Shape
	//  sides => 4 | 5
	FN Shape(int sides) : sides_(sides) { KEEP(this); }
	//> geo::Shape::~Shape
	//  this->sides_ => 5 | 4
	FN virtual ~Shape() { KEEP(this); }
	//> geo::Shape::area
	//  *this => {id=1, label="shape", shadowed=9, sides_=4}
	//  this->id => 1
	//  sides_ => 4
	//  label => "shape"
	//  ((geo::Named *)this)->label => "shape"
	//  ((geo::Shape *)(geo::Named *)this)->sides_ => 4
	//  scale => 10
	//  count => 3
	//  geo::secret => 4
	//  geo::Shape::made => 6
	//  made => 6
	//> Shape::area%return
	//  $retval => 44
	FN int area(int scale) const { KEEP(this); return sides_ * scale + secret; }
	//> geo::Shape::operator+=
	//  n => 0
	FN Shape &operator+=(int n) { sides_ += n; return *this; }
	//> geo::Shape::operator()
	//  n => 8
	FN void operator()(int n) { KEEP(n); }
	static int made;
	int shadowed = 9;
private:
	int sides_;
};
int Shape::made = 6;
}

struct Top { int top = 1; ~Top() { KEEP(this); } };
struct Left : virtual Top {
	//> Left::Left
	//  n => 2 | 7
	FN Left(int n) : left(n) { KEEP(this); }
	//> Left::~Left
	//  left => 7 | 2
	FN ~Left() { KEEP(this); }
	int left;
};
struct Bottom : Left { FN Bottom() : Left(2) {} int bottom = 3; };

//> diamond
//  b => {top=1, left=2, bottom=3}
//  b.top => 1
//  l.top => 1
FN void diamond(Bottom &b, Left *l) { KEEP(&b); KEEP(l); }

//> over
//  $arg1 => 1 | "two" | {x=3, y=4}
//> over(int)
//  n => 1
FN void over(int n) { KEEP(n); }
//> over(const char *)
//  s => "two"
FN void over(const char *s) { KEEP(s); }
//> over(const Point &)
//  p.y => 4
FN void over(const Point &p) { KEEP(&p); }

//> twice
//  v => 21 | -4
//> twice<long>%return
//  $retval => -8
//> twice<unsigned int>
//  v => 21
template <class T> FN T twice(T v) { return v + v; }

template <class T> struct Box {
	//> Box::get
	//  *this => {held=5} | {held="boxed"}
	//> Box<int>::get%return
	//  $retval => 5
	FN T get() { KEEP(this); return held; }
	T held;
};

//> references
//  n => 7
//  p => {x=1, y=2}
//  p.y => 2
//  moved => {x=3, y=4}
//  &n => PTR
//  mode => On
//> references%return
//  n => 7
//  $exit(n) => 8
//  $retval => 8
FN int &references(int &n, const Point &p, Point &&moved, Mode mode) { KEEP(&p); KEEP(&moved); KEEP(mode); return ++n; }

struct Owner {
	Owner(int n) : n(n) {}
	Owner(const Owner &o) : n(o.n) { sink(this); }
	~Owner() { sink(this); }
	int n;
};
struct Plain { Plain(int n) : n(n) {} ~Plain() = default; int n; };
struct Holder { Owner owner; };

//> invisible
//  o => {n=11}
//  after => 12
//> invisible%return
//  $retval => {n=23}
//  $exit(o.n) => 11
FN Owner invisible(Owner o, int after) { return Owner(o.n + after); }
//> seventh
//  o => {n=7}
//  s => "eighth"
//> seventh(long, long, long, long, long, long, Owner, std::string)
//  f => 6
FN void seventh(long a, long b, long c, long d, long e, long f, Owner o, std::string s) { KEEP(a + b + c + d + e + f); KEEP(o.n); KEEP(s.size()); }
//> r_plain%return
//  $retval => {n=13}
FN Plain r_plain(int n) { KEEP(n); return Plain(n); }
//> r_holder%return
//  $retval => {owner={n=14}}
FN Holder r_holder(int n) { return Holder{n}; }
//> r_pair%return
//  $retval => {first=15, second=true}
FN std::pair<int, bool> r_pair(int n) { return {n, true}; }

std::string title = "global";
std::vector<int> primes = {2, 3, 5};

//> strings
//  small => "short"
//  large => "a string too long to lie in the object"
//  copy => "nul\x00inside"
//  view => "vie"
//  *empty => ""
//  small[1] => 104
//  large[:8] => "a string"
//  title => "global"
//> strings%return
//  $retval => "short!"
//> strings {max_string = 5}
//  small => "short"
//  large => "a str"...
FN std::string strings(const std::string &small, std::string &large, std::string copy, std::string_view view, std::string *empty) {
	KEEP(&large); KEEP(&copy); KEEP(view.data()); KEEP(view.size()); KEEP(empty);
	return small + "!";
}
//> r_view%return
//  $retval => "global"
FN std::string_view r_view() { return title; }

struct User { std::string name; std::vector<int> ids; };

//> vectors
//  ints => {2, 3, 5}
//  ints[i] => 5
//  ints[i + 1] => <unreadable>
//  ints[:2] => {2, 3}
//  points => {{x=1, y=2}, {x=3, y=4}}
//  points[1].x => 3
//  none => {}
//  primes => {2, 3, 5}
//> vectors
//  texts => {"one", "a second that is on the heap"}
//  texts[1] => "a second that is on the heap"
//  users => {{name="ann", ids={1}}, {name="bob", ids={}}}
//  users[0].ids[0] => 1
//> vectors%return {max_items = 2}
//  $retval => {2, 3, ...}
FN std::vector<int> vectors(const std::vector<int> &ints, std::vector<std::string> &texts, std::vector<Point> points, std::vector<User> &users, std::vector<int> &none, int i) {
	KEEP(&texts); KEEP(&points); KEEP(&users); KEEP(&none); KEEP(i);
	return ints;
}

//> smart
//  unique => PTR
//  *unique => {x=1, y=2}
//  unique->y => 2
//  *shared => {name="cy", ids={4, 5}}
//  shared->name => "cy"
//  none => 0x0
//  none->x => <null>
//  fixed => {7, 8}
//  fixed[1] => 8
//> smart%return
//  *$retval => {x=1, y=2}
//  $retval->x => 1
FN std::unique_ptr<Point> smart(std::unique_ptr<Point> unique, std::shared_ptr<User> shared, const std::unique_ptr<Point> &none, std::array<int, 2> &fixed) {
	KEEP(&shared); KEEP(&none); KEEP(&fixed);
	return unique;
}

struct Empty {};
struct MoveOnly { MoveOnly(int n) : n(n) {} MoveOnly(MoveOnly &&) = default; int n; };
struct Pinned { Pinned(int n) : n(n) {} Pinned(const Pinned &) = delete; int n; };
struct Copied { Copied(int n) : n(n) {} Copied(const Copied &, int extra) : n(extra) {} int n; };

//> r_move_only%return
//  $retval => {n=1}
//  p => {x=1, y=2}
FN MoveOnly r_move_only(Empty, Point p) { KEEP(p.y); return MoveOnly(p.x); }
//> r_pinned%return
//  $retval => {n=2}
FN Pinned r_pinned(int n) { return Pinned(n); }
//> r_copied%return
//  $retval => {n=3}
FN Copied r_copied(int n) { KEEP(n); return Copied(n); }

//> pack
//  $arg1 => 1
//  $arg2 => "two"
template <class... T> FN void pack(T... all) { (sink((const void *)(long)all), ...); }

FN void locals(int n) {
	std::string text(n, 'z');
	std::vector<long> longs(n, -1);
	auto owned = std::make_unique<Point>(Point{n, 0});
	std::string &alias = text;
	sink(&text); sink(&longs); sink(&owned);
	//> HERE
	//  text => "zz"
	//  longs => {-1, -1} if !libcxx
	//  longs => ?{-1, -1} if libcxx
	//  owned->x => 2
	//  alias => ?"zz"
	sink(0);
	sink(&alias);
}

int main() {
	geo::Shape square(4);
	geo::Shape *volatile other = new geo::Shape(5);
	delete other;
	KEEP(square.area(10));
	square += 0;
	square(8);
	Bottom bottom;
	Left left(7);
	diamond(bottom, &left);
	over(1); over("two"); over(Point{3, 4});
	KEEP(twice(21u)); KEEP(twice(-4L));
	KEEP(Box<int>{5}.get()); KEEP(Box<const char *>{"boxed"}.get());
	int n = 7;
	KEEP(&references(n, {1, 2}, {3, 4}, Mode::On));
	KEEP(invisible(11, 12).n); KEEP(r_plain(13).n); KEEP(r_holder(14).owner.n); KEEP(r_pair(15).first);
	seventh(1, 2, 3, 4, 5, 6, 7, "eighth");
	std::string large = "a string too long to lie in the object", empty;
	KEEP(strings("short", large, std::string("nul\0inside", 10), std::string_view("view", 3), &empty).size());
	KEEP(r_view().size());
	std::vector<std::string> texts = {"one", "a second that is on the heap"};
	std::vector<User> users = {{"ann", {1}}, {"bob", {}}};
	std::vector<int> none;
	KEEP(vectors(primes, texts, {{1, 2}, {3, 4}}, users, none, 2).size());
	std::array<int, 2> fixed = {7, 8};
	KEEP(smart(std::make_unique<Point>(Point{1, 2}), std::make_shared<User>(User{"cy", {4, 5}}), nullptr, fixed).get());
	KEEP(r_move_only({}, {1, 2}).n); KEEP(r_pinned(2).n); KEEP(r_copied(3).n);
	pack(1, "two");
	locals(2);
}
