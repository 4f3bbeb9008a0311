/* Begins and ends requests 1, 2, ... up to its argument, and prints the nanoseconds that the loop took. With -DTOGETHER they
   all begin before the first ends. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

__attribute__((noipa)) int g(int x)
{
	return x + 1;
}

/* These keep id across a call, so even at -O2 they start by saving a register. */
__attribute__((noipa)) int begin(int id)
{
	return g(id) + id;
}

__attribute__((noipa)) int end(int id)
{
	return g(id) - id;
}

static long long now(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000000LL + t.tv_nsec;
}

int main(int argc, char **argv)
{
	int requests = atoi(argv[1]);
	long long start = now();
#ifdef TOGETHER
	for (int id = 1; id <= requests; id++)
		begin(id);
	for (int id = 1; id <= requests; id++)
		end(id);
#else
	for (int id = 1; id <= requests; id++)
		begin(id), end(id);
#endif
	printf("loop took %lld ns\n", now() - start);
	return 0;
}
