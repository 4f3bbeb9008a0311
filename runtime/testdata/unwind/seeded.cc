// Calls leaf 200 times, by paths that its argument seeds.
#include <algorithm>
#include <alloca.h>
#include <cstdlib>
#include <dlfcn.h>
#include <functional>
#include <random>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

static std::mt19937 dice;
volatile int sink;

extern "C" __attribute__((noipa)) void leaf() { sink = 1; }

static void descend(int depth);

struct Base {
	virtual void call(int depth) = 0;
};

template <int Size> struct Padded : Base {
	void call(int depth) override {
		alignas(Size) volatile char pad[Size];
		pad[0] = 1;
		descend(depth);
		sink += pad[0];
	}
};

struct Guard {
	int depth;
	~Guard() { descend(depth); }
};

static void through(const char *library, int depth) {
	void *handle = dlopen(library, RTLD_NOW);
	((void (*)(void (*)(int), int))dlsym(handle, "plugin"))(descend, depth);
	dlclose(handle);
}

static void descend(int depth) {
	static Padded<8> small;
	static Padded<256> aligned;
	static Base *const objects[] = {&small, &aligned};
	static int waiting;
	if (depth-- == 0)
		return leaf();
	switch (dice() % 7) {
	case 0:
		objects[dice() % 2]->call(depth);
		break;
	case 1:
		std::function<void()>([=] { descend(depth), sink++; })();
		break;
	case 2: {
		int pair[2] = {};
		waiting = depth;
		qsort(pair, 2, sizeof *pair, [](const void *, const void *) { return descend(waiting), 0; });
		break;
	}
	case 3:
		[=]() __attribute__((noinline)) {
			volatile char *pad = (char *)alloca(1 + dice() % 900);
			pad[0] = 1;
			descend(depth);
			sink += pad[0];
		}();
		break;
	case 4:
		try {
			Guard guard{depth};
			throw depth;
		} catch (int) {
		}
		break;
	default:
		through(dice() % 2 ? "./narrow.so" : "./wide.so", depth);
	}
	sink++;
}

static void calls(int count) {
	while (count--)
		descend(dice() % 12);
}

int main(int, char **argv) {
	dice.seed(atoi(argv[1]));
	calls(100);
	std::thread(calls, 50).join();
	if (fork() == 0)
		calls(50);
	wait(nullptr);
}
