#include <stdlib.h>
#include <unistd.h>

/* With $GATE set, says that the program has started and waits for the end of its input, so that -p can join it. */
static void gate(void)
{
    char c;
    if (getenv("GATE") && write(2, "ready\n", 6) == 6)
        while (read(0, &c, 1) > 0) {}
}
