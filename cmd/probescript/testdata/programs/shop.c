#include <stdio.h>

#define KEEP(x) __asm__ volatile("" : "+r"(x))

__attribute__((noinline)) void parse_item(int n) { KEEP(n); }

__attribute__((noinline)) void parse_order(const char *name, void *where)
{
	KEEP(name);
	KEEP(where);
	for (int i = 0; i < 10; i++)
		parse_item(i);
}

int main(void)
{
	parse_order("plum", (void *)0xbeef);
	parse_order("\033[2J\n\377", 0);
	parse_order((const char *)0x10000, 0);
	puts("closed");
	return 7;
}
