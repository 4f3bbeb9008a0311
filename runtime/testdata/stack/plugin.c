volatile int calls;

void plugin(void (*leaf)(int)) {
	leaf(0);
	calls++;
}
