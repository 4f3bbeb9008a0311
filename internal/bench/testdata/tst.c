/* Calls f with 1, 2, ... up to its argument, and prints the nanoseconds that the loop took. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

__attribute__((noipa)) int f(int x)
{
	return x + 1;
}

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
		f(x);
	printf("loop took %lld ns\n", now() - start);
	return 0;
}
