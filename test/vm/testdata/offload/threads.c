/* Four threads each call begin and end 100 times. The word that end is given is in a page that is not in memory. */
#include <pthread.h>
#include <sys/mman.h>

__attribute__((noipa)) int begin(int i)
{
	return i;
}

__attribute__((noipa)) int end(int i, const int *zero)
{
	return i;
}

void *work(void *unused)
{
	for (int i = 0; i < 100; i++) {
		int *zero = mmap(0, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
		begin(i);
		end(i, zero);
		munmap(zero, 1);
	}
	return 0;
}

int main(void)
{
	pthread_t threads[4];
	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], 0, work, 0);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], 0);
}
