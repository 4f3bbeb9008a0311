// An actor does what each of its arguments says, in turn. Every call of tick is known from them.
#define _GNU_SOURCE
#define _SDT_HAS_SEMAPHORES 1
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

volatile unsigned short actor_gated_semaphore __attribute__((section(".probes")));

__attribute__((noinline)) void tick(long n) { __asm__ volatile("" ::"r"(n)); }
__attribute__((noinline)) void tock(long n) { __asm__ volatile("nop" ::"r"(n)); }

// Built as a library, it reports its semaphore before main.
#ifdef LIBRARY
__attribute__((constructor)) static void early(void) { tick(actor_gated_semaphore); }
#else
static void *once(void *n) { tick((long)n); return 0; }

static void in_thread(long n)
{
	pthread_t t;
	if (pthread_create(&t, 0, once, (void *)n) || pthread_join(t, 0))
		abort();
}

static void outlive(pid_t parent)
{
	while (getppid() == parent)
		usleep(1000);
}

static void *act(void *args)
{
	for (char **arg = args; *arg; arg++) {
		char c;
		pthread_t t;
		pid_t self = getpid();
		long n = atol(*arg + strcspn(*arg, "0123456789"));
#define IS(word) (!strncmp(*arg, word, strlen(word)))
		if (IS("tick")) tick(n);
		if (IS("tock")) tock(n);
		if (IS("count")) for (long i = 1; i <= n; i++) tick(i);
		if (IS("thread")) in_thread(n);
		if (IS("child") && !fork()) tick(n), _exit(0);
		if (IS("storm")) for (long i = 1; i <= n; i++) if (!fork()) in_thread(i), _exit(0);
		if (IS("reap")) while (wait(0) > 0) {}
		if (IS("fork")) fork();
		if (IS("daemon")) { if (fork()) _exit(n); setsid(); outlive(self); }
		if (IS("handover")) pthread_create(&t, 0, act, arg + 1), pthread_exit(0);
		if (IS("exec")) execv("/proc/self/exe", arg);
		if (IS("say")) dprintf(1, "%d\n", getpid());
		if (IS("hear") && read(0, &c, 1) != 1) _exit(99);
		if (IS("gate")) dprintf(1, "%d\n", actor_gated_semaphore);
		if (IS("await")) while (actor_gated_semaphore != n) usleep(1000);
		if (IS("stubborn")) signal(SIGTERM, SIG_IGN);
		if (IS("raise")) raise(n);
		if (IS("exit")) exit(n);
	}
	exit(0);
}

int main(int argc, char **argv)
{
	act(argv + 1);
	STAP_PROBE(actor, gated);
}
#endif
