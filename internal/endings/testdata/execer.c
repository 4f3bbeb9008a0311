// Calls exec every millisecond, from its main thread and from another in turn, until the file "enough" exists. Then it
// calls last, and exits with 7.
#include <pthread.h>
#include <unistd.h>

static char **words;

long f(long x) { return 3 * x; }
void last(void) {}

static void *spin(void *unused) {
	for (long i = 0;; i++, usleep(100))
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
	pthread_create(&thread, NULL, spin, NULL);
	if (argc == 1) again(NULL);
	pthread_create(&thread, NULL, again, NULL);
	spin(NULL);
}
