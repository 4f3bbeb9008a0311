/* Calls are left by the compiler's own longjmp, by fibers, and by a signal handler whose stack lies above them. */
#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>

#define CALLED __attribute__((noipa))
volatile int sink;
void *buffer[5];
sigjmp_buf back;
ucontext_t scheduler, fibers[2];
char stacks[2][1 << 16];

CALLED int f_leaf(int n) { return sink = n; }
CALLED int f_jump(int n) { if (n) __builtin_longjmp(buffer, 1); return 0; }
CALLED int f_raise(int signal) { return sink = raise(signal); }

/* Its frame is large, so what it calls lies deeper than the calls that were unwound. */
CALLED void padded(int n) { volatile char pad[512]; pad[0] = n; sink = f_leaf(pad[0]); }

CALLED int f_fiber(int i)
{
    padded(10 + 10 * i);
    swapcontext(&fibers[i], &scheduler);
    padded(11 + 10 * i);
    return sink = 10 + 10 * i;
}

CALLED void handler(int signal)
{
    padded(3);
    if (signal == SIGUSR2)
        siglongjmp(back, 1);
}

CALLED int f_top(void)
{
    if (!__builtin_setjmp(buffer))
        f_jump(1);
    padded(1);

    for (int i = 0; i < 2; i++) {
        getcontext(&fibers[i]);
        fibers[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = sizeof stacks[i]};
        fibers[i].uc_link = &scheduler;
        makecontext(&fibers[i], (void (*)(void))f_fiber, 1, i);
        swapcontext(&scheduler, &fibers[i]);
    }
    padded(2);
    for (int i = 0; i < 2; i++)
        swapcontext(&scheduler, &fibers[i]);

    f_raise(SIGUSR1);
    if (!sigsetjmp(back, 1))
        f_raise(SIGUSR2);
    padded(4);
    return sink = 5;
}

int main(void)
{
    char above[1 << 16];
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};
    sigaltstack(&(stack_t){.ss_sp = above, .ss_size = sizeof above}, 0);
    sigaction(SIGUSR1, &action, 0);
    sigaction(SIGUSR2, &action, 0);
    return f_top() != 5;
}
