// Each argument chooses a way of reaching leaf, which is in a library. Two builds that are not position-independent have their
// calls at the same addresses, in frames of different sizes.
#define _GNU_SOURCE
#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

void leaf(int);

KEPT void padded(void) {
	volatile char pad[PAD];
	pad[0] = 1;
	leaf(0);
	pad[0] = 2;
}

KEPT void allocating(int size) {
	volatile char *pad = alloca(size);
	pad[0] = 1;
	padded();
	pad[0] = 2;
}

// Its size does not fit in a rule, and a copy ends within it.
KEPT void huge(void) {
	volatile char pad[70000];
	pad[0] = 1;
	leaf(0);
	pad[0] = 2;
}

// It returns the page in which the library's function was.
KEPT void *through(const char *library) {
	void *handle = dlopen(library, RTLD_NOW), *plugin = dlsym(handle, "plugin");
	((void (*)(void (*)(int), int))plugin)(leaf, 0);
	dlclose(handle);
	return (void *)((long)plugin & -sysconf(_SC_PAGESIZE));
}

// The same calls are made twice, on two CPUs if there are two, with the library at two addresses.
KEPT void moved(void) {
	cpu_set_t allowed, one;
	sched_getaffinity(0, sizeof allowed, &allowed);
	for (volatile int round = 0, cpu = -1; round < 2; round++) {
		do
			cpu = (cpu + 1) % CPU_SETSIZE;
		while (!CPU_ISSET(cpu, &allowed));
		CPU_ZERO(&one);
		CPU_SET(cpu, &one);
		sched_setaffinity(0, sizeof one, &one);
		mmap(through("./narrow.so"), 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
	}
	sched_setaffinity(0, sizeof allowed, &allowed);
}

KEPT void in_child(const char *library) {
	if (fork() == 0) {
		through(library);
		_exit(0);
	}
	wait(NULL);
}

// It generates a function that calls its argument, in a file or, given -1, in anonymous memory.
KEPT void generated(int file) {
#if __aarch64__
	// stp x29, x30, [sp, #-16]!; blr x0; ldp x29, x30, [sp], #16; ret
	static const unsigned code[] = {0xa9bf7bfd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#else
	// push %rax; call *%rdi; pop %rax; ret
	static const unsigned char code[] = {0x50, 0xff, 0xd7, 0x58, 0xc3};
#endif
	ftruncate(file, sizeof code);
	char *page = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC, file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, file, 0);
	memcpy(page, code, sizeof code);
	__builtin___clear_cache(page, page + sizeof code);
	((void (*)(void (*)(void)))page)(padded);
}

KEPT void *remap(void *unused) {
	for (;;)
		munmap(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
}

int main(int argc, char **argv) {
	pthread_t thread;
	while (*++argv) {
#define WAY(name) if (!strcmp(*argv, name))
		WAY("await") write(1, "0\n", 2), read(0, &(char){0}, 1);
		WAY("padded") padded();
		WAY("allocating") allocating(argc);
		WAY("exec") execv(argv[1], argv + 1);
		WAY("children") in_child("./narrow.so"), in_child("./wide.so");
		WAY("reload") through("./narrow.so"), through("./wide.so");
		WAY("moved") moved();
		WAY("debug_frame") through("./debug_frame.so");
		WAY("pages") for (int size = 16; size <= 4096; size += 16) allocating(size);
		WAY("no_tables") through("./no_tables.so");
		WAY("huge") huge();
		WAY("generated") generated(-1), generated(memfd_create("code", 0));
		WAY("signal") signal(SIGUSR1, leaf), raise(SIGUSR1);
		WAY("remap") pthread_create(&thread, NULL, remap, NULL);
	}
}
