#include <atomic>
#include <deque>
#include <forward_list>
#include <iostream>
#include <list>
#include <map>
#include <random>
#include <set>
#include <string>
#include <thread>
#include <unordered_map>
#include <unordered_set>
#include <vector>

using std::string;
static std::mt19937 dice;

#define SHOW(name, Key, ...) \
	using name = __VA_ARGS__; \
	__attribute__((noinline)) void show_##name(const name &c, Key key) { asm volatile("" : : "r"(&c), "r"(key) : "memory"); }

SHOW(map_tree, long, std::map<long, long>)
SHOW(map_hash, long, std::unordered_map<long, long>)
SHOW(map_strings, const char *, std::map<string, long>)
SHOW(multi_tree, long, std::multimap<int, long>)
SHOW(multi_hash, long, std::unordered_multimap<int, long>)
SHOW(set_tree, long, std::set<int>)
SHOW(set_hash, long, std::unordered_set<long>)
SHOW(list_double, long, std::list<int>)
SHOW(list_single, long, std::forward_list<long>)
SHOW(list_deque, long, std::deque<int>)
SHOW(list_vector, long, std::vector<long>)

template <class K, class V> static std::ostream &operator<<(std::ostream &out, const std::pair<K, V> &p) { return out << p.first << '=' << p.second; }

template <class C> static void print(const char *name, const C &c, const string &found)
{
	std::cout << name << '\t' << std::distance(c.begin(), c.end()) << '\t' << found << '\t';
	for (auto &entry : c)
		std::cout << entry << ' ';
	std::cout << '\n';
}

template <class C, class K> static string value(const C &c, const K &key) { return c.count(key) ? std::to_string(c.at(key)) : "absent"; }

template <class C> static string item(const C &c, long i)
{
	return i < std::distance(c.begin(), c.end()) ? std::to_string(*std::next(c.begin(), i)) : "absent";
}

static string text(long key) { return (key % 2 ? "k" : "a-key-that-lies-on-the-heap") + std::to_string(key); }

// Every container has an entry for each of the keys.
static struct {
	std::vector<long> keys;
	map_tree tree; map_hash hash; map_strings strings; multi_tree trees; multi_hash hashes;
	set_tree ordered; set_hash unordered; list_double twice; list_single once; list_deque ends;

	void insert(long key)
	{
		if (!tree.emplace(key, 3 * key).second)
			return;
		keys.push_back(key), hash.emplace(key, 3 * key), strings.emplace(text(key), 3 * key), ordered.insert(key), unordered.insert(key);
		trees.emplace(key % 9000, key % 9000 * 3), hashes.emplace(key % 9000, key % 9000 * 3);
		twice.insert(std::next(twice.begin(), dice() % (std::min<size_t>(twice.size(), 20) + 1)), key), once.push_front(key);
		dice() % 2 ? ends.push_back(key) : ends.push_front(key);
	}

	void remove()
	{
		std::swap(keys[dice() % keys.size()], keys.back());
		long key = keys.back();
		keys.pop_back(), tree.erase(key), hash.erase(key), strings.erase(text(key)), ordered.erase(key), unordered.erase(key);
		trees.erase(trees.find(key % 9000)), hashes.erase(hashes.find(key % 9000));
		twice.erase(std::next(twice.begin(), dice() % std::min<size_t>(twice.size(), 20))), once.pop_front();
		dice() % 2 ? ends.pop_back() : ends.pop_front();
	}

	void show(long key, long i)
	{
		show_map_tree(tree, key), show_map_hash(hash, key);
		show_multi_tree(trees, 0), show_multi_hash(hashes, 0), show_set_tree(ordered, 0), show_set_hash(unordered, 0);
		show_list_double(twice, i), show_list_single(once, i), show_list_deque(ends, i);
	}
} all;

// race goes on until the writer has had its share of the time, however the threads are scheduled.
static void race(int hits)
{
	for (int i = 0; i < 30; i++)
		all.insert(1 + 1000 * i);
	std::atomic<bool> done{false};
	std::atomic<int> changes{0};
	std::thread writer([&] {
		for (; !done; changes++) {
			all.keys.size() > dice() % 60 ? all.remove() : all.insert(1 + 1000 * (dice() % 100));
			for (int pause = dice() % (1 << dice() % 16); pause > 0 && !done; pause--) {}
		}
	});
	for (int i = 0; i < hits || changes < 200; i++)
		all.show(7001, 0), show_list_vector(all.keys, 0);
	done = true;
	writer.join();
}

int main(int, char **argv)
{
	dice.seed(atoi(argv[2]));
	if (argv[1] == string("race"))
		return race(atoi(argv[3])), 0;
	for (size_t size : std::initializer_list<size_t>{0, 1, 2, 16, 129, 0, 3, dice() % 150, 1000 + dice() % 3000, 5000, 40}) {
		while (all.keys.size() != size)
			!all.keys.empty() && (all.keys.size() > size) == (dice() % 4 > 0) ? all.remove() : all.insert(long(dice() % 2000000) - 1000000);
		bool present = size > 0 && dice() % 3 > 0;
		long key = present ? all.keys[dice() % size] : 1 << 21, i = present ? dice() % size : size;
		all.show(key, i), show_map_strings(all.strings, text(key).c_str()), show_list_vector(all.keys, i);
		print("map_tree", all.tree, value(all.tree, key)), print("map_hash", all.hash, value(all.hash, key));
		print("multi_tree", all.trees, "-"), print("multi_hash", all.hashes, "-");
		print("set_tree", all.ordered, "-"), print("set_hash", all.unordered, "-");
		print("list_double", all.twice, item(all.twice, i)), print("list_single", all.once, item(all.once, i));
		print("list_deque", all.ends, item(all.ends, i)), print("map_strings", all.strings, value(all.strings, text(key)));
		print("list_vector", all.keys, present ? item(all.keys, i) : "unreadable"); // as past the end of an array
	}
}
