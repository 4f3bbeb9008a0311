#include <sys/sdt.h>
typedef struct node { int key : 9; char name[8]; struct node *next; double weight; enum { RED, BLACK } color; } node;
volatile int sink;
static inline void note(int what) { for (int i = 0; i < what; i++) sink += i; }
__attribute__((noinline)) int walk(const node *n, node copy, int depth)
{
	int sum = copy.key;
	for (; n; n = n->next)
		note(sum += n->key * depth);
	STAP_PROBE2(t, done, sum, sink);
	return sum;
}
int main(int argc, char **argv) { note(argc); return walk((node *)argv[1], (node){argc}, argc); }
#ifdef MODULE
__attribute__((section(".modinfo"))) const char modinfo[] = "name=t";
#endif
