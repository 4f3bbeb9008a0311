/* Calls serve(1), serve(2) and serve(3) at each SIGUSR1, and exits with 9 at SIGUSR2. Given an argument, it serves
 * once unasked. */
#include <signal.h>
#include <stdio.h>

void serve(int n) { (void)n; }

int main(int argc, char **argv)
{
	sigset_t wanted;
	int got = SIGUSR1;
	sigemptyset(&wanted);
	sigaddset(&wanted, SIGUSR1);
	sigaddset(&wanted, SIGUSR2);
	sigprocmask(SIG_BLOCK, &wanted, 0);
	setlinebuf(stdout);
	puts("ready");
	if (argc == 1)
		sigwait(&wanted, &got);
	for (int round = 1; got == SIGUSR1; round++) {
		for (int n = 1; n <= 3; n++)
			serve(n);
		printf("served %d\n", round);
		sigwait(&wanted, &got);
	}
	return 9;
}
