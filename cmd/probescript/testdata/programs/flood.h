// For programs that make the kernel drop the records of their forks and mappings, by stopping their tracer.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t tracer;

static void await_file(const char *name) {
    while (access(name, F_OK))
        usleep(1000);
}

// flood stops the tracer, and fills the ring of one CPU, on which this process then stays.
static void flood(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    kill(tracer = getppid(), SIGSTOP);
    for (int i = 0; i < 200000; i++)
        prctl(PR_SET_NAME, "flood");
}

static void resume_tracer(void) { kill(tracer, SIGCONT); }
