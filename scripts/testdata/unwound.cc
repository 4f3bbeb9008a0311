// Every function that is named u_* or v_* is out of line and can return, so calltree needs no stacks.
#include <csetjmp>
#include <unistd.h>

#define CALLED __attribute__((noipa))
volatile int sink;
jmp_buf back;

CALLED int u_leaf(int n) { return sink = n; }
CALLED int u_tail(int n) { return u_leaf(n + 1); }
CALLED int u_throw(int n) { if (n) throw 1; return 0; }
CALLED int u_jump(int n) { if (n) longjmp(back, 1); return 0; }
CALLED int v_sleep(int ms) { usleep(1000 * ms); sink = u_leaf(ms); return ms; }

// Its frame is large, so what it calls lies deeper than the calls that were unwound.
CALLED void padded() { volatile char pad[512]; pad[0] = 5; sink = u_leaf(pad[0]); }
struct Guard { ~Guard() { padded(); } };
CALLED int u_guarded() { Guard g; return u_throw(1); }

CALLED int u_top()
{
    u_tail(1);
    try { u_guarded(); } catch (int) {}
    padded();
    if (!setjmp(back))
        u_jump(1);
    padded();
    return sink = 8;
}

int main() { u_top(); v_sleep(20); }
