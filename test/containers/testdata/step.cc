// Changes containers one instruction at a time, and shows them after each: all that a preempted writer can leave in view.
#include <csignal>
#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <set>
#include <unordered_map>
#include <vector>

#define SHOW(name, ...) \
	using name = __VA_ARGS__; \
	__attribute__((noinline)) void show_##name(const name &c, long key) { asm volatile("" : : "r"(&c), "r"(key) : "memory"); }

SHOW(map_tree, std::map<long, long>)
SHOW(map_hash, std::unordered_map<long, long>)
SHOW(set_tree, std::set<long>)
SHOW(list_double, std::list<long>)
SHOW(list_single, std::forward_list<long>)
SHOW(list_deque, std::deque<long>)
SHOW(list_vector, std::vector<long>)

// stepping sets the trap flag, with which each instruction raises SIGTRAP.
static void stepping(bool on)
{
	asm volatile("sub $128, %%rsp; pushf; andq $~0x100, (%%rsp); or %0, (%%rsp); popf; add $128, %%rsp" : : "r"(on ? 0x100L : 0L) : "memory", "cc");
}

template <class C, void Show(const C &, long), class Add, class Remove> static void change(Add add, Remove remove)
{
	const long size = 9;
	static C c;
	std::signal(SIGTRAP, [](int) { Show(c, std::is_same<C, map_tree>() || std::is_same<C, map_hash>() ? 7001 : 1); });
	stepping(true);
	for (int round = 0; round < 2; round++) {
		for (long i = 0; i < size; i++)
			add(c, 1 + 1000 * (i * 7 % size));
		for (long i = 0; i < 3; i++)
			remove(c);
		round ? c.clear() : C().swap(c);
	}
	stepping(false);
}

int main()
{
	auto entry = [](auto &c, long key) { c.emplace(key, 3 * key); };
	auto last = [](auto &c, long key) { c.push_back(key); };
	auto first = [](auto &c) { c.erase(c.begin()); };
	change<map_tree, show_map_tree>(entry, first);
	change<map_hash, show_map_hash>(entry, first);
	change<set_tree, show_set_tree>([](auto &c, long key) { c.insert(key); }, first);
	change<list_double, show_list_double>(last, first);
	change<list_single, show_list_single>([](auto &c, long key) { c.push_front(key); }, [](auto &c) { c.pop_front(); });
	change<list_deque, show_list_deque>([](auto &c, long key) { key % 2000 == 1 ? c.push_back(key) : c.push_front(key); }, first);
	change<list_vector, show_list_vector>(last, first);
}
