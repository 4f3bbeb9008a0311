namespace shop {
struct Base { virtual int size() const { return id; } int id; };
template <class T> struct Node : virtual Base { T key; Node *next; union { int i; float f; } u[2]; };
volatile int sink;
static inline void note(int what) { for (int i = 0; i < what; i++) sink += i; }
__attribute__((noinline)) int walk(const Node<long> *n, const Base &base, int depth)
{
	int sum = base.size();
	for (; n; n = n->next)
		note(sum += n->key * depth);
	return sum;
}
}
int main(int argc, char **) { shop::Node<long> n{}; return shop::walk(&n, n, argc); }
