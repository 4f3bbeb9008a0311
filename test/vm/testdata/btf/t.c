/* Calls into the kernel with values that trace.lua prints. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

static int first_byte(const char *path)
{
	char byte;
	return pread(open(path, O_RDONLY), &byte, 1, 0) != 1;
}

int main(void)
{
	char text[16] = "hello";
	struct sysinfo info;
	int fd = open("/tmp/note", O_RDWR | O_CREAT | O_TRUNC, 0600), failed = 0;

	for (int i = 0; i < 2; i++)
		failed |= write(fd, text, 5) != 5;
	failed |= pread(fd, text, sizeof text, 3) != 7;
	failed |= mmap(0, 3 * 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) == MAP_FAILED;
	failed |= first_byte("/proc/self/mounts") | first_byte("/proc/modules"); /* each has its own m_show */
	return failed | sysinfo(&info) | unshare(CLONE_NEWNET);
}
