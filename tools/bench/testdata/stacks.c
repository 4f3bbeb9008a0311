/* Calls f as often as its first argument says, and prints the nanoseconds that took. Each call has the same 13 frames or,
 * given a second argument, 100 that no other has. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define KEPT __attribute__((noipa))

KEPT int g(int x) { return x + 1; }

/* It keeps x across a call, so it starts by saving a register. */
KEPT int f(int x) { return g(x) + x; }

#define CALLER(name, callee) KEPT int name(int x) { return callee(x) + x; }
CALLER(c1, f) CALLER(c2, c1) CALLER(c3, c2) CALLER(c4, c3) CALLER(c5, c4) CALLER(c6, c5) CALLER(c7, c6) CALLER(c8, c7)

/* The bits of x choose the callers, over and over, so that only the outermost are shared. */
int a(int x, int depth), b(int x, int depth);
#define CHOOSER(name) KEPT int name(int x, int depth) { return (depth == 0 ? f(x) : (x >> depth % 20 & 1 ? a : b)(x, depth - 1)) + x; }
CHOOSER(a) CHOOSER(b)

static long long now(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000000LL + t.tv_nsec;
}

int main(int argc, char **argv)
{
	int calls = atoi(argv[1]);
	long long start = now();
	for (int x = 1; x <= calls; x++)
		argc > 2 ? a(x, 94) : c8(x);
	printf("loop took %lld ns\n", now() - start);
	return 0;
}
