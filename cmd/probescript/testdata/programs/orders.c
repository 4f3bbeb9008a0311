#include <sys/sdt.h>

struct order { char tag; int count; unsigned low : 3, high : 9; const char *name; struct order *next; };
enum mood { SAD = -1, CALM, GLAD = 5 };
enum mood mood = GLAD;
volatile int sink;

static inline __attribute__((always_inline)) void note(int what)
{
	sink = what;
}

__attribute__((noinline)) int weigh(struct order *o, int extra)
{
	int total = o->count + extra;
	/* no code here */
	note(total);
	sink = total * 2;
	return total;
}

int main(int argc, char **argv)
{
	struct order last = {'b', 9, 1, 2, "fig", 0}, first = {'a', 40, 5, 300, "plum", &last};
	STAP_PROBE2(shop, open, argc, 7);
	note(argc);
	return weigh(&first, argc - 4) != 37;
}
