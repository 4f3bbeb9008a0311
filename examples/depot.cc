// The program of docs/c-and-cxx.md: a depot that fills orders from its stock.
#include <arpa/inet.h>
#include <cstdio>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <variant>

// The front end is written as in C.
struct word { int flags; void *ptr; };
struct job { int id; job *next; };
struct client { int argc; word **argv; job *jobs; int (*proc)(client *); sockaddr *peer; };

int order_command(client *c) { return c->argc; }
int call(client *c) { return c->proc(c); }

struct Carrier { virtual ~Carrier() = default; int id = 1; };
struct Van : Carrier { std::string plate = "KX 51"; };

struct Order {
	std::string item;
	int count;
	std::optional<std::string> coupon;
	std::variant<int, std::string> customer;
};

struct Depot {
	std::map<std::string, int> stock{{"fig", 3}, {"plum", 8}};
	std::unordered_map<int, std::string> shelves{{20, "plum"}};
	std::deque<Order> filled;

	bool fill(const Order &order, Carrier *carrier) {
		auto it = stock.find(order.item);
		if (it == stock.end() || it->second < order.count) return false;
		it->second -= order.count;
		filled.push_back(order);
		return true;
	}
};

void audit(void *context) { std::printf("%zu items\n", static_cast<std::map<std::string, int> *>(context)->size()); }

int main() {
	char verb[] = "ORDER", item[] = "plum";
	word first = {0, verb}, second = {0, item}, *argv[] = {&first, &second};
	job later = {20, nullptr}, sooner = {10, &later};
	sockaddr_in peer = {AF_INET, htons(6379), {htonl(INADDR_LOOPBACK)}};
	client c = {2, argv, &sooner, order_command, reinterpret_cast<sockaddr *>(&peer)};
	call(&c);

	Depot depot;
	Van van;
	depot.fill({"plum", 5, "SPRING", 42}, &van);
	depot.fill({"kiwi", 1, std::nullopt, "guest"}, &van);
	audit(&depot.stock);
}
