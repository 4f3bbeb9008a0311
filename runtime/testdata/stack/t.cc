volatile int sink;

namespace shop {
__attribute__((noinline)) void leaf(int n) { sink = n; }

template <class T> struct Cart {
	__attribute__((always_inline)) void add(T n) {
		leaf(n);
		sink = 1;
	}
	__attribute__((noinline)) virtual void fill(T n) {
		add(n);
		sink = 2;
	}
};
}

int main(int argc, char **) {
	shop::Cart<int> cart;
	cart.fill(argc);
	return 0;
}
