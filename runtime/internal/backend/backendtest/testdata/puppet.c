/* The program that the back ends' tests trace. It reads commands, "NAME A B", and answers each with one number. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PAGE = 4096, ARENA = 0x10000000, ARENA_PAGES = 16 };

long shelved(long n); /* in libshelf.so */
void replay(void);    /* in replay.S */

__attribute__((noipa)) long tick(long n, const char *text) { return n + !text; }
__attribute__((noipa)) long tock(long n) { return n; }
__attribute__((noipa)) long descend(long n) { return tock(n > 1 ? descend(n - 1) + 1 : 1); }
__attribute__((section(".probes"))) volatile unsigned short semaphore, other_semaphore;

static long (*volatile hit)(long);
static long rounds;
static pthread_barrier_t together;

static long plain_tick(long n) { return tick(n, "text"); }
static void *once(void *n) { return (void *)hit((long)n); }

static void answer(long n)
{
	printf("%ld\n", n);
	fflush(stdout);
}

/* cold maps two pages that spell n across their boundary, touches neither, and returns the spelling. */
static char *cold(long n)
{
	char text[32];
	int file = memfd_create("cold", 0), size = sprintf(text, "cold %08ld", n);
	if (ftruncate(file, 2 * PAGE) || pwrite(file, text, size, PAGE - 7) != size)
		abort();
	char *pages = mmap(0, 2 * PAGE, PROT_READ, MAP_SHARED, file, 0);
	close(file);
	madvise(pages + PAGE, PAGE, MADV_DONTFORK); /* splits the mapping, so one fault cannot bring in both */
	return pages + PAGE - 7;
}

static void *chill(void *first)
{
	pthread_barrier_wait(&together);
	for (long n = (long)first; n < (long)first + rounds; n++) {
		char *text = cold(n);
		tick(n, text);
		munmap(text + 7 - PAGE, 2 * PAGE);
	}
	return 0;
}

/* crowd has each of its threads tick its own numbers, with their cold spellings. */
static long crowd(long threads, long each)
{
	pthread_t all[threads];
	rounds = each;
	pthread_barrier_init(&together, 0, threads);
	for (long i = 0; i < threads; i++)
		if (pthread_create(&all[i], 0, chill, (void *)(i * each)))
			abort();
	for (long i = 0; i < threads; i++)
		pthread_join(all[i], 0);
	return 0;
}

/* storm hits 0 after each fork. Child i hits i, and 1000 on a new thread. It answers the number of failures. */
static void *storm(void *children)
{
	long failed = 0;
	for (long i = 1; i <= (long)children; i++) {
		pid_t child = fork();
		if (child == 0) {
			pthread_t t;
			hit(i);
			_exit(pthread_create(&t, 0, once, (void *)1000) || pthread_join(t, 0));
		}
		failed += child < 0;
		hit(0);
	}
	for (int status; wait(&status) > 0;)
		failed += status != 0;
	answer(failed);
	exit(0);
}

/* child hits n in a new process, in a new PID namespace if asked, and returns its id. */
static long child(long n, long nested)
{
	if (nested && unshare(CLONE_NEWPID))
		abort();
	pid_t pid = fork();
	if (pid == 0)
		_exit(hit(n) != n);
	return waitpid(pid, 0, 0);
}

/* arena maps the file "arena" at a fixed address, without its page number hole. */
static long arena(long hole)
{
	char *at = mmap((void *)ARENA, ARENA_PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
			open("arena", O_RDWR), 0);
	return at == MAP_FAILED || munmap(at + hole * PAGE, PAGE);
}

static long obey(const char *name, long a, long b, char **argv)
{
	pthread_t t;
#define ON(command) if (!strcmp(name, command))
	ON("tick") { for (long n = a; n <= b; n++) hit(n); return 0; }
	ON("tock") return tock(a);
	ON("descend") return descend(a);
	ON("address") return tick(a, (char *)b);
	ON("crowd") return crowd(a, b);
	ON("child") return child(a, b);
	ON("thread") return pthread_create(&t, 0, once, (void *)a) || pthread_join(t, 0);
	ON("storm") { pthread_create(&t, 0, storm, (void *)a); pthread_exit(0); }
	ON("succeed") { if (fork()) exit(wait(0) < 0); return 0; } /* a child takes the commands from here on */
	ON("exec") return execv(argv[0], argv);
	ON("semaphore") return semaphore;
	ON("library") { hit = shelved; return 0; }
	ON("traps") return *(volatile unsigned char *)hit == 0xcc;
	ON("seek") return lseek(a, b, SEEK_SET);
	ON("rename") { char text[16]; sprintf(text, "name %d", (int)a); return prctl(PR_SET_NAME, text); }
	ON("arena") return arena(a);
	ON("replay") { if (a) madvise((void *)ARENA, ARENA_PAGES * PAGE, MADV_DONTNEED); replay(); return 0; }
	abort();
}

int main(int argc, char **argv)
{
	char name[32];
	long a, b;
	hit = plain_tick;
	answer(argc);
	while (scanf("%31s %ld %ld", name, &a, &b) == 3)
		answer(obey(name, a, b, argv));
	return 0;
}
