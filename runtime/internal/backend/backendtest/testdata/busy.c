/* Its threads compute without pause until standard input ends, and check every result. One of them forks, and one
 * waits in epoll_wait, which only job control may fail.
 * A timer interrupts the others. It prints the number of faults. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

volatile long three = 3;
__attribute__((section(".probes"))) volatile unsigned short semaphore;
static volatile int done, continued;
static _Atomic long faults;

/* triple begins with a load relative to the program counter, and pushes with a push. */
__attribute__((noipa)) long triple(long n) { return n * three; }
__attribute__((noipa, optimize("O0"))) long pushes(long n) { return triple(n) + 1; }

static void ring(int signal) { continued |= signal == SIGCONT; }

static void *work(void *forks)
{
	for (long n = 0; !done; n++) {
		faults += pushes(n) != 3 * n + 1;
		int status = 0;
		pid_t child = forks ? fork() : -1;
		if (child == 0)
			_exit(pushes(n) != 3 * n + 1);
		if (child > 0)
			faults += waitpid(child, &status, 0) != child || status != 0;
		if (n % 64 == 0)
			usleep(50);
	}
	return 0;
}

int main(void)
{
	pthread_t threads[3];
	signal(SIGALRM, ring);
	signal(SIGCONT, ring);
	sigset_t mask;
	sigemptyset(&mask);
	sigaddset(&mask, SIGCONT);
	pthread_sigmask(SIG_SETMASK, &mask, 0);
	for (long i = 0; i < 3; i++)
		pthread_create(&threads[i], 0, work, (void *)(long)(i == 0));
	sigemptyset(&mask);
	sigaddset(&mask, SIGALRM);
	sigaddset(&mask, SIGCHLD); /* under ptrace, even an ignored signal wakes a thread */
	pthread_sigmask(SIG_SETMASK, &mask, 0);
	setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, 0);
	int poll = epoll_create1(0);
	struct epoll_event event = {.events = EPOLLIN};
	epoll_ctl(poll, EPOLL_CTL_ADD, 0, &event);
	puts("0");
	fflush(stdout);
	while (epoll_wait(poll, &event, 1, -1) < 0)
		faults += !continued;
	done = 1;
	for (int i = 0; i < 3; i++)
		pthread_join(threads[i], 0);
	printf("%ld\n", faults + semaphore);
	return 0;
}
