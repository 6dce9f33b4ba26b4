/* The names and lines of Java methods. */
#pragma once

#include "runtime/jvm/hotspot.h"

struct method {
    uint64_t identity, generation; /* Once a class is unloaded, another may take its addresses. */
    uint64_t certain_from;
    uint32_t id;
    uint64_t bytecodes, bytecode_size;
    VEC(struct keyed)
    lines; /* Each key is the index of a line's first bytecode. They are sorted. */
};

/* Returns NULL unless a Method is at `address`. The result is valid until the next call. */
const struct method *method_at(struct hotspot *jvm, uint64_t address);
/* Returns the runtime address for the line of a bytecode. An index outside gives the first line. */
uint64_t method_frame(const struct method *method, uint64_t bytecode_index);
void methods_cleanup(struct hotspot *jvm);
