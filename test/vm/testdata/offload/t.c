/* For n from 1 to 100, calls f(n), and writes n bytes to /dev/null. */
#include <fcntl.h>
#include <unistd.h>

__attribute__((noipa)) long f(long n, const char *parity)
{
	return n * 3 - 1000;
}

int main(void)
{
	char text[100] = "x";
	int fd = open("/dev/null", O_WRONLY), failed = 0;

	for (int n = 1; n <= 100; n++) {
		f(n, n % 2 ? "odd" : "even");
		failed |= write(fd, text, n) != n;
	}
	return failed;
}
