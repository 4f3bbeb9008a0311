#include <csetjmp>
#include <thread>
#include "gate.h"

#define CALLED __attribute__((noipa))
volatile int sink;
jmp_buf back;

CALLED int t_leaf(int n) { return sink = n; }
static inline __attribute__((always_inline)) void t_inline(int n) { sink = n; sink = t_leaf(n); }
CALLED int t_tail(int n) { return t_leaf(n + 1); }
CALLED void t_throw() { throw 1; }
CALLED void t_through() { t_throw(); sink = 0; }
CALLED void t_jump() { longjmp(back, 1); }

// Its frame is large, so what it calls lies deeper than the calls that were unwound.
CALLED void padded() { volatile char pad[512]; pad[0] = 5; sink = t_leaf(pad[0]); }

// Its frame is too large for a copy of the stack.
CALLED int t_big(int n) { volatile char pad[40000]; pad[0] = n; sink = t_leaf(pad[0]); return sink; }

CALLED int t_top()
{
    t_inline(1);
    t_leaf(2);
    t_tail(3);
    try { t_through(); } catch (int) {}
    padded();
    if (!setjmp(back))
        t_jump();
    padded();
    std::thread(t_leaf, 6).join();
    t_big(7);
    return sink = 8;
}

int main() { gate(); t_top(); }
