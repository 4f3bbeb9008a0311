/* At each SIGUSR1, opens the next library among its arguments, if any is left, and calls plug(1), plug(2) and plug(3)
 * in the last that it opened. It exits at SIGUSR2. With ONCE in its environment, it does so once, unasked. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	sigset_t wanted;
	int got, once = getenv("ONCE") != 0;
	void (*plug)(int) = 0;
	sigemptyset(&wanted);
	sigaddset(&wanted, SIGUSR1);
	sigaddset(&wanted, SIGUSR2);
	sigprocmask(SIG_BLOCK, &wanted, 0);
	setlinebuf(stdout);
	puts("ready");
	for (int round = 1; once ? round == 1 : !sigwait(&wanted, &got) && got == SIGUSR1; round++) {
		if (round < argc)
			plug = dlsym(dlopen(argv[round], RTLD_NOW), "plug");
		for (int n = 1; n <= 3; n++)
			plug(n);
		printf("round %d\n", round);
	}
}
