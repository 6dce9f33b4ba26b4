/* A process whose whole memory is the input, for the readers of compiled runtimes. */
#pragma once

#include "runtime/remote.h"
#include "unwind/provider.h"

#include <string.h>

enum { FLAT_BASE = 0x10000 };

static inline bool flat_read(const struct remote *remote, uint64_t address, void *buffer,
                             size_t size)
{
    const struct bytes *input = remote->context;
    uint64_t offset = address - FLAT_BASE;
    if (offset >= input->size)
        return false;
    /* Memory is mapped by the page, so a read may run past the input. */
    memset(buffer, 0, size);
    memcpy(buffer, input->data + offset, MIN(size, input->size - offset));
    return true;
}

/* Takes the registers from the words at `address`, in DWARF's order. All the input is the stack. */
static inline struct frame_state flat_registers(struct remote *memory, uint64_t address)
{
    enum { SP = 7, PC = 16 };
    struct frame_state state = {.stack = *(const struct bytes *)memory->context,
                                .stack_address = FLAT_BASE,
                                .word_size = sizeof(uint64_t),
                                .sp_column = SP,
                                .pc_column = PC};
    bool ok = true;
    for (unsigned column = 0; column <= PC; column++)
        frame_set(&state, column, remote_u64(memory, address + column * sizeof address, &ok));
    return state;
}

static inline struct provider_step flat_step(struct frame_state *state, size_t depth)
{
    enum { FP = 6 };
    return (struct provider_step){.pc = state->values[state->pc_column],
                                  .is_caller = depth > 0,
                                  .depth = depth,
                                  .state = state,
                                  .fp_column = FP};
}
