int f(int x)
{
	return x + 1;
}

int main(int argc, char **argv)
{
	f(argc);
	return 0;
}
