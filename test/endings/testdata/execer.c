// Calls exec every millisecond, from its main thread and from another in turn, until the file "enough" exists. Then it
// calls last, and exits with 7.
#include <pthread.h>
#include <unistd.h>

#ifndef SPINNERS
#define SPINNERS 1 // threads that call f, with a pause in microseconds
#define PAUSE 100
#endif

static char **words;

long f(long x) { return 3 * x; }
void last(void) {}

static void *spin(void *unused) {
	for (long i = 0;; i++, PAUSE && usleep(PAUSE))
		if (f(i) != 3 * i) _exit(9);
}

static void *again(void *unused) {
	usleep(1000);
	if (!access("enough", F_OK)) last(), _exit(7);
	execl(words[0], words[0], words[1] ? NULL : "other", NULL);
	_exit(8);
}

int main(int argc, char **argv) {
	pthread_t thread;
	words = argv;
	for (int i = 0; i < SPINNERS; i++) pthread_create(&thread, NULL, spin, NULL);
	if (argc == 1) again(NULL);
	pthread_create(&thread, NULL, again, NULL);
	spin(NULL);
}
