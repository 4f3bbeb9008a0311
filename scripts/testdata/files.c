#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include "gate.h"

int __open_2(const char *, int), __openat_2(int, const char *, int);

int main(void)
{
    gate();
    close(creat("made", 0600));
    close(open("./made", O_RDONLY));
    open64("missing\033[2J\n", O_RDONLY);
    int folder = open(".", O_RDONLY);
    close(openat(folder, "made", O_RDONLY));
    close(openat64(AT_FDCWD, ".//made", O_RDONLY));
    close(__openat_2(folder, "/dev/null", O_RDONLY));
    close(folder);
    close(__open_2("././made", O_RDONLY));
    fclose(freopen("/dev/zero", "r", fopen("by-fopen", "w")));
    fclose(fopen64("no-cancel", "wc"));
    fopen("absent", "r");
    closedir(opendir("/"));
}
