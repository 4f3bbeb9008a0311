__attribute__((noinline)) int f(int x)
{
	__asm__ volatile("" : "+r"(x));
	return x;
}

int main(int argc, char **argv)
{
	return f(argc) != argc;
}
