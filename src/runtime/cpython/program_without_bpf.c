#include "runtime/cpython/program.h"

struct error *walk_program_open(UNUSED const struct runtime_setup *setup, struct walk_program **out)
{
    *out = NULL;
    return NULL;
}

void walk_program_close(UNUSED struct walk_program *program)
{
}

void walk_program_watch(UNUSED struct walk_program *program, UNUSED int32_t pid,
                        UNUSED const struct python *python)
{
}

struct error *walk_program_drain(UNUSED struct walk_program *program,
                                 UNUSED message_consumer *consume, UNUSED void *context)
{
    return NULL;
}

void walk_program_forget_codes(UNUSED struct walk_program *program)
{
}
