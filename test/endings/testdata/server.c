// Takes orders from the FIFO "orders", and answers each with a line in the FIFO "answers".
#define _GNU_SOURCE
#define _SDT_HAS_SEMAPHORES 1
#include <fcntl.h>
#include <link.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

volatile unsigned short app_tick_semaphore __attribute__((section(".probes")));
static int answers;
static long total;

long twice(long x) { return 2 * x; }
long measure(const char *name, long x) { return x + name[0] - 'a'; }
void trouble(void) {}
void late(void) {}

// outer ends by a jump to inner, whose ret therefore serves the calls of both.
__attribute__((noipa, optimize("O2"))) long inner(long x) { return x + 1; }
__attribute__((noipa, optimize("O2"))) long outer(long x) { return inner(x - 1); }

// ping comes back to itself by jumps, so one ret ends several of its calls.
long ping(long x, long left);
__attribute__((noipa, optimize("O2"))) long pong(long x, long left) { return ping(x, left - 1); }
__attribute__((noipa, optimize("O2"))) long ping(long x, long left) { return left ? pong(x, left) : x; }

void call(long x) {
	total += twice(x);
	if (app_tick_semaphore) STAP_PROBE1(app, tick, x);
}

// leave never returns in a child.
long leave(long child) {
	if (child) _exit(0);
	return child;
}

static void spawn(long nth) {
	volatile char deep[40000] = {0};
	leave(fork() == deep[0]);
	while (nth % 20 == 0 && wait(0) > 0) continue;
}

void *volatile kept;
void keep(void) { kept = malloc(77); }

static long churn(long seconds) {
	void *volatile blocks[64];
	long made = 0;
	for (time_t end = time(0) + seconds; time(0) < end; made += 64) {
		for (int i = 0; i < 64; i++) blocks[i] = malloc(100 + i);
		for (int i = 0; i < 64; i++) free(blocks[i]);
	}
	return made;
}

// patched compares the program's code with its file.
static int patched(struct dl_phdr_info *self, size_t size, void *differs) {
	static char code[1 << 16];
	int file = open("/proc/self/exe", O_RDONLY);
	for (const ElfW(Phdr) *p = self->dlpi_phdr; p < self->dlpi_phdr + self->dlpi_phnum; p++)
		if (p->p_type == PT_LOAD && p->p_flags & PF_X)
			*(int *)differs = pread(file, code, sizeof code, p->p_offset) < (long)p->p_filesz ||
				memcmp(code, (void *)(self->dlpi_addr + p->p_vaddr), p->p_filesz);
	close(file);
	return 1;
}

static void answer(const char *line) { write(answers, line, strlen(line)); }

static void state(void) {
	char text[4096] = {0}, line[200];
	int differs = -1, file = open("/proc/self/status", O_RDONLY);
	read(file, text, sizeof text - 1);
	close(file);
	dl_iterate_phdr(patched, &differs);
	sprintf(line, "total=%ld patched=%d raised=%d ptraced=%d\n", total, differs, app_tick_semaphore != 0, !strstr(text, "TracerPid:\t0"));
	answer(line);
}

static void terminated(int signal) {
	state();
	_exit(0);
}

static void again(const char *self, long times) {
	char count[32];
	sprintf(count, "%ld", times);
	execl(self, self, count, NULL);
}

int main(int argc, char **argv) {
	if (argc > 1 && atol(argv[1]) > 0) again(argv[0], atol(argv[1]) - 1);
	int orders = open("orders", O_RDONLY | O_CLOEXEC);
	answers = open("answers", O_WRONLY | O_CLOEXEC);
	signal(SIGINT, SIG_IGN);
	signal(SIGTERM, terminated);
	for (long n = getpid();;) {
		char line[64] = {0}, order[64];
		sprintf(order, "%ld\n", n);
		answer(order);
		do {
			memset(line, 0, sizeof line);
			if (read(orders, line, sizeof line - 1) <= 0) return 0;
			sscanf(line, "%s %ld", order, &n);
		} while (!strcmp(order, "state") && (state(), 1));
#define ON(name) if (!strcmp(order, name))
#define EACH for (long x = 1; x <= n; x++)
		ON("call") EACH call(x);
		ON("mix") EACH total += twice(x) + measure("a", x) + outer(x) + inner(x) - 1;
		ON("ping") EACH ping(x, 4);
		ON("fork") EACH spawn(x);
		ON("trouble") trouble();
		ON("keep") keep();
		ON("churn") n = churn(n);
		ON("exec") again(argv[0], n);
		ON("quit") return n;
	}
}
