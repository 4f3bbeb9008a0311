// tst.c, with maps of 16 integers for a probe to read.
#include <map>
#include <unordered_map>

template <class Map> static Map filled()
{
	Map m;
	for (int i = 1; i <= 16; i++)
		m[i] = 3 * i;
	return m;
}

auto tree = filled<std::map<int, int>>();
auto table = filled<std::unordered_map<int, int>>();

#include "tst.c"
