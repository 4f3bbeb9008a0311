package types

import "testing"

func TestCanonicalName(t *testing.T) {
	const gnuString = "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >"
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{"std::vector<int>", "std::__1::vector<int, std::__1::allocator<int> >", true},
		{"std::vector<int>", "std::vector<int, pool<int> >", false},
		{"std::set<int>", "std::set<int, std::greater<int>, std::allocator<int> >", false},
		{"std::map<std::string,long>", "std::map<" + gnuString + ", long int, std::less<" + gnuString + " >, std::allocator<std::pair<const " + gnuString + ", long int> > >", true},
		{"std::tuple<int>", "std::tuple<int, std::less<int> >", false},
		{"std::stack<int>", "std::stack<int, std::deque<int, std::allocator<int> > >", true},
		{"std::stack<int>", "std::stack<int, std::vector<int, std::allocator<int> > >", false},
		{"Box<unsigned long, 3>", "Box<long unsigned int, 3UL>", true},
		{"Box<long>", "Box<long long>", false},
		{"Box<char>", "Box<signed char>", false},
		{"Box<const char *>", "Box<char const*>", true},
		{"Box<const char *>", "Box<char *const>", false},
		{"Box<void (*)(int, int)>", "Box<void(*)(int,int)>", true},
		{"Box< long >::Lid", "Box<long int>::Lid", true},
		{"Box<>", "Box>", false},
	} {
		if a, b := canonicalName(c.a, nil), canonicalName(c.b, nil); (a == b) != c.same {
			t.Errorf("%s is %s, and %s is %s; want them equal: %v", c.a, a, c.b, b, c.same)
		}
	}
}
