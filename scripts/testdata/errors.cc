#include <stdexcept>
#include <vector>
#include "gate.h"

namespace shop { template <class T> struct Empty {}; }
namespace { struct Local {}; }

void check(int n) { if (n < 3) throw std::runtime_error("few"); }
void take() { throw shop::Empty<int>(); }
void hide() { try { throw Local(); } catch (...) { throw; } }
int *keep() { return new int[5]; }

int main()
{
    gate();
    for (int i = 0; i < 5; i++)
        try { check(i); } catch (...) {}
    try { take(); } catch (...) {}
    try { hide(); } catch (...) {}
    keep();
}
