#include "cli/command.h"

int main(void)
{
    return 2;
}
