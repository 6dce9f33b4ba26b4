/* Uses each form of new and delete, as a program or as a plug-in. */
#include <cstdint>
#include <cstdlib>
#include <new>

#define SITE extern "C" __attribute__((noinline)) void

struct plain {
    char bytes[1000000];
};

struct alignas(256) aligned {
    char bytes[2048000];
};

static void *volatile kept;
static volatile std::size_t too_much = PTRDIFF_MAX / 2;

SITE new_object()
{
    kept = new plain;
}

SITE new_array()
{
    kept = new (std::nothrow) char[3000000];
}

SITE new_aligned()
{
    kept = new aligned;
}

SITE new_and_delete()
{
    delete static_cast<plain *>(kept = new plain);
    delete[] static_cast<aligned *>(kept = new aligned[2]);
    kept = nullptr;
}

SITE use_operators()
{
    if (std::getenv("FAIL_ONCE"))
        try {
            kept = new char[too_much];
            std::abort();
        } catch (const std::bad_alloc &) {
            kept = nullptr;
        }
    new_object(), new_array(), new_aligned(), new_and_delete();
    kept = nullptr;
}

int main()
{
    use_operators();
}
