/* Each function named leak_N leaves N bytes, in one block. The others leave nothing. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <locale.h>
#include <malloc.h>
#include <pthread.h>
#include <pwd.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include "gate.h"

volatile size_t huge = SIZE_MAX - 8191;
void *volatile null;

void *small(void) { return malloc(8); }
void leak_101(void) { malloc(101); }
void leak_102(void) { calloc(2, 51); }
void leak_103(void) { realloc(null, 103); }
void leak_200104(void) { realloc(small(), 200104); }
void leak_105(void) { if (realloc(malloc(105), huge)) abort(); }
void leak_106(void) { reallocarray(small(), 2, 53); }
void leak_107(void) { if (reallocarray(malloc(107), huge, 4)) abort(); }
void leak_108(void) { void *p; posix_memalign(&p, 64, 108); }
void leak_109(void) { void *p; posix_memalign(&p, 8, 109); } /* so small an alignment goes through malloc */
void leak_128(void) { aligned_alloc(64, 128); }
void leak_110(void) { memalign(8, 110); }
void leak_111(void) { valloc(111); }
void leak_5(void) { strdup("plum"); }
void leak_112(void) { malloc(112); }
void *leak_113(void) { return malloc(113); }
void leak_114(void) { malloc(114); }

void *churn(void *rounds)
{
    for (long i = 0; i < (long)rounds; i++)
        free(realloc(malloc(2000), 3000 + i % 7 * 1000));
    return NULL;
}

void tidy(void)
{
    void *p = &p;
    time_t now = 0;
    pthread_t threads[2];
    free(null);
    free(calloc(3, 3));
    free(aligned_alloc(64, 64));
    realloc(malloc(9), 0);
    if (malloc(huge) || !posix_memalign(&p, 3, 9))
        abort();
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, churn, (void *)50);
    for (int i = 0; i < 2; i++)
        pthread_join(threads[i], NULL);
    setlocale(LC_ALL, "C.UTF-8");
    localtime(&now);
    getpwuid(0);
    dlopen("libm.so.6", RTLD_NOW);
    char *line = NULL;
    size_t room;
    getline(&line, &room, stdin);
    free(line);
    puts("done");
}

void processes(char *self)
{
    void *parents = leak_113();
    if (!fork()) {
        free(parents);
        leak_112();
        _exit(0);
    }
    wait(NULL);
    if (!fork()) {
        malloc(77);
        execl(self, self, "again", NULL);
    }
    wait(NULL);
}

int main(int argc, char **argv)
{
    if (argc > 1 && !strcmp(argv[1], "again"))
        return leak_114(), 0;
    gate();
    if (argc > 1)
        return churn((void *)atol(argv[1])), 0;
    leak_101(), leak_102(), leak_103(), leak_200104(), leak_105(), leak_106(), leak_107();
    leak_108(), leak_109(), leak_128(), leak_110(), leak_111(), leak_5();
    tidy();
    processes(argv[0]);
}
