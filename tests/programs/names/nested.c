/* Runs in a function, and later in another whose symbol lies inside the first one's. */
#include "phase.h"

void outer(long count);
void inner(long count);

__asm__(".text\n"
        ".type outer, @function\n"
        ".type inner, @function\n"
        "outer: dec %rdi; jnz outer; ret\n"
        "inner: dec %rdi; jnz inner; ret\n"
        ".size inner, . - inner\n"
        ".size outer, . - outer\n");

int main(void)
{
    for (int i = 0; i < 3; i++)
        phase("outer", outer);
    phase("inner", inner);
    return 0;
}
