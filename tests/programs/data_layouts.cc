// Each use_X function faults in one page, through a field whose place is hard to read from DWARF.
#include <atomic>

#define OWN_PAGE alignas(4096)
#define USE extern "C" __attribute__((noinline)) void

struct bits {
    char tag;
    unsigned low : 8, middle : 8, high : 8;
};

struct bytes {
    std::atomic_flag busy;
    std::atomic<char> state;
    char rest[4096];
};

OWN_PAGE volatile bits packed[1024];
OWN_PAGE bytes flags, states;

USE use_bit_field()
{
    packed[0].middle = 1;
}

USE use_flag()
{
    flags.busy.test_and_set();
}

USE use_atomic_byte()
{
    states.state.store(1);
}

int main()
{
    use_bit_field();
    use_flag();
    use_atomic_byte();
}
