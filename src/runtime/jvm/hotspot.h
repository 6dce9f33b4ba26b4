/* What the parts of the reader share. */
#pragma once

#include "base/sort.h"
#include "runtime/jvm/vm_structs.h"

#define JAVA_MODULE "[java]"

struct blob;

struct hotspot {
    struct runtime_process *process;
    struct vm_structs vm;
    enum vm_state state;
    uint64_t tried_generation; /* This is 1 more than the last in which the VM was starting. */
    uint64_t code_low, code_high, call_stub_return;

    struct table methods; /* The key is the address of a Method. */
    struct table blobs;   /* The key is the number of each granule that a blob covers. */
    VEC(struct blob *) evicted;
    VEC(struct keyed) codelets; /* Each start leads to where the codelet has made a frame. */
    uint64_t codelets_end;

    /*
     * The unwinder tries out many callers, and to each only success matters. So a lack of memory is
     * a failure there like any other, and is kept here until the step ends.
     */
    struct error *failure;
};

static inline bool hotspot_is_in_code_cache(const struct hotspot *jvm, uint64_t pc)
{
    return pc >= jvm->code_low && pc < jvm->code_high;
}

/* Keeps the first error. Returns whether there was none. */
bool hotspot_succeeded(struct hotspot *jvm, struct error *error);
/* Returns `is_allocated`. */
bool hotspot_allocated(struct hotspot *jvm, bool is_allocated);
/* Returns the runtime address of a stub's name or, if there is a reason, of a marked gap. */
uint64_t hotspot_label(struct hotspot *jvm, const char *name, enum reason reason);
/* Returns the marked gap for methods that could not be read. */
uint64_t hotspot_gap(struct hotspot *jvm);
/*
 * For a method or a blob in the place of one that was last seen in `generation`. If that was only
 * just now, the samples at hand may be of either. Returns the first generation that is free of
 * doubt.
 */
uint64_t hotspot_certain_from(const struct hotspot *jvm, uint64_t generation);
/* Once the process has ended, what was last read of it still serves for its last samples. */
bool hotspot_has_ended(const struct hotspot *jvm);
