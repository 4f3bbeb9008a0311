// Each way of reaching leaf is chosen by the first argument. A line that makes a call names its callee.
#define _GNU_SOURCE
#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

// Work after a call keeps it from becoming a jump.
#define KEPT __attribute__((noinline))
volatile int sink;

#if __x86_64__
#define SP "rsp"
#else
#define SP "esp"
#endif
#ifdef __GCC_HAVE_DWARF2_CFI_ASM
#define ADJUST(n) "; .cfi_adjust_cfa_offset " #n
#else
#define ADJUST(n)
#endif

KEPT void leaf(int n) { sink = n; }

static inline __attribute__((always_inline)) void folded(int n) {
	sink = n;
	leaf(n);
	sink++;
}

KEPT void aligned(int n) {
	volatile char block[64] __attribute__((aligned(64))), *more = alloca(n);
	block[0] = more[0] = 1;
	folded(n);
	sink += block[0] + more[0];
}

KEPT void chain(int n) {
	aligned(n);
	sink++;
}

KEPT __attribute__((noreturn)) void quit(void) {
	leaf(0);
	_exit(0);
}

KEPT void last(void) {
	quit();
}

KEPT void deep(int n, int size) {
	volatile char *pad = alloca(size);
	pad[0] = 1;
	n ? deep(n - 1, size) : leaf(0);
	sink += pad[0];
}

KEPT int compare(const void *a, const void *b) {
	leaf(0);
	return *(const int *)a - *(const int *)b;
}

KEPT void *worker(void *arg) {
	leaf(0);
	return arg;
}

KEPT void fiber(void) {
	leaf(0);
	sink++;
}

KEPT void handler(int sig) {
	leaf(sig);
	_exit(0);
}

KEPT void locked(void) {
	asm volatile("lea -64(%%" SP "), %%" SP ADJUST(64) ::: "memory");
	asm volatile("lock incl %0" : "+m"(sink));
	asm volatile("lea 64(%%" SP "), %%" SP ADJUST(-64) ::: "memory");
}

const char *volatile way;
int *volatile nowhere;

KEPT void crash(int *at) { *at = 1; }

int main(int argc, char **argv) {
	static char other[1 << 16];
	struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
	sigaction(SIGSEGV, &action, NULL);
	sigaction(SIGUSR1, &action, NULL);
	way = argv[1];
#define WAY(name) if (!strcmp(way, name))
	WAY("locked") locked();
	WAY("chain") chain(argc);
	WAY("last") last();
	WAY("wide") deep(200, 512 * argc);
	WAY("deep") deep(5000, argc);
	WAY("crash") crash(nowhere);
	WAY("raise") raise(SIGUSR1);
	WAY("vdso") clock_getres(CLOCK_MONOTONIC, (struct timespec *)(nowhere + 2));
	WAY("plugin") ((void (*)(void (*)(int)))dlsym(dlopen("./plugin.so", RTLD_NOW), "plugin"))(leaf);
	WAY("qsort") {
		int v[] = {2, 1};
		qsort(v, argc, sizeof *v, compare);
	}
	WAY("thread") {
		pthread_t thread;
		pthread_create(&thread, NULL, worker, NULL);
		pthread_join(thread, NULL);
	}
	WAY("alternate") {
		sigaltstack(&(stack_t){.ss_sp = other, .ss_size = sizeof other}, NULL);
		crash(nowhere);
	}
	WAY("fiber") {
		static ucontext_t here, there;
		getcontext(&there);
		there.uc_stack = (stack_t){.ss_sp = other, .ss_size = sizeof other};
		there.uc_link = &here;
		makecontext(&there, fiber, 0);
		swapcontext(&here, &there);
	}
	WAY("children") {
		if (!fork()) {
			worker(NULL);
			execl(argv[0], argv[0], "last", NULL);
		}
		wait(NULL);
	}
	return 0;
}
