/* Allocates and frees as many blocks as its argument says, and prints the nanoseconds that the loop took. A few are live at a
   time, or all of them with -DTOGETHER. Ten more, of 77 bytes each, are never freed. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

void *volatile last;

__attribute__((noipa)) void keep(void)
{
	last = malloc(77);
}

static long long now(void)
{
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1000000000LL + t.tv_nsec;
}

int main(int argc, char **argv)
{
	int pairs = atoi(argv[1]);
#ifdef TOGETHER
	int live = pairs;
#else
	int live = 64;
#endif
	void **blocks = calloc(live, sizeof *blocks);
	setvbuf(stdout, NULL, _IONBF, 0); /* so that it needs no block */
	long long start = now();
	for (int i = 0; i < pairs + live; i++) {
		if (i >= live)
			free(blocks[i % live]);
		if (i < pairs)
			blocks[i % live] = malloc(16 + i % 7 * 8);
		if (i < 10)
			keep();
	}
	printf("loop took %lld ns\n", now() - start);
	free(blocks);
	return 0;
}
