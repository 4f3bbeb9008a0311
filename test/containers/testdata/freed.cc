// Passes vectors whose memory has gone to each of malloc's lists, and then live ones that lie in the same blocks.
#include <new>
#include <stddef.h>
#include <vector>

#define SHOW(name, ...) \
	__attribute__((noinline)) void show_##name(const std::vector<__VA_ARGS__> &v, long want) { asm volatile("" : : "r"(&v), "r"(want) : "memory"); }

// Its constructor leaves in its first word whatever malloc did.
struct Late {
	char text[8];
	long id = 1;
	Late() {}
};

SHOW(longs, long)
SHOW(bytes, char)
SHOW(late, Late)
SHOW(pointers, long *)

int main()
{
	using Longs = std::vector<long>;
	const int count = 12; // a thread's cache takes 7 blocks of a size
	for (size_t size : {1, 4, 50, 500}) {
		alignas(Longs) static char room[count][sizeof(Longs)];
		Longs *all[count];
		for (int i = 0; i < count; i++)
			all[i] = new (room[i]) Longs(size, 5), new Longs(size); // the second keeps free neighbours from merging
		for (auto v : all) {
			show_longs(*v, size);
			v->~Longs();
			show_longs(*v, -1);
		}
	}
	for (size_t size = 1; size < 100; size++) {
		long word;
		show_bytes(std::vector<char>(size, size), size);
		show_late(std::vector<Late>(size), size);
		show_pointers(std::vector<long *>(size, size % 2 ? new long : &word), size);
	}
}
