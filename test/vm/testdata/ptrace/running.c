/* Two threads count while one waits in epoll_wait and one in read, until a byte comes on the standard input. */
#include <pthread.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

static volatile int done, wrong;
static int ends[2], got;

__attribute__((noipa)) unsigned tick(unsigned n) { return 3 * n; }

static void *count(void *unused)
{
	for (unsigned n = 0; !done; n++)
		if (tick(n) != 3 * n)
			wrong = 1;
	return 0;
}

static void *reader(void *unused)
{
	char c;
	got = read(ends[0], &c, 1);
	return 0;
}

int main(void)
{
	pthread_t t[3];
	struct epoll_event event = {EPOLLIN};
	int poller = epoll_create1(0);
	if (pipe(ends) || epoll_ctl(poller, EPOLL_CTL_ADD, 0, &event))
		return 1;
	for (int i = 0; i < 3; i++)
		pthread_create(&t[i], 0, i ? count : reader, 0);
	puts("ready");
	fflush(stdout);
	int waited = epoll_wait(poller, &event, 1, -1);
	done = write(ends[1], "", 1);
	for (int i = 0; i < 3; i++)
		pthread_join(t[i], 0);
	printf("waited %d, read %d, wrong %d\n", waited, got, wrong);
}
