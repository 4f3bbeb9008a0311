// Its two builds have their call at the same address, in frames of different sizes.
void plugin(void (*next)(int), int depth) {
	volatile char pad[PAD];
	pad[0] = 1;
	next(depth);
	pad[0] = 2;
}
