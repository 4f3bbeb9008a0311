#include <stdlib.h>
#include <string.h>
#include "gate.h"

struct order { int id; const char *name; };

int parse_item(int n)
{
    int price = n * 10;
    return price;
}

int parse_order(struct order *o, int items)
{
    int total = 0;
    for (int i = 0; i < items; i++)
        total += parse_item(i);
    return total;
}

int ship(int ms)
{
    if (ms)
        usleep(ms * 1000);
    return ms;
}

int fact(int n)
{
    int r = 1;
    if (n > 1)
        r = n * fact(n - 1);
    return r;
}

char *label(const char *name)
{
    return strcpy(malloc(32), name);
}

int main(void)
{
    struct order orders[] = {{1, "plum"}, {2, "fig"}, {3, "plum"}};
    gate();
    for (int i = 0; i < 3; i++) {
        parse_order(&orders[i], i + 1);
        label(orders[i].name);
    }
    ship(0);
    ship(300);
    return fact(2) != 2;
}
