/* The shared library of puppet.c. */
__attribute__((noipa)) long shelved(long n) { return n; }
