#include <complex.h>
#include <errno.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/un.h>
#include <uchar.h>
#include <unistd.h>
#include <wchar.h>

#ifdef __clang__
#define FN __attribute__((noinline))
#else
#define FN __attribute__((noipa))
#endif
#define KEEP(x) __asm__ volatile("" : : "g"(x) : "memory")
#define BAD ((void *)0x10000)

FN void sink(const void *p) { KEEP(p); }

enum color { RED, GREEN = 5, COLD = -2 };
struct point { int x, y; };
struct pair { long a, b; };
struct mixed { int n; float f; double d; };
struct triple { long a, b, c; };
struct rgb { unsigned char r, g, b; };
struct flags { unsigned a : 3; int b : 5; bool on : 1; enum color c : 4; unsigned long long wide : 40; };
union word { uint32_t all; uint16_t half[2]; };
struct req {
	struct { short len; char tag[6]; } hdr;
	union { int id; unsigned raw; };
	struct { enum color color; bool ok; };
	const char *name;
	struct req *next;
};
struct tail { int n; short v[]; };
struct __attribute__((packed)) packed { char c; int n; };

struct req last = {{2, "sixsix"}, {-1}, {COLD, false}, 0, 0};
struct req first = {{7, "get"}, {9}, {GREEN, true}, "first", &last};
int grid[2][3] = {{1, 2, 3}, {4, 5, 6}};
const char *words[] = {"a", 0, BAD, "d\n\033"};
char names[2][4] = {"ab", "cde"};
struct flags flags = {5, -7, true, COLD, 0xfedcba9876};
union word word = {0x00020001};
struct tail tail = {3, {10, -20, 30}};
struct point corners[2] = {{1, 2}, {3, 4}};
double ratio = 0.25;
long double precise = -1.5L;
double complex z = 1.0 + 2.0 * I;
uint64_t most = UINT64_MAX;
static volatile int hidden = 77;
__thread int mine = 1;

//> integers
//  c => 65
//  s => -300
//  u => 4000000000
//  ll => -9007199254740993
//  b => true
//  e => COLD
//  other => 3
//  last_one => 255
//  $arg2 => -300
//  s:u16 => 65236
//  u:x32 => 0xee6b2800
//  u:s32 => -294967296
//  (unsigned char)s => 212
//> integers%return
//  $retval => -5
//  s => -300
//  $exit(last_one) => 255
FN signed char integers(char c, short s, unsigned u, long long ll, bool b, enum color e, enum color other, uint8_t last_one) {
	KEEP(c); KEEP(s); KEEP(u); KEEP(ll); KEEP(b); KEEP(e); KEEP(other); KEEP(last_one);
	return c - 70;
}

//> floats if !opt
//  f => 1.5
//  d => -2.25
//> floats
//  f => ~1.5
//  d => ~-2.25
//  ld => 1024.5
//> floats%return
//  $retval => ~1023.75
FN double floats(float f, double d, long double ld) { return f + d + ld; }

//> globals
//  first => {hdr={len=7, tag="get"}, id=9, raw=9, color=GREEN, ok=true, name="first", next=PTR}
//  grid => {{1, 2, 3}, {4, 5, 6}}
//  grid[1] => {4, 5, 6}
//  grid[i][2] => 6
//  words => {"a", <null>, <unreadable>, "d\n\x1b"}
//  words[i] => <null>
//  names => {"ab", "cde"}
//  flags => {a=5, b=-7, on=true, c=COLD, wide=1094624909430}
//  flags.b => -7
//  flags.wide:x64 => 0xfedcba9876
//  word => {all=131073, half={1, 2}}
//  corners => {{x=1, y=2}, {x=3, y=4}}
//  corners[i].y => 4
//> globals
//  tail.v[:tail.n] => {10, -20, 30}
//  tail.v[i] => -20
//  tail => {n=3, v=<unsupported>}
//  ratio => 0.25
//  ratio:x64 => 0x3fd0000000000000
//  precise => -1.5
//  z => {real=1, imag=2}
//  most => 18446744073709551615
//  hidden => 77
//  calls => 40
//  &first => PTR
//  *&hidden => 77
//  mine => 1 if !i386
//  mine => <unsupported> if i386
//  grid[i + 1][0] => <unreadable>
FN void globals(int i) {
	static volatile int calls = 40;
	calls += i + hidden;
}

//> pointers
//  r => PTR
//  r->hdr.len => 7
//  r.hdr.tag => "get"
//  r->id => 9
//  *r->next => {hdr={len=2, tag="sixsix"}, id=-1, raw=4294967295, color=COLD, ok=false, name=<null>, next=0x0}
//  r->next->next->id => <null>
//  *r->next->next => <null>
//  ((struct req *)opaque)->name => "first"
//  *(short *)opaque => 7
//  ((struct req *)opaque)->hdr.tag[1] => 101
//  bad->id => <unreadable>
//  *bad => <unreadable>
//  bad => 0x10000
//  argv[0] => "a"
//  argv[:2] => {"a", <null>}
//  *(argv + 3) => "d\n\x1b"
//  callback => PTR
FN void pointers(struct req *r, void *opaque, struct req *bad, const char **argv, void (*callback)(int)) {
	KEEP(r); KEEP(opaque); KEEP(bad); KEEP(argv); KEEP(callback);
}

//> slices
//  buf[:len] => "ab\x00cd" | "" | <null>
//  buf[:2] => "ab" | "ab" | <null>
//  buf:string => "ab" | "ab" | <null>
//  v[:len] => {1, 2, 3, 4, 5} | {} | {}
//  v[:2] => {1, 2} | {1, 2} | {1, 2}
//  v[len] => 6 | _ | 1
//  ((char *)buf)[:len - 1] => "ab\x00c" | "" | <null>
FN void slices(const void *buf, int len, const int *v) { KEEP(buf); KEEP(len); KEEP(v); }

//> by_value
//  p => {x=-1, y=2}
//  q => {a=3, b=-4}
//  m => {n=5, f=0.5, d=~6.5}
//  t => {a=7, b=8, c=9}
//  c => {r=1, g=2, b=3}
//  late => {a=10, b=11}
//  q.b => -4
//  t.c => 9
//> by_value%return
//  $exit(t) => {a=7, b=8, c=9}
//  $exit(q.b) => -4
//  late => {a=10, b=11}
FN void by_value(struct point p, struct pair q, struct mixed m, struct triple t, struct rgb c, struct pair late) {
	KEEP(p.x); KEEP(p.y); KEEP(q.a); KEEP(q.b); KEEP(m.n); KEEP(m.f); KEEP(m.d); KEEP(c.r); KEEP(c.g); KEEP(c.b); KEEP(late.a); KEEP(late.b);
	t.a = 0;
	sink(&t);
}

//> locals
//  n => 3
FN int locals(int n) {
	static const char *kept = "static";
	struct point p = {n, -n};
	char text[8] = "local";
	int vla[n];
	enum color color = n > 2 ? GREEN : RED;
	long twice = 2L * n;
	double half = n / 2.0;
	for (int i = 0; i < n; i++)
		vla[i] = i * i;
	sink(&p); sink(text); sink(vla); sink(&half); sink(&kept);
	//> HERE
	//  p => {x=3, y=-3}
	//  text => "local"
	//  text[:3] => "loc"
	//  vla => {0, 1, 4} if !opt
	//  vla => ~{0, 1, 4} if opt !clang22
	//  vla[:2] => {0, 1} if !clang22
	//  vla[2] => 4 if !clang22
	//  vla[:2] => ?{0, 1} if clang22
	//  color => ?GREEN
	//  twice => ?6
	//  half => 1.5
	//  kept => "static"
	//  (&p)->y => -3
	sink(0);
	KEEP(color); KEEP(twice); KEEP(n);
	return p.x;
}

static inline __attribute__((always_inline)) void through(const struct point *p) {
	//> HERE if !clang
	//  *p => {x=4, y=5}
	//  p->y => 5
	//  p => ?PTR
	sink(0);
	KEEP(p->x); KEEP(p->y);
}

FN void implicit(int n) {
	struct point p = {n, n + 1};
	through(&p);
}

FN void forgets(long x) {
	sink((void *)x);
	//> HERE
	//  x => 4242
	sink(0);
	KEEP(0);
}

//> fill%return
//  *out => 1
//  $exit(*out) => 2
//  buf[:$retval] => "hello"
//  $exit(buf) => "hello, world"
//  $exit(last.id) => -1
FN int fill(char *buf, int *out) {
	strcpy(buf, "hello, world");
	++*out;
	return 5;
}

//> r_point%return
//  $retval => {x=1, y=-2}
//  $retval.y => -2
FN struct point r_point(int n) { return (struct point){n, -2 * n}; }
//> r_pair%return
//  $retval => {a=1, b=-2}
FN struct pair r_pair(int n) { return (struct pair){n, -2 * n}; }
//> r_mixed%return
//  $retval => {n=1, f=0.5, d=~2.5}
FN struct mixed r_mixed(int n) { return (struct mixed){n, 0.5f, 2.5}; }
//> r_triple%return
//  $retval => {a=1, b=2, c=3}
FN struct triple r_triple(int n) { return (struct triple){n, 2, 3}; }
//> r_rgb%return
//  $retval => {r=1, g=2, b=3}
FN struct rgb r_rgb(int n) { return (struct rgb){n, 2, 3}; }
//> r_packed%return
//  $retval => {c=1, n=2}
FN struct packed r_packed(int n) { return (struct packed){n, 2}; }
//> r_flags%return
//  $retval => {a=5, b=-7, on=true, c=COLD, wide=1094624909430}
FN struct flags r_flags(void) { return flags; }
//> r_union%return
//  $retval => {all=131073, half={1, 2}}
FN union word r_union(void) { return word; }
//> r_string%return
//  $retval => "yes" | <null>
FN const char *r_string(int n) { return n ? "yes" : 0; }
//> r_pointer%return
//  $retval->next->hdr.len => 2
FN struct req *r_pointer(void) { KEEP(0); return &first; }
//> r_bool%return
//  $retval => true | false
FN bool r_bool(int n) { return n == 256; }
//> r_enum%return
//  $retval => COLD
FN enum color r_enum(void) { return last.color; }
//> r_u64%return
//  $retval => 18446744073709551615
FN uint64_t r_u64(void) { return most; }
//> r_extended%return
//  $retval => ~-1.5
FN long double r_extended(void) { return precise; }

struct skewed { double d; int n; };
//> r_skewed%return
//  s => {d=~?0.5, n=6}
//  $retval => {d=~0.5, n=7}
FN struct skewed r_skewed(struct skewed s) { s.n++; return s; }
//> r_forwarded%return
//  $retval => {a=4, b=5, c=6}
FN struct triple r_made(int n) { return (struct triple){n, n + 1, n + 2}; }
FN struct triple r_forwarded(int n) { return r_made(n + 1); }
//> r_static%return
//  $retval => ?{a=8, b=9}
static __attribute__((noinline)) struct pair r_static(long n) { KEEP(n); return (struct pair){n, n + 1}; }

#ifdef __SIZEOF_INT128__
__int128 huge = (__int128)1 << 100;
//> wide if !i386
//  n => -5 if !clang
//  n => ?-5 if clang
//  huge => <unsupported>
//> wide%return if !i386
//  $retval => -10
FN __int128 wide(__int128 n) { return 2 * n; }
#endif

#define TEN(f, p) f(p##0) f(p##1) f(p##2) f(p##3) f(p##4) f(p##5) f(p##6) f(p##7) f(p##8) f(p##9)
#define TEXT(name) const char *name;
struct texts { TEN(TEXT, s) };
struct vast { struct texts many[50][50]; char page[1 << 20]; struct vast *self; int end; } vast = {.self = &vast, .end = 8};
char long_text[40001];
int hundred[100] = {1, 2, 3, 4};

//> bounds {max_string = 4, max_items = 3}
//  s => "abcd"...
//  s + 2 => "cdef"
//  s[:6] => "abcd"...
//  s[:4] => "abcd"
//  hundred => {1, 2, 3, ...}
//  hundred[:3] => {1, 2, 3}
//  words => {"a", <null>, <unreadable>, ...}
//  first.name => "firs"...
//  last.hdr => {len=2, tag="sixs"...}
//  hundred[:n] => {1, 2, 3, ...}
//> bounds
//  vast => _
//  vast.self->self->end => 8
//  n => 9223372036854775807
FN void bounds(const char *s, long long n) { KEEP(s); KEEP(n); }

struct name { wchar_t first[4]; const char16_t *last; } name = {L"Zoë", u"K😀"};
const char32_t *titles[] = {U"Ω", 0, U""};
const char16_t unpaired[] = {'a', 0xd800, 'b', 0};

//> wide_strings
//  s => "aé€😀"
//  s[:2] => "aé"
//  s[1] => 233
//  $len(s) => 4 if !tracefs
//  s[:2]:u32 => {97, 233}
//  s:raw => PTR
//  name => {first="Zoë", last="K😀"}
//  titles => {"Ω", <null>, ""}
//  titles[:1]:string => {"Ω"}
//  unpaired => <unreadable>
//  (wchar_t *)untyped => "aé€😀"
//  (char16_t *)bad => <unreadable>
//> wide_strings {max_string = 3}
//  s => "aé"...
//  name.last => "K"...
FN void wide_strings(const wchar_t *s, const void *untyped, void *bad) { KEEP(s); KEEP(untyped); KEEP(bad); }

struct sockaddr_in6 ipv6 = {AF_INET6, 0x5000, .sin6_addr.s6_addr = {0xfe, 0x80, [15] = 1}, .sin6_scope_id = 2};
struct sockaddr_un by_path = {AF_UNIX, "/run/a\0old"}, abstract = {AF_UNIX, "\0bus"}, unended = {AF_UNIX, "\0bus\0x"};
struct sockaddr netlink = {AF_NETLINK}, cut_short = {AF_INET6};
void *places[] = {wide_strings, &hundred[4], 0, BAD};

//> addresses
//  peer:text => "10.0.0.1:80"
//  ipv6:text => "[fe80::1%2]:80"
//  ((struct sockaddr *)&ipv6):text => "[fe80::1%2]:80"
//  by_path:text => "/run/a"
//  abstract:text => "@bus"
//  unended:text => <unsupported>
//  netlink:text => <unsupported>
//  cut_short:text => <unsupported>
//  none:text => <null>
//  places[:4]:sym => {"wide_strings", "hundred+0x10", <null>, <absent>}
//  peer:sym => <absent>
//  in_libc:sym => "getppid"
FN void addresses(struct sockaddr *peer, struct sockaddr_storage *none, pid_t (*in_libc)(void)) { KEEP(peer); KEEP(none); KEEP(in_libc); }

//> sets_errno%return if !i386
//  errno => 4
//  $exit(errno) => 95
//  errno:text => "EINTR"
//  $exit(errno):text => "EOPNOTSUPP"
//  $exit(mine) => 2
//  $exit(calls) => 31
FN void sets_errno(void) { static __thread volatile short calls = 30; calls++; mine++; errno = EOPNOTSUPP; }

int main(void) {
	char buf[16];
	int out = 1;
	volatile double d;
	memset(long_text, 'x', sizeof long_text - 1);
	KEEP(integers('A', -300, 4000000000u, -9007199254740993LL, true, COLD, 3, 255));
	d = floats(1.5f, -2.25, 1024.5L);
	globals(1);
	pointers(&first, &first, BAD, words, globals);
	slices("ab\0cd", 5, grid[0]);
	slices("ab\0cd", -1, grid[0]);
	slices(0, 0, grid[0]);
	by_value((struct point){-1, 2}, (struct pair){3, -4}, (struct mixed){5, 0.5f, 6.5}, (struct triple){7, 8, 9}, (struct rgb){1, 2, 3}, (struct pair){10, 11});
	KEEP(locals(3));
	implicit(4);
	forgets(4242);
	KEEP(fill(buf, &out));
	KEEP(r_point(1).x); KEEP(r_pair(1).a); KEEP(r_mixed(1).n); KEEP(r_triple(1).a); KEEP(r_rgb(1).r); KEEP(r_packed(1).n);
	KEEP(r_flags().a + 0); KEEP(r_union().all); KEEP(r_string(1)); KEEP(r_string(0)); KEEP(r_pointer());
	KEEP(r_bool(256)); KEEP(r_bool(1)); KEEP(r_enum()); KEEP(r_u64());
	KEEP(r_skewed((struct skewed){0.5, 6}).n); KEEP(r_forwarded(3).a); KEEP(r_static(out + 6).b);
	d = r_extended();
#ifdef __SIZEOF_INT128__
	KEEP((long)wide(-5));
#endif
	bounds("abcdef", INT64_MAX);
	wide_strings(L"aé€😀", L"aé€😀", BAD);
	addresses((struct sockaddr *)&(struct sockaddr_in){AF_INET, htons(80), {htonl(0x0a000001)}}, 0, getppid);
	errno = EINTR;
	sets_errno();
	return d > 0;
}
