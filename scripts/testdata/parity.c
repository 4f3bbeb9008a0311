/* When optimized, each function jumps to the other, and all the calls end at one return. */
int is_odd(int n);

__attribute__((noipa)) int is_even(int n)
{
    return n ? is_odd(n - 1) : 1;
}

__attribute__((noipa)) int is_odd(int n)
{
    return n ? is_even(n - 1) : 0;
}

int main(void)
{
    return is_even(3);
}
