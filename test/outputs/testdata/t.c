#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>

void leaf(int size, const char *name) {}
void left(void) { leaf(100, "plain"); }
void right(void) { leaf(7, "</text>&\"\n;\xff"); }
void impostor(long duration) {}

static void *worker(void *unused)
{
	prctl(PR_SET_NAME, "</text>&\"\n\xff");
	right();
	return unused;
}

/* With an argument it waits for the end of its input. */
int main(int argc, char **argv)
{
	pthread_t thread;
	for (int i = 0; i < 3; i++)
		left();
	pthread_create(&thread, NULL, worker, NULL);
	pthread_join(thread, NULL);
	impostor(5);
	return argc > 1 && getchar() != EOF;
}
