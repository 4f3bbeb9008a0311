volatile int sink; /* keeps an optimizer from dropping the call */

int f(int x)
{
	sink = x;
	return x + 1;
}

int main(int argc, char **argv)
{
	f(argc);
	return 0;
}
