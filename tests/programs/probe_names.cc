// C++ names to probe: scopes, overloads, templates, operators and a lambda. Each runs another
// number of times.
#define NOINLINE __attribute__((noinline))

volatile long sink;

namespace shop
{
struct Base {
    long id = 40;
};

struct Cart : Base {
    int grid[2][3] = {{1, 2, 3}, {4, 5, 6}};
    NOINLINE void add(int count)
    {
        sink = count + id;
    }
    NOINLINE void add(const char *name)
    {
        sink = name[0] + id;
    }
    NOINLINE void operator+=(const Cart &other)
    {
        sink = other.id - id;
    }
};

template <typename T> NOINLINE void weigh(T value)
{
    sink = value * sizeof value;
}
} // namespace shop

namespace
{
NOINLINE void add(long count)
{
    auto twice = [](long value) {
        sink = value;
        sink = value + 1;
    };
    twice(count);
    sink = 0;
}
} // namespace

int main(int argc, char **argv)
{
    shop::Cart cart;
    for (int i = 0; i < argc; i++)
        cart.add(i);
    for (int i = 0; i < 2 * argc; i++)
        cart.add(argv[0]);
    for (int i = 0; i < 4 * argc; i++)
        add(i);
    for (int i = 0; i < 8 * argc; i++)
        shop::weigh<int>(i);
    for (int i = 0; i < 16 * argc; i++)
        shop::weigh<long>(i);
    cart += cart;
    return 0;
}
