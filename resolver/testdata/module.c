/* What a kernel module has, without the kernel's headers. It is compiled twice, as two source files. */
#define NOINLINE __attribute__((noinline))
#define IN(name) __attribute__((section(name)))
int elsewhere(int);
extern int jiffies;

static NOINLINE int twin(int n) { return elsewhere(n) + 1; }

#ifdef SECOND
int second(int n) { return twin(n) * 3; }
#else
static const char info[] IN(".modinfo") __attribute__((used)) = "name=my_mod\0vermagic=9.9-test SMP";
int calls;
int each IN(".data..percpu");

static inline __attribute__((always_inline)) int doubled(int value) { return elsewhere(value) * 2; }
int left(int n) { return doubled(n + 100) + calls + each + jiffies; }
int right(int n) { return doubled(n + 200) + twin(n); }

NOINLINE IN(".init.text") int setup(int seed) { return elsewhere(seed) + 2; }
NOINLINE IN(".noinstr.text") int delicate(int n) { return n + 3; }

int branching(int n)
{
	n = elsewhere(n);
	asm goto("site: nop; .pushsection __jump_table, \"aw\"; .long site - ., %l[on] - .; .quad 0; .popsection" : : : : on);
	return n;
on:
	return elsewhere(n) + 4;
}
#endif
