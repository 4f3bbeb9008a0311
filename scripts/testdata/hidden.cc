// Each class has two members named id, and the one that C++ means holds 2.
struct Base { int id = 1; };
struct Plain : virtual Base {};
struct Own : virtual Base { int id = 2; };
struct Later : Plain, Own {};
struct Earlier : Own, Plain {};
struct Anonymous : Base { union { int id = 2; }; };

int sum(Later &a, Earlier &b, Anonymous &c) { return a.id + b.id + c.id; }

int main()
{
    Later a;
    Earlier b;
    Anonymous c;
    return sum(a, b, c) != 6;
}
