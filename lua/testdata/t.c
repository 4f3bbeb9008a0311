void tick(int n) { (void)n; }

void take(const char *word, unsigned long big, const char *none, int pid)
{
	(void)word, (void)big, (void)none, (void)pid;
}

int main(void)
{
	take("marmalade", 18446744073709551615UL, 0, -5);
	for (int n = 1; n <= 3; n++)
		tick(n);
	return 0;
}
