package cxx

import (
	"probescript/resolver/internal/lang"
	"probescript/resolver/internal/types"
)

// hashTable recognizes std::unordered_map and its three relatives. Both libraries link all the nodes in one list, into
// which the buckets only point.
func hashTable(x lang.Operand) lang.View {
	l := layout{object: x}
	switch {
	case x.Is("std::unordered_map<", "std::unordered_multimap<", "std::unordered_set<", "std::unordered_multiset<"):
		table := l.member(x, "_M_h")
		n := nodes{allocator: types.VoidType, linkWords: 1}
		for _, m := range table.Type.Layout().Members {
			if table.Field(m).Is("std::__detail::_Hashtable_alloc<") {
				n.allocator = argument(m.Type, 0)
			}
		}
		return l.chain(n, l.member(table, "_M_before_begin"), "_M_nxt", l.word(table, "_M_element_count"))
	case x.Is("std::__1::unordered_map<", "std::__1::unordered_multimap<", "std::__1::unordered_set<", "std::__1::unordered_multiset<"):
		table := l.member(x, "__table_")
		n := nodes{allocator: l.libcxxAllocator(table, "__node_alloc_", "__p1_"), linkWords: 2}
		return l.chain(n, l.member(table, "__first_node_", "__p1_.0"), "__next_", l.word(table, "__size_", "__p2_.0"))
	}
	return nil
}
