// Calls f with values at the edges of their types, in an order that argv[1] decides.
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum colour { RED, GREEN = 5, BLUE = -2 };
struct item {
  int64_t n;
  uint8_t small;
  _Bool flag;
  enum colour colour;
  char name[6];
  const char *bytes;
  int size;
  const char *other;
};

__attribute__((noipa)) void f(int32_t i, uint32_t u, int64_t l, uint64_t w, const char *s, struct item *p) {}

static const uint64_t edges[] = {
    0, 1, 2, 3, 7, 63, 64, 65, 100, 1000, -1, -2, -7, -100, INT32_MAX, INT32_MIN, UINT32_MAX, 1ull << 32, (1ull << 53) - 1, 1ull << 53,
    (1ull << 53) + 1, -(1ull << 53) - 1, 1ull << 62, -(1ull << 62), INT64_MAX, 1ull << 63, (1ull << 63) + 1, 0xffffffff81000000};
#define PICK(list) (list)[random() % (sizeof(list) / sizeof *(list))]

static uint64_t word(void) {
  return random() % 3 ? PICK(edges) : (uint64_t)(random() % 41 - 20) << (random() % 4 ? 0 : random() % 60);
}

int main(int argc, char **argv) {
  static char fits[128], over[129], longer[301];
  memset(fits, 'a', 127), memset(over, 'a', 128), memset(longer, 'a', 300);
  // torn is long, and runs into memory that cannot be read.
  char *page = mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), *torn = page + 3800;
  memset(page, 'a', 4096), mprotect(page + 4096, 4096, PROT_NONE);
  const char *texts[] = {"", "a", "ab", "abc", "b", "abcdefgh", "abcdefghi", "\xff", "12", fits, over, longer, torn, 0, (char *)0x10000};
  const char *names[] = {"\0xxxxx", "ab\0cde", "abcdef", "b\0\0\0\0\0"};
  const enum colour colours[] = {RED, GREEN, BLUE, 3};
  srandom(atoi(argv[1]));
  for (int n = 0; n < 400; n++) {
    struct item it = {word(), word(), random() % 2, PICK(colours), "", "ab\0c", random() % 6 - 1};
    memcpy(it.name, PICK(names), sizeof it.name);
    // The first calls have all their values, so that a handler which fails on nil does some work before.
    int whole = n < 200;
    it.other = texts[random() % (whole ? 12 : 15)];
    f(word(), word(), word(), word(), texts[random() % (whole ? 12 : 15)], whole || random() % 8 ? &it : random() % 2 ? 0 : (void *)0x10000);
  }
}
