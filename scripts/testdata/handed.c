/* handed THREADS ROUNDS: threads free and resize each other's blocks, so an address soon goes to another thread. Each keeps one
   block of 33 bytes in every hundredth round. */
#include <pthread.h>
#include <stdlib.h>

void *handed[4];
long rounds;

void keep(void) { malloc(33); }

void *work(void *unused)
{
    for (long i = 0; i < rounds; i++) {
        void *theirs = __atomic_exchange_n(&handed[i % 4], malloc(33), __ATOMIC_ACQ_REL);
        free(i % 2 ? theirs : realloc(theirs, 200));
        if (i % 100 == 0)
            keep();
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[64];
    int n = atoi(argv[1]);
    rounds = atol(argv[2]);
    for (int i = 0; i < n; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < n; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < 4; i++)
        free(handed[i]);
}
