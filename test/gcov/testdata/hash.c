// Hashes texts of each class of length with each function of xxHash, at once and piece by piece.
#define XXH_STATIC_LINKING_ONLY
#define XXH_IMPLEMENTATION
#include <stdio.h>
#include <xxhash.h>

static unsigned char text[1500];
static volatile int lengths[] = {0, 2, 7, 13, 70, 200, 1500};

int main(void) {
  for (unsigned i = 0; i < sizeof text; i++)
    text[i] = i * 31;
  XXH32_state_t *small = XXH32_createState();
  XXH64_state_t *large = XXH64_createState();
  XXH3_state_t *third = XXH3_createState();
  XXH32_reset(small, 1);
  XXH64_reset(large, 2);
  XXH3_128bits_reset_withSeed(third, 3);
  for (unsigned i = 0; i < sizeof lengths / sizeof *lengths; i++) {
    int n = lengths[i];
    XXH128_hash_t wide = XXH3_128bits(text, n);
    printf("%x %lx %lx %d\n", XXH32(text, n, i), XXH64(text, n, i), XXH3_64bits_withSeed(text, n, i),
           XXH128_isEqual(wide, XXH128(text, n, 0)));
    XXH32_update(small, text, n);
    XXH64_update(large, text, n);
    XXH3_128bits_update(third, text, n);
  }
  printf("%x %lx %lx %u\n", XXH32_digest(small), XXH64_digest(large), XXH3_128bits_digest(third).low64, XXH_versionNumber());
  XXH32_freeState(small);
  XXH64_freeState(large);
  XXH3_freeState(third);
}
