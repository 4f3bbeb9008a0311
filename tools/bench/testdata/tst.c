/* Calls f with 1, 2, ... up to its argument, and prints the nanoseconds that the loop took. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static const char *const words[] = {"alpha", "bravo", "charlie", "delta"};

__attribute__((noipa)) int g(int x)
{
	return x + 1;
}

/* It keeps x across a call, so even at -O2 it starts by saving a register. */
__attribute__((noipa)) int f(int x, const char *s)
{
	return g(x) + x;
}

static long long now(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000000LL + t.tv_nsec;
}

int main(int argc, char **argv)
{
#ifdef ALTSTACK /* In a program that may change stacks, the kernel's return probe is not provably safe. */
	stack_t old;
	sigaltstack(NULL, &old);
#endif
	/* bpftrace and perf cannot read a page that the program has not touched. */
	for (int i = 0; i < 4; i++)
		g(*(const volatile char *)words[i]);
	int calls = atoi(argv[1]);
	long long start = now();
	for (int x = 1; x <= calls; x++)
		f(x, words[x % 4]);
	printf("loop took %lld ns\n", now() - start);
	return 0;
}
